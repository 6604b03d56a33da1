"""Simulated annealing of 16 replicas at once, one per SIMD lane.

In the kernels, `spins` has shape (spins, LANES). It and the couplings are float32.
"""

from collections.abc import Iterator

import numpy as np

from foldgauge.landscapes.budget import StopCondition, never_stop
from foldgauge.landscapes.kernels import create_rng_state, inline_kernel, kernel, sample_integer
from foldgauge.landscapes.spinglass.glass import Glass
from foldgauge.landscapes.spinglass.simd import (
    LANES,
    add_vectors,
    broadcast_scalar,
    compute_signs,
    load_vector,
    multiply_vectors,
    store_vector,
)

MAX_TEMPERATURE, MIN_TEMPERATURE = 0.7, 0.1
"""In units of the root mean square local field of a random state."""
SWEEPS_PER_BATCH, BONDS_PER_BATCH = 1000, 10_000_000


def normalize_couplings(glass: Glass) -> Glass:
    """Return `glass` with float32 couplings, scaled to unit root mean square local field."""
    field = np.sqrt(glass.couplings @ glass.couplings / glass.size) or 1.0
    return glass._replace(couplings=(glass.couplings / field).astype(np.float32))


def unpack_lanes(lanes: np.ndarray) -> np.ndarray:
    """Transpose the SIMD layout (spins, LANES) to int8 (replicas, spins)."""
    return lanes.T.astype(np.int8, order="C")


class Annealer:
    """Runs Metropolis sweeps, and holds their random state and work counter."""

    def __init__(self, rng: np.random.Generator, should_stop: StopCondition = never_stop) -> None:
        self.rng, self.should_stop = rng, should_stop
        self.rng_state = create_rng_state(rng)
        self.exponentials = rng.exponential(size=4096).astype(np.float32)
        self.update_count = 0
        """Cumulative single-spin updates, summed over replicas."""

    def run_annealing(self, glass: Glass, sweeps: int) -> Iterator[np.ndarray]:
        """Anneal from random spins, yielding (replicas, spins) after each batch of sweeps."""
        lanes = np.copysign(1, self.rng.random((glass.size, LANES), np.float32) - 0.5)
        temperatures = np.linspace(MAX_TEMPERATURE, MIN_TEMPERATURE, sweeps + 1, dtype=np.float32)
        temperatures[-1] = 0
        for _ in self.run_schedule(normalize_couplings(glass), lanes, temperatures):
            yield unpack_lanes(lanes)

    def run_schedule(
        self, scaled: Glass, lanes: np.ndarray, temperatures: np.ndarray
    ) -> Iterator[None]:
        """Sweep `lanes` in place once per temperature, yielding after each batch."""
        batch_size = min(SWEEPS_PER_BATCH, 1 + BONDS_PER_BATCH // (scaled.size + 2 * scaled.bonds))
        for start in range(0, len(temperatures), batch_size):
            batch = np.repeat(temperatures[start : start + batch_size], LANES).reshape(-1, LANES)
            run_sweeps(scaled, lanes, batch, self.exponentials, self.rng_state)
            self.update_count += lanes.size * len(batch)
            yield
            if self.should_stop():
                return


@kernel
def run_sweeps(
    glass: Glass,
    spins: np.ndarray,
    temperatures: np.ndarray,
    exponentials: np.ndarray,
    rng_state: np.ndarray,
) -> None:
    """Run one sweep in place for each row of `temperatures`, of shape (sweeps, LANES).

    The update is branchless: a spin takes the sign of its local field minus a random threshold.
    Thresholds are read at a random offset in `exponentials`, which is faster than sampling them.
    """
    for row in range(len(temperatures)):
        scale = multiply_vectors(broadcast_scalar(-0.5), load_vector(temperatures, row * LANES))
        for spin in range(len(spins)):
            offset = sample_integer(rng_state, len(exponentials) - LANES)
            threshold = multiply_vectors(scale, load_vector(exponentials, offset))
            bias = multiply_vectors(threshold, load_vector(spins, spin * LANES))
            field = _add_local_field(bias, glass, spins, spin)
            store_vector(spins, spin * LANES, compute_signs(field))


@kernel
def fill_energies(glass: Glass, spins: np.ndarray, energies: np.ndarray) -> None:
    """Write each lane's float32 energy, which is precise enough for selection only."""
    total = broadcast_scalar(0)
    for spin in range(len(spins)):
        field = _add_local_field(broadcast_scalar(0), glass, spins, spin)
        total = add_vectors(total, multiply_vectors(field, load_vector(spins, spin * LANES)))
    store_vector(energies, 0, multiply_vectors(broadcast_scalar(-0.5), total))


@inline_kernel
def _add_local_field(total: object, glass: Glass, spins: np.ndarray, spin: int) -> object:
    for bond in range(glass.starts[spin], glass.starts[spin + 1]):
        neighbor = load_vector(spins, glass.neighbors[bond] * LANES)
        coupling = broadcast_scalar(glass.couplings[bond])
        total = add_vectors(total, multiply_vectors(coupling, neighbor))
    return total
