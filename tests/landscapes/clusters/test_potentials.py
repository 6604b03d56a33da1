import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from scipy.spatial.transform import Rotation

from foldgauge.errors import InputError
from foldgauge.landscapes.clusters import POTENTIALS, energy_and_gradient, relax
from foldgauge.landscapes.clusters.moves import sample_cluster
from foldgauge.landscapes.clusters.potentials import compute_energies

parametrize_potential = pytest.mark.parametrize("potential", POTENTIALS)


def sample_positions(potential, atoms=21):
    return sample_cluster(atoms, POTENTIALS[potential].bond, np.random.default_rng(atoms), False)


def compute_reference_energy(positions, potential):
    r = squareform(pdist(positions)) + np.diag([np.inf] * len(positions))
    if potential == "lennard-jones":
        return 2 * (r**-12 - r**-6).sum()
    if potential == "gupta":
        density = 1.070**2 * np.exp(-2 * 1.189 * (r / 2.49 - 1)).sum(axis=1)
        return 0.0376 * np.exp(-16.999 * (r / 2.49 - 1)).sum() - np.sqrt(density).sum()
    density = ((3.52 / r) ** 6).sum(axis=1)
    return 0.015707 * (((3.52 / r) ** 9).sum() / 2 - 39.432 * np.sqrt(density).sum())


@parametrize_potential
@pytest.mark.parametrize(("atoms", "scale"), [(2, 1), (3, 0.1), (21, 1), (70, 1), (9, 8)])
def test_energy_matches_reference_formula(potential, atoms, scale):
    positions = scale * sample_positions(potential, atoms)
    expected = pytest.approx(compute_reference_energy(positions, potential), rel=1e-11)
    assert energy_and_gradient(positions, potential)[0] == expected
    assert compute_energies(positions.reshape(1, -1), potential)[0] == expected


@parametrize_potential
def test_gradient_matches_finite_differences(potential):
    positions, step = sample_positions(potential), 1e-6
    offsets = step * np.eye(positions.size)
    forward, backward = (
        compute_energies(positions.ravel() + sign * offsets, potential) for sign in (1, -1)
    )
    gradient = energy_and_gradient(positions, potential)[1]
    assert gradient.ravel() == pytest.approx((forward - backward) / (2 * step), rel=1e-6, abs=1e-5)


@parametrize_potential
def test_energy_is_invariant_to_rotation_translation_and_permutation(potential):
    positions, rng = sample_positions(potential), np.random.default_rng(0)
    transformed = rng.permutation(Rotation.from_rotvec(rng.normal(size=3)).apply(positions)) + 40
    before, after = (energy_and_gradient(x, potential)[0] for x in (positions, transformed))
    assert after == pytest.approx(before, rel=1e-11)


@parametrize_potential
@pytest.mark.parametrize("scale", [0.05, 1, 1.5])
def test_relax_converges_to_zero_force(potential, scale):
    relaxed = relax(scale * sample_positions(potential), potential)
    energy, gradient = energy_and_gradient(relaxed.positions, potential)
    assert relaxed.energy == pytest.approx(energy)
    assert energy < 0
    assert np.abs(gradient).max() < 1e-4


@parametrize_potential
def test_energy_is_zero_for_single_atom(potential):
    energy, gradient = energy_and_gradient([[1, 2, 3]], potential)
    assert (energy, gradient.tolist()) == (0, [[0, 0, 0]])


@pytest.mark.parametrize(
    ("positions", "message"),
    [(np.ones(6), "shape"), ([[0, 0, np.nan], [1, 1, 1]], "finite"), (np.ones((2, 3)), "same")],
)
def test_relax_rejects_invalid_positions(positions, message):
    with pytest.raises(InputError, match=message):
        relax(positions, "gupta")
