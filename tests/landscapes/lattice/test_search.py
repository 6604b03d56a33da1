import csv

import numpy as np
import pytest

from foldgauge.errors import InputError
from foldgauge.landscapes.budget import Budget, run_search
from foldgauge.landscapes.lattice.benchmarks import BENCHMARKS, UNGER_MOULT
from foldgauge.landscapes.lattice.chain import create_chain, decode_sites
from foldgauge.landscapes.lattice.model import compute_lower_bound
from foldgauge.landscapes.lattice.search import METHODS, fold
from foldgauge.landscapes.lattice.threader import Threader
from foldgauge.landscapes.lattice.unger_moult import (
    ANNEAL_TEMPERATURES,
    run_annealing,
    run_genetic_algorithm,
)


def sample_sequences(length, count):
    rng = np.random.default_rng(length)
    return ["".join(rng.choice(list("HP"), length, p=[0.65, 0.35])) for _ in range(count)]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("length", "dim"), [(5, 2), (11, 2), (8, 3)])
def test_fold_matches_enumeration_for_short_chains(
    method, length, dim, compute_reference_energy, enumerate_minimum
):
    for sequence in sample_sequences(length, 4):
        outcome = fold(sequence, dim=dim, method=method, budget=Budget(steps=60_000))
        assert outcome.energy == compute_reference_energy(sequence, outcome.state)
        assert outcome.energy == enumerate_minimum(sequence, dim)


@pytest.mark.parametrize(("length", "dim"), [(1, 2), (4, 2), (9, 2), (11, 2), (4, 3), (8, 3)])
def test_compute_lower_bound_is_valid_and_sometimes_tight(length, dim, enumerate_minimum):
    sequences = ["H" * length, *sample_sequences(length, 60)]
    differences = [
        enumerate_minimum(sequence, dim) - compute_lower_bound(sequence, dim)
        for sequence in sequences
    ]
    assert min(differences) == 0


@pytest.mark.parametrize(("length", "dim"), [(11, 2), (8, 3)])
def test_threader_matches_enumeration(length, dim, compute_reference_energy, enumerate_minimum):
    for sequence in sample_sequences(length, 8):
        threader = Threader(sequence, dim, create_chain(sequence, dim, 0).rng_state)
        minimum = enumerate_minimum(sequence, dim)
        sites = next(s for _ in range(3000) if (s := threader.try_core(minimum)[0]) is not None)
        assert compute_reference_energy(sequence, decode_sites(sites, dim)) == minimum
        assert all(threader.try_core(minimum - 1)[0] is None for _ in range(20))


@pytest.mark.parametrize("name", [n for n in BENCHMARKS if len(BENCHMARKS[n].sequence) < 90])
def test_fold_reaches_best_known_energy(name, compute_reference_energy):
    case = BENCHMARKS[name]
    outcome = fold(case.sequence, dim=case.dim, budget=Budget(steps=10**8, target=case.best_energy))
    assert (
        compute_reference_energy(case.sequence, outcome.state) == outcome.energy == case.best_energy
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.parametrize("sequence", ["H", "HH", "HPH", "HPPH", "P" * 1000, "HPPH" * 250], ids=len)
def test_fold_handles_minimal_and_long_chains(sequence, dim, method, compute_reference_energy):
    outcome = fold(sequence, dim=dim, method=method, budget=Budget(steps=2000))
    assert outcome.state.shape == (len(sequence), dim)
    assert outcome.energy == compute_reference_energy(sequence, outcome.state)
    assert (outcome.energy < 0) == sequence.startswith("HPPH")


@pytest.mark.parametrize("method", METHODS)
def test_fold_is_determined_by_seed(method):
    sequence, budget = BENCHMARKS["2D50"].sequence, Budget(steps=20_000)
    first, repeated, other = (
        fold(sequence, method=method, seed=s, budget=budget) for s in (1, 1, 2)
    )
    assert first.state.tolist() == repeated.state.tolist() != other.state.tolist()


def test_fold_terminates_with_unreachable_target():
    assert fold("HPHHHPHHPH", budget=Budget(target=-99)).stopped_by in ("steps", "finished")


@pytest.mark.parametrize("name", ["2D20", "2D24", "2D25", "2D50"])
def test_ga_reaches_published_energy_within_five_seeds(name, compute_reference_energy):
    sequence, expected = BENCHMARKS[name].sequence, UNGER_MOULT[name].energy
    runs = (
        fold(sequence, method="ga", seed=seed, budget=Budget(target=expected)) for seed in range(5)
    )
    assert any(compute_reference_energy(sequence, run.state) == expected for run in runs)


def test_ga_counts_mutation_and_crossover_evaluations():
    counts = [
        progress.steps
        for progress in run_genetic_algorithm("HPHPPHHPHH", 2, 0, size=10, generations=30)
    ]
    assert len(counts) == 31
    assert np.diff(counts).min() >= 10 * 20 + 9


def test_run_annealing_follows_published_schedule_and_step_count():
    assert ANNEAL_TEMPERATURES[[0, -1]] == pytest.approx([2, 0.15], abs=0.015)
    search = run_annealing("HPHPPHHPHH", 2, 0, steps=7000, chains=7, count_blocked=False)
    assert run_search(search, Budget()).steps == 7000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"sequence": ""}, "empty"), ({"sequence": "HPX"}, "'X'"), ({"sequence": "H", "dim": 4}, "4")],
)
def test_fold_rejects_invalid_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        fold(**arguments)


def test_benchmarks_match_reference_table(shared_directory):
    rows = csv.DictReader(
        (shared_directory / "reference/hp_benchmarks.csv").read_text().splitlines()
    )
    assert {name: (case.sequence, case.best_energy) for name, case in BENCHMARKS.items()} == {
        row["name"]: (row["sequence"], int(row["best_energy"])) for row in rows
    }
