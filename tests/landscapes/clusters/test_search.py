import itertools

import numpy as np
import pytest
from ase.cluster import Icosahedron
from scipy.spatial.distance import cdist, pdist

from foldgauge.errors import InputError
from foldgauge.landscapes.budget import Budget
from foldgauge.landscapes.clusters import (
    METHODS,
    POTENTIALS,
    energy_and_gradient,
    hopping,
    lowest_cluster,
    moves,
    relax,
)
from foldgauge.landscapes.clusters.energetics import KNOWN_MINIMA
from foldgauge.landscapes.clusters.orbits import fill_orbits
from foldgauge.landscapes.clusters.surface import find_rearrangements
from foldgauge.landscapes.clusters.vacant_sites import append_vacant_sites

ICOSAHEDRON = Icosahedron("Ni", 2).positions


@pytest.mark.parametrize(
    ("potential", "atoms"),
    [*(("sutton-chen", n) for n in (*range(2, 23), 38, 55)), ("lennard-jones", 38)],
)
def test_lowest_cluster_reaches_known_minimum(potential, atoms):
    expected = KNOWN_MINIMA[potential][atoms]
    outcome = lowest_cluster(atoms, potential, budget=Budget(target=expected))
    assert outcome.state.shape == (atoms, 3)
    assert energy_and_gradient(outcome.state, potential)[0] == pytest.approx(outcome.energy)
    assert outcome.energy == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("symmetry", [True, False])
def test_lowest_cluster_finds_icosahedron_for_gupta_13(symmetry):
    outcome = lowest_cluster(13, "gupta", budget=Budget(steps=100), symmetry=symmetry)
    assert outcome.energy == pytest.approx(relax(ICOSAHEDRON, "gupta").energy)


def test_lowest_cluster_counts_every_minimization(monkeypatch):
    sizes, minimize_locally = [], hopping.minimize_locally

    def record_call(potential, positions, *arguments):
        sizes.append(len(positions))
        return minimize_locally(potential, positions, *arguments)

    monkeypatch.setattr(hopping, "minimize_locally", record_call)
    assert lowest_cluster(17, budget=Budget(steps=150)).steps == sizes.count(17) == 150


@pytest.mark.parametrize("method", METHODS)
def test_lowest_cluster_is_reproducible_and_relaxed(method):
    first, second = (lowest_cluster(9, method=method, budget=Budget(steps=2)) for _ in "ab")
    assert np.array_equal(first.state, second.state)
    assert np.abs(energy_and_gradient(first.state, "sutton-chen")[1]).max() < 1e-4


def test_append_vacant_sites_caps_all_octahedron_faces():
    vertices = np.concatenate((np.eye(3), -np.eye(3)))
    vacant_sites = append_vacant_sites(vertices, np.sqrt(2))[6:]
    expected = np.array(list(itertools.product((-1, 1), repeat=3)))
    assert len(vacant_sites) == 8
    assert cdist(expected, vacant_sites).min(axis=1) == pytest.approx(0, abs=1e-9)


def test_find_rearrangements_restores_displaced_atom():
    displaced = ICOSAHEDRON.copy()
    displaced[1] = append_vacant_sites(ICOSAHEDRON, 2.4)[13:][-1]
    displaced = relax(displaced, "sutton-chen")
    assert displaced.energy > KNOWN_MINIMA["sutton-chen"][13] + 0.1
    potential, rng = POTENTIALS["sutton-chen"], np.random.default_rng(0)
    (restored,) = find_rearrangements(potential, displaced.positions, 1, rng)
    assert relax(restored, "sutton-chen").energy == pytest.approx(KNOWN_MINIMA["sutton-chen"][13])


def test_fill_orbits_is_symmetric_and_clash_free():
    start = fill_orbits(60, 1.0, "C2", np.empty((0, 3)), np.random.default_rng(0))
    unmatched = cdist(start, start * [-1, -1, 1]).min(axis=1) > 0.1
    assert unmatched.sum() <= 1  # the last orbit may be truncated
    assert pdist(start).min() > 0.6


@pytest.mark.parametrize("atoms", [moves.MIN_ATOMS, 6, 31])
def test_moves_preserve_atom_count_and_parent(atoms):
    rng = np.random.default_rng(atoms)
    parent = moves.sample_cluster(atoms, 1.0, rng, True)
    original = parent.copy()
    for _ in range(20):
        children = [move(parent, 1.0, rng) for move in (moves.symmetrize_cluster, moves.twist_cap)]
        children += [
            moves.move_atom_inward(parent, 1.0, rng),
            moves.splice_clusters(parent, parent, 1.0, rng),
        ]
        assert all(child.shape == (atoms, 3) and pdist(child).min() > 0 for child in children)
    assert np.array_equal(parent, original)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"atoms": 0}, "from 1 to 1,000"),
        ({"atoms": 1001}, "from 1 to 1,000"),
        ({"atoms": 5, "potential": "morse"}, "choose from sutton-chen"),
        ({"atoms": 5, "method": "anneal"}, "choose from hopping"),
    ],
)
def test_lowest_cluster_rejects_invalid_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        lowest_cluster(**arguments)
