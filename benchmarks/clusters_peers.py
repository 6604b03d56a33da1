"""Baselines of the cluster search. All use foldgauge's compiled energy and gradient.

One is SciPy's. The others are implemented from their papers, and use foldgauge's L-BFGS. Each takes
(potential name, atoms) and a seed, and yields a `SearchProgress` per minimisation.
"""

import itertools

import numpy as np
from scipy.optimize import basinhopping
from scipy.spatial.distance import pdist, squareform

from foldgauge.landscapes.budget import SearchProgress, run_search, start_timer
from foldgauge.landscapes.clusters.moves import sample_cluster, splice_clusters
from foldgauge.landscapes.clusters.potentials import (
    POTENTIALS,
    allocate_pair_table,
    evaluate_potential,
)
from foldgauge.landscapes.clusters.relax import minimize_locally

# For Lennard-Jones clusters, Wales & Doye 1997 use a temperature of 0.8 ε and steps near 0.4 σ.
# The metals' temperatures, in eV, were tuned on the development sizes.
TEMPERATURES = {"lennard-jones": 0.8, "sutton-chen": 0.05, "gupta": 0.05}
STEP = 0.35  # in bonds
SURFACE_MOVE_PROBABILITY = 0.5  # of the hops
POPULATION = 8
ENERGY_TOLERANCE = 1e-3


def run_scipy_hopping(instance, seed, budget):
    """Run `basinhopping` with L-BFGS-B. It has its own loop, so it takes the budget directly."""
    name, atoms = instance
    potential, table, rng = (
        POTENTIALS[name],
        allocate_pair_table(atoms),
        np.random.default_rng(seed),
    )

    def evaluate_objective(flat):
        gradient = np.empty((3, atoms))
        return evaluate_potential(
            potential, flat.reshape(3, atoms), gradient, table
        ), gradient.ravel()

    with start_timer(budget) as timer:
        target = -np.inf if budget.target is None else budget.target
        result = basinhopping(
            evaluate_objective,
            sample_cluster(atoms, potential.bond, rng, symmetric=False).T.ravel(),
            niter=10**9,
            T=TEMPERATURES[name],
            stepsize=STEP * potential.bond,
            minimizer_kwargs={"method": "L-BFGS-B", "jac": True},
            callback=lambda _, energy, __: energy <= target or timer.is_expired(),
            rng=rng,
        )
        best = SearchProgress(result.fun, result.x.reshape(3, atoms).T, result.nit + 1)
        return run_search([best], budget, timer)


def run_basin_hopping(instance, seed):
    """Run basin hopping (Wales & Doye): displace all atoms, or move a weakly bound one."""
    name, atoms = instance
    potential, rng = POTENTIALS[name], np.random.default_rng(seed)
    current, step = _sample_minimum(potential, atoms, rng), STEP * potential.bond
    yield SearchProgress(*current, 1)
    for count in itertools.count(2):
        displace_all = rng.random() > SURFACE_MOVE_PROBABILITY
        if displace_all:
            positions = current.positions + rng.uniform(-step, step, (atoms, 3))
        else:
            positions = _move_atom_to_surface(current.positions, potential.bond, rng)
        upper_bound = current.energy + TEMPERATURES[name] * rng.exponential()
        candidate, _ = minimize_locally(potential, positions, upper_bound)
        yield SearchProgress(*candidate, count)
        accepted = candidate.energy < upper_bound
        if accepted:
            current = candidate
        if displace_all:  # Adapt the step towards an acceptance rate of 50%.
            step *= 1.02 if accepted else 1 / 1.02


def run_genetic_algorithm(instance, seed):
    """Run cut-and-splice (Deaven & Ho 1995), with a surface move as the mutation."""
    name, atoms = instance
    potential, rng = POTENTIALS[name], np.random.default_rng(seed)
    members = []
    for count in itertools.count(1):
        if len(members) < POPULATION:
            child = _sample_minimum(potential, atoms, rng)
        else:
            first_parent, second_parent = (
                members[index].positions for index in rng.permutation(POPULATION)[:2]
            )
            if rng.random() > SURFACE_MOVE_PROBABILITY:
                positions = splice_clusters(first_parent, second_parent, potential.bond, rng)
            else:
                positions = _move_atom_to_surface(first_parent, potential.bond, rng)
            child, _ = minimize_locally(potential, positions, members[-1].energy)
        yield SearchProgress(*child, count)
        if all(abs(child.energy - member.energy) > ENERGY_TOLERANCE for member in members):
            members = sorted([*members, child], key=lambda member: member.energy)[:POPULATION]


def run_greedy_restarts(instance, seed):
    """Minimise one random cluster after another."""
    name, atoms = instance
    rng = np.random.default_rng(seed)
    for count in itertools.count(1):
        yield SearchProgress(*_sample_minimum(POTENTIALS[name], atoms, rng), count)


def _sample_minimum(potential, atoms, rng):
    return minimize_locally(potential, sample_cluster(atoms, potential.bond, rng, symmetric=False))[
        0
    ]


def _move_atom_to_surface(positions, bond, rng):
    """Move an atom of minimal coordination to a random point on the bounding sphere."""
    centred = positions - positions.mean(axis=0)
    neighbors = squareform(pdist(centred) < 1.25 * bond).sum(axis=1)
    direction = rng.standard_normal(3)
    radius = np.linalg.norm(centred, axis=1).max()
    atom_index = (neighbors + rng.random(len(centred))).argmin()
    centred[atom_index] = radius * direction / np.linalg.norm(direction)
    return centred
