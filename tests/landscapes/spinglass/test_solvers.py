import itertools

import numpy as np
import pytest

from foldgauge.errors import InputError
from foldgauge.landscapes.budget import Budget
from foldgauge.landscapes.spinglass import (
    METHODS,
    from_bonds,
    ground_state,
    random_torus,
    read_gset,
)
from foldgauge.landscapes.spinglass.annealing import (
    Annealer,
    fill_energies,
    run_sweeps,
    unpack_lanes,
)
from foldgauge.landscapes.spinglass.blocks import contract_blocks
from foldgauge.landscapes.spinglass.cycling import ThermalCycler
from foldgauge.landscapes.spinglass.genetic import (
    cross_population,
    mutate_population,
    select_by_roulette,
)
from foldgauge.landscapes.spinglass.simd import LANES

BEST_KNOWN = {"G11": -1094, "G12": -1116, "G13": -1130, "G32": -2798, "G33": -2794, "G34": -2816}


def to_dense(glass):
    matrix = np.zeros((glass.size, glass.size))
    rows = np.repeat(np.arange(glass.size), np.diff(glass.starts))
    matrix[rows, glass.neighbors] = glass.couplings
    return matrix


def compute_reference_energy(glass, spins):
    assert (np.abs(spins) == 1).all()
    return -((spins @ to_dense(glass)) * spins).sum(axis=-1) / 2


def sample_graph(size, seed, scale=1.0):
    rng = np.random.default_rng(seed)
    pairs = np.argwhere(np.triu(rng.random((size, size)) < 0.4, 1))
    return from_bonds(size, pairs, scale * rng.normal(size=len(pairs)))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "glass",
    [random_torus(3, 4, 0), random_torus(2, 2, 1), sample_graph(1, 0), sample_graph(3, 4)]
    + [sample_graph(10, seed, scale) for seed, scale in enumerate([1, 1e-60, 1e60])],
)
def test_ground_state_matches_enumeration_for_small_glasses(glass, method):
    states = np.array(list(itertools.product([-1, 1], repeat=glass.size)))
    outcome = ground_state(glass, method=method, budget=Budget(steps=10_000))
    expected = pytest.approx(compute_reference_energy(glass, states).min(), rel=1e-9, abs=0)
    assert outcome.energy == expected
    assert compute_reference_energy(glass, outcome.state) == expected


@pytest.mark.parametrize(("rows", "columns"), [(7, 7), (40, 6), (5, 60), (90, 3)])
def test_renormalize_matches_exact_on_narrow_tori(rows, columns):
    for seed in range(3):
        glass = random_torus(rows, columns, seed)
        exact = ground_state(glass, method="exact")
        outcome = ground_state(glass, seed=seed, budget=Budget(steps=5000))
        assert compute_reference_energy(glass, exact.state) == exact.energy
        assert compute_reference_energy(glass, outcome.state) == outcome.energy == exact.energy


def test_random_torus_has_four_periodic_unit_bonds_per_spin():
    bonds = np.abs(to_dense(random_torus(4, 5, 0)))
    assert (bonds.sum(axis=0) == 4).all()
    assert np.flatnonzero(bonds[0]).tolist() == [1, 4, 5, 15]


def test_contract_blocks_preserves_energy_differences():
    glass, rng = random_torus(9, 9, 0), np.random.default_rng(0)
    parents = rng.choice(np.array([-1, 1], np.int8), (2, glass.size))
    coarse, block_indices = contract_blocks(glass, parents)
    flips = rng.choice([-1, 1], (20, coarse.size))
    assert 1 < coarse.size < glass.size / 2
    assert (
        np.ptp(
            compute_reference_energy(glass, parents[0] * flips[:, block_indices])
            - compute_reference_energy(coarse, flips)
        )
        == 0
    )


def test_run_sweeps_samples_boltzmann_distribution_per_lane():
    glass, annealer = sample_graph(8, 1), Annealer(np.random.default_rng(0))
    float32_glass = glass._replace(couplings=glass.couplings.astype(np.float32))
    temperatures = np.linspace(1, 4, LANES, dtype=np.float32)
    lanes, samples = np.ones((8, LANES), np.float32), np.empty((5000, LANES), np.float32)
    for row in samples:
        run_sweeps(
            float32_glass,
            lanes,
            np.tile(temperatures, (3, 1)),
            annealer.exponentials,
            annealer.rng_state,
        )
        fill_energies(float32_glass, lanes, row)
    assert samples[-1] == pytest.approx(compute_reference_energy(glass, lanes.T), abs=1e-5)
    levels = compute_reference_energy(glass, np.array(list(itertools.product([-1, 1], repeat=8))))
    weights = np.exp(-levels / temperatures[:, None])
    assert samples.mean(axis=0) == pytest.approx(weights @ levels / weights.sum(axis=1), abs=0.25)


def test_run_cycles_is_monotonic_and_reaches_ground_state():
    glass, annealer = random_torus(8, 8, 3), Annealer(np.random.default_rng(0))
    cycler = ThermalCycler(glass, annealer, next(annealer.run_annealing(glass, 0)))
    history = [
        compute_reference_energy(glass, unpack_lanes(cycler.lanes)) for _ in cycler.run_cycles(4000)
    ]
    assert (np.diff(history, axis=0) <= 0).all()
    assert history[0].min() > history[-1].min() == ground_state(glass, method="exact").energy
    assert not cycler.adopt_replicas(next(annealer.run_annealing(glass, 0)))


def test_genetic_operators_match_specification():
    rng = np.random.default_rng(0)
    population = np.ones((100, 30), np.int8)
    mutate_population(population, rng)
    assert sorted((population < 0).sum(axis=1)) == [0] * 80 + [1] * 20
    for _ in range(20):
        children = cross_population(np.array([[1] * 30, [-1] * 30]), rng)
        assert (children[0] == -children[1]).all()
        assert np.count_nonzero(np.diff(children[0])) <= 2
    frequencies = np.bincount(select_by_roulette(np.array([1.0, 0, 3]), 10_000, rng)) / 10_000
    assert frequencies == pytest.approx([0.25, 0, 0.75], abs=0.02)


@pytest.mark.parametrize("method", ["renormalize", "ga"])
def test_ground_state_is_determined_by_seed(method):
    glass, budget = random_torus(12, 12, 0), Budget(steps=1000)
    first, repeated, other = (
        ground_state(glass, method=method, seed=seed, budget=budget).state for seed in (1, 1, 2)
    )
    assert first.tolist() == repeated.tolist() != other.tolist()


def test_exact_rejects_wide_torus():
    with pytest.raises(InputError, match="too large for the exact method"):
        ground_state(random_torus(13, 13, 0), method="exact")


@pytest.mark.parametrize(
    ("name", "method"), [*((name, "renormalize") for name in BEST_KNOWN), ("G11", "exact")]
)
def test_ground_state_reaches_best_known_gset_energy(name, method, shared_directory):
    path = shared_directory / f"data/spin_glass/{name}.txt"
    outcome = ground_state(read_gset(path), method=method, budget=Budget(target=BEST_KNOWN[name]))
    i, j, weight = np.loadtxt(path, skiprows=1, dtype=int).T
    assert (weight * outcome.state[i - 1] * outcome.state[j - 1]).sum() == BEST_KNOWN[name]
