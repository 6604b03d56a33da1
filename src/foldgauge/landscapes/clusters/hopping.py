"""The default search: monotonic basin hopping with surface moves, cut-and-splice and restarts.

Wales & Doye, Journal of Physical Chemistry A 101 (1997). A walk starts from the best of several
random clusters, accepts each perturbation that lowers the energy, and ends after repeated failures.
Surface optimisation is applied to each low-energy candidate before the acceptance test.
"""

from collections.abc import Generator, Iterator

import numpy as np

from foldgauge.landscapes.budget import SearchProgress, StopCondition, never_stop
from foldgauge.landscapes.clusters import moves
from foldgauge.landscapes.clusters.potentials import Potential
from foldgauge.landscapes.clusters.relax import Cluster, minimize_locally
from foldgauge.landscapes.clusters.surface import find_rearrangements

INITIAL_CLUSTER_COUNT = 4  # random clusters per walk
SYMMETRY_PROBABILITY = 0.8  # of an initial cluster
MAX_FAILURES = 10  # consecutive rejected perturbations that end a walk
REARRANGEMENT_COUNT = 2  # minimised per lattice search
SURFACE_SEARCH_MARGIN = 0.7  # above the walk's energy, in mean energies per atom
REVISIT_PROBABILITY = 0.2  # of repeating a lattice search
ENERGY_TOLERANCE = 1e-5

# Yields after every minimisation, so that all are counted, and returns the resulting cluster.
type ClusterSearch = Generator[SearchProgress[np.ndarray], None, Cluster]


class BasinHopping:
    """An infinite iterable of one `SearchProgress` per local minimisation.

    The constructor compiles the kernels. Set `should_stop` afterwards to abort a minimisation.
    """

    def __init__(self, potential: Potential, atoms: int, seed: int, symmetry: bool = True) -> None:
        self.potential, self.atoms, self.symmetry = potential, atoms, symmetry
        self.rng = np.random.default_rng(seed)
        self.best = Cluster(np.inf, np.empty((0, 3)))
        self.minimization_count = 0
        self.visited_energies: set[int] = set()
        self.should_stop: StopCondition = never_stop
        triangle = potential.bond * np.eye(3)
        minimize_locally(potential, triangle)
        find_rearrangements(potential, triangle, 1, self.rng)

    def __iter__(self) -> Iterator[SearchProgress[np.ndarray]]:
        while True:
            yield from self._run_walk()

    def _run_walk(self) -> ClusterSearch:
        initial_clusters = []
        for _ in range(INITIAL_CLUSTER_COUNT):
            symmetric = self.symmetry and self.rng.random() < SYMMETRY_PROBABILITY
            start = moves.sample_cluster(self.atoms, self.potential.bond, self.rng, symmetric)
            initial_clusters.append((yield from self._minimize_and_report(start)))
        current = min(initial_clusters, key=lambda cluster: cluster.energy)
        if self.atoms < moves.MIN_ATOMS:
            return current
        current, failure_count = (yield from self._optimize_surface(current)), 0
        while failure_count < MAX_FAILURES:
            threshold = current.energy + SURFACE_SEARCH_MARGIN * abs(current.energy) / self.atoms
            positions = self._perturb_positions(current.positions)
            candidate = yield from self._minimize_and_report(positions, threshold)
            if candidate.energy < threshold:
                candidate = yield from self._optimize_surface(candidate)
            failure_count += 1
            if candidate.energy < current.energy - ENERGY_TOLERANCE:
                current, failure_count = candidate, 0
        return current

    def _perturb_positions(self, positions: np.ndarray) -> np.ndarray:
        bond, rng = self.potential.bond, self.rng
        match rng.integers(6 if self.symmetry else 4):
            case 0:
                return moves.splice_clusters(positions, self.best.positions, bond, rng)
            case 1:
                return moves.move_atom_inward(positions, bond, rng)
            case 2 | 3:
                return moves.twist_cap(positions, bond, rng)
            case _:
                return moves.symmetrize_cluster(positions, bond, rng)

    def _optimize_surface(self, cluster: Cluster) -> ClusterSearch:
        """Apply surface moves until they no longer lower the energy."""
        energy_key = round(cluster.energy / ENERGY_TOLERANCE)
        if energy_key in self.visited_energies and self.rng.random() > REVISIT_PROBABILITY:
            return cluster
        self.visited_energies.add(energy_key)
        placements = find_rearrangements(
            self.potential, cluster.positions, REARRANGEMENT_COUNT, self.rng, self.should_stop
        )
        for positions in placements:
            candidate = yield from self._minimize_and_report(positions, cluster.energy)
            if candidate.energy < cluster.energy - ENERGY_TOLERANCE:
                return (yield from self._optimize_surface(candidate))
        return cluster

    def _minimize_and_report(
        self, positions: np.ndarray, upper_bound: float = np.inf
    ) -> ClusterSearch:
        cluster, completed = minimize_locally(
            self.potential, positions, upper_bound, self.should_stop
        )
        self.minimization_count += completed
        # The same minimum with a lower rounding error is not an improvement.
        is_improvement = cluster.energy < self.best.energy - ENERGY_TOLERANCE / 100
        if (is_improvement and completed) or not self.minimization_count:
            self.best = cluster
        yield SearchProgress(self.best.energy, self.best.positions, self.minimization_count)
        return cluster
