"""Searches check the timeout often enough. A fake clock counts work, so no test uses wall time."""

import itertools
from importlib import import_module

import numpy as np
import pytest

from foldgauge.landscapes.budget import Budget
from foldgauge.landscapes.chain import search as chain
from foldgauge.landscapes.clusters import (
    METHODS,
    POTENTIALS,
    energy_and_gradient,
    evolution,
    lowest_cluster,
)
from foldgauge.landscapes.spinglass import annealing, genetic, ground_state, random_torus
from foldgauge.landscapes.spinglass.glass import compute_energies

RELAX, SURFACE = "foldgauge.landscapes.clusters.relax", "foldgauge.landscapes.clusters.surface"


@pytest.fixture
def simulate_cost(monkeypatch):
    """Return a function that patches `module.name` to advance the clock by `cost(*arguments)`."""
    now = [0.0]
    monkeypatch.setattr("time.perf_counter", lambda: now[0])

    def simulate_cost(module, name, cost):
        function = getattr(module, name)

        def call_with_cost(*arguments):
            now[0] += cost(*arguments)
            return function(*arguments)

        monkeypatch.setattr(module, name, call_with_cost)

    return simulate_cost


@pytest.fixture
def slow_clusters(simulate_cost):
    """Make an evaluation of 1,000 atoms take 50 ms."""

    def estimate_seconds(atoms, evaluations):
        return evaluations * (atoms / 1000) ** 2 / 20

    simulate_cost(
        evolution,
        "compute_energies",
        lambda points, _: estimate_seconds(points.shape[1] / 3, len(points)),
    )
    simulate_cost(
        import_module(RELAX),
        "_run_lbfgs",
        lambda _, x, __, count, *___: estimate_seconds(x.shape[1], count),
    )


@pytest.mark.parametrize("method", METHODS)
def test_lowest_cluster_times_out_within_first_step(method, slow_clusters):
    outcome = lowest_cluster(1000, method=method, budget=Budget(seconds=4))
    assert (outcome.steps, outcome.stopped_by) == (0, "seconds")
    assert 4 <= outcome.seconds < 6.1
    assert outcome.energy == pytest.approx(energy_and_gradient(outcome.state, "sutton-chen")[0])


def test_lowest_cluster_discards_aborted_minimization(simulate_cost, monkeypatch):
    relax = import_module(RELAX)
    monkeypatch.setattr(relax, "PAIR_VISITS_PER_BATCH", 200)
    simulate_cost(relax, "_run_lbfgs", lambda *_: 1)
    for method, seconds in itertools.product(("hopping", "de"), range(60, 160, 20)):
        outcome = lowest_cluster(12, method=method, budget=Budget(seconds=seconds))
        assert outcome.seconds == seconds
        assert np.abs(energy_and_gradient(outcome.state, "sutton-chen")[1]).max() < 1e-4


def test_find_rearrangements_aborts_on_stop_condition():
    surface, potential = import_module(SURFACE), POTENTIALS["gupta"]
    arguments = (potential, lowest_cluster(20, "gupta", budget=Budget(steps=1)).state, 2)
    assert surface.find_rearrangements(*arguments, np.random.default_rng(0))
    assert not surface.find_rearrangements(*arguments, np.random.default_rng(0), lambda: True)


def test_results_are_independent_of_batch_size(monkeypatch):
    def run_searches():
        cluster = lowest_cluster(30, budget=Budget(steps=40))
        spins = ground_state(random_torus(7, 7, 0), method="ga", budget=Budget(steps=1000))
        folded = chain.fold("NLYIQWLKDG", population=20, generations=3)
        return cluster.state.tolist(), spins.state.tolist(), folded.objective

    expected = run_searches()
    monkeypatch.setattr(import_module(RELAX), "PAIR_VISITS_PER_BATCH", 2000)
    monkeypatch.setattr(import_module(SURFACE), "SITE_VISITS_PER_BATCH", 1000)
    monkeypatch.setattr(genetic, "BOND_VISITS_PER_BATCH", 500)
    monkeypatch.setattr(chain, "_RESIDUES_PER_BATCH", 30)
    assert run_searches() == expected


def test_chain_fold_times_out_within_generation(simulate_cost):
    evaluated = []
    simulate_cost(
        chain,
        "compute_terms",
        lambda traces, *_: evaluated.append(len(traces)) or len(traces) / 100,
    )
    folded = chain.fold("ACDEFGHIKL" * 100, population=2000, budget=Budget(seconds=1))
    assert sum(evaluated) < 110
    assert folded.objective == pytest.approx(folded.unrefined)


@pytest.mark.parametrize("method", ["renormalize", "ga"])
def test_ground_state_times_out_within_round(method, simulate_cost, monkeypatch):
    glass = random_torus(40, 40, 0)
    monkeypatch.setattr(genetic, "BOND_VISITS_PER_BATCH", 1)
    monkeypatch.setattr(annealing, "BONDS_PER_BATCH", 1)
    simulate_cost(genetic, "compute_energies", lambda _, population: len(population))
    simulate_cost(annealing, "run_sweeps", lambda _, __, temperatures, *___: len(temperatures))
    outcome = ground_state(glass, method=method, budget=Budget(seconds=25))
    assert outcome.seconds == 25
    assert outcome.energy == compute_energies(glass, outcome.state[None])[0]
