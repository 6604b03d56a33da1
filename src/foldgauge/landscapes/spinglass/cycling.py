"""Thermal cycling (Möbius et al., Physical Review Letters 79, 1997) with adaptive reheating.

Annealing spends most sweeps outside the useful temperature range, which depends on the instance.
Cycling reheats low-energy states just enough to rearrange them, and cools them again.
"""

from collections.abc import Iterator

import numpy as np

from foldgauge.landscapes.spinglass.annealing import (
    MAX_TEMPERATURE,
    Annealer,
    fill_energies,
    normalize_couplings,
    unpack_lanes,
)
from foldgauge.landscapes.spinglass.glass import Glass
from foldgauge.landscapes.spinglass.simd import LANES

# Tuned on the development instances of benchmarks/spinglass_fresh.py.
CYCLE_SCHEDULE = np.r_[np.linspace(1, 0.35, 197), np.zeros(3)].astype(np.float32)
"""The temperature of each sweep, as a fraction of the peak temperature."""
INITIAL_PEAK_TEMPERATURE = 0.35  # in the unit of MAX_TEMPERATURE
TARGET_ACCEPTANCE_RATE = 0.45  # the peak temperature rises while the acceptance rate is higher
ADAPTATION_RATE = 0.1  # change in log(peak temperature) per unit of acceptance rate error
ENERGY_TOLERANCE = 1e-6  # relative; the rounding error of a float32 sum


class ThermalCycler:
    """Holds 16 low-energy states, each replaced by a cycle's result unless that is higher."""

    def __init__(self, glass: Glass, annealer: Annealer, replicas: np.ndarray) -> None:
        self.scaled, self.annealer = normalize_couplings(glass), annealer
        self.peak_temperature = INITIAL_PEAK_TEMPERATURE
        self.lanes = replicas.T.astype(np.float32, order="C")
        self.energies = self._compute_lane_energies(self.lanes)

    def adopt_replicas(self, replicas: np.ndarray) -> bool:
        """Adopt each replica that improves on its lane, and return whether most did."""
        lanes = replicas.T.astype(np.float32, order="C")
        return self._accept_improvements(lanes, tolerance=-ENERGY_TOLERANCE) > 0.5

    def run_cycles(self, sweeps: float) -> Iterator[np.ndarray]:
        """Run at most `sweeps` sweeps, yielding the best state, as one row, after each batch."""
        for _ in range(int(sweeps / len(CYCLE_SCHEDULE))):
            trial = self.lanes.copy()
            for _ in self.annealer.run_schedule(
                self.scaled, trial, np.float32(self.peak_temperature) * CYCLE_SCHEDULE
            ):
                yield self._get_best_state()
            acceptance_rate = self._accept_improvements(trial, tolerance=ENERGY_TOLERANCE)
            factor = np.exp(ADAPTATION_RATE * (acceptance_rate - TARGET_ACCEPTANCE_RATE))
            self.peak_temperature = min(MAX_TEMPERATURE, self.peak_temperature * factor)
        yield self._get_best_state()

    def _get_best_state(self) -> np.ndarray:
        return unpack_lanes(self.lanes[:, self.energies.argmin(), None])

    def _accept_improvements(self, lanes: np.ndarray, tolerance: float) -> float:
        """Replace the states that `lanes` improve on, and return the acceptance rate."""
        energies = self._compute_lane_energies(lanes)
        accepted = energies <= self.energies + tolerance * np.abs(self.energies)
        np.copyto(self.lanes, lanes, where=accepted)
        np.copyto(self.energies, energies, where=accepted)
        return float(accepted.mean())

    def _compute_lane_energies(self, lanes: np.ndarray) -> np.ndarray:
        energies = np.empty(LANES, np.float32)
        fill_energies(self.scaled, lanes, energies)
        return energies
