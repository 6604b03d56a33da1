"""Rigid-body docking by shape complementarity, which generates plausible incorrect poses."""

import numpy as np
from scipy.spatial.transform import Rotation

from foldgauge.jit import compile_kernel

_SPACING = 0.8  # Å between the points of the grid
# An atom's reward and penalty at each distance in Å from the nearest receptor atom.
_DISTANCES = (0, 2.2, 2.9, 3.4, 4.2, 6.0)
_REWARDS, _PENALTIES = np.array([0, 0, 0.5, 1, 1, 0]), np.array([12, 6, 1, 0, 0, 0])
_CUTOFF = _DISTANCES[-1]


class ReceptorGrid:
    """The reward for a ligand atom at each grid point. `overlap_weight` scales the penalties."""

    def __init__(self, points: np.ndarray, overlap_weight: float) -> None:
        self.center = points.mean(axis=0)
        self.origin = points.min(axis=0) - _CUTOFF - 2 * _SPACING
        shape = np.ceil((points.max(axis=0) + _CUTOFF + 2 * _SPACING - self.origin) / _SPACING)
        squared_distances = np.full(shape.astype(int), _CUTOFF**2, dtype=np.float32)
        _fill_squared_distances(squared_distances, (points - self.origin) / _SPACING)
        self.rewards = np.interp(
            np.sqrt(squared_distances), _DISTANCES, _REWARDS - overlap_weight * _PENALTIES
        ).astype(np.float32)

    def find_translation(self, ligand: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """Return the best-scoring translation of `ligand` as it approaches from `direction`."""
        start = self.center - ligand.mean(axis=0)
        max_distance = np.linalg.norm(np.ptp(ligand, axis=0)) / 2 + np.linalg.norm(
            self.center - self.origin
        )
        cells = (ligand + start - self.origin) / _SPACING
        return start + direction * _SPACING * _scan_line(
            self.rewards, cells, direction, max_distance / _SPACING
        )

    def refine_pose(
        self, ligand: np.ndarray, steps: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """Hill-climb to the pose `ligand @ rotation + translation`; return both and the reward."""
        step_sizes = np.geomspace(1, 0.15, steps)[:, None]
        rotations = Rotation.from_rotvec(rng.normal(0, 0.1, (steps, 3)) * step_sizes).as_matrix()
        translations = rng.normal(0, 1 / _SPACING, (steps, 3)) * step_sizes
        cells = (ligand - self.origin) / _SPACING
        rotation, translation, reward = _run_hill_climbing(
            self.rewards, cells, rotations, translations
        )
        return rotation, self.origin + _SPACING * translation - self.origin @ rotation, reward


@compile_kernel(fastmath=True)
def _fill_squared_distances(squared_distances: np.ndarray, cells: np.ndarray) -> None:
    radius = int(_CUTOFF / _SPACING) + 1
    for x, y, z in cells:
        for i in range(int(x) - radius + 1, int(x) + radius + 1):
            for j in range(int(y) - radius + 1, int(y) + radius + 1):
                for k in range(int(z) - radius + 1, int(z) + radius + 1):
                    squared_distance = _SPACING**2 * ((i - x) ** 2 + (j - y) ** 2 + (k - z) ** 2)
                    squared_distances[i, j, k] = min(squared_distances[i, j, k], squared_distance)


@compile_kernel(fastmath=True)
def _score_pose(
    rewards: np.ndarray, cells: np.ndarray, rotation: np.ndarray, translation: np.ndarray
) -> float:
    total = 0.0
    for row in range(len(cells)):
        x, y, z = cells[row, 0], cells[row, 1], cells[row, 2]
        i = int(x * rotation[0, 0] + y * rotation[1, 0] + z * rotation[2, 0] + translation[0] + 0.5)
        j = int(x * rotation[0, 1] + y * rotation[1, 1] + z * rotation[2, 1] + translation[1] + 0.5)
        k = int(x * rotation[0, 2] + y * rotation[1, 2] + z * rotation[2, 2] + translation[2] + 0.5)
        if 0 <= i < rewards.shape[0] and 0 <= j < rewards.shape[1] and 0 <= k < rewards.shape[2]:
            total += rewards[i, j, k]
    return total


@compile_kernel()
def _scan_line(
    rewards: np.ndarray, cells: np.ndarray, direction: np.ndarray, max_distance: float
) -> float:
    best, best_reward = max_distance, 0.0
    for distance in np.arange(max_distance, -max_distance, -2.0):
        reward = _score_pose(rewards, cells, np.eye(3), distance * direction)
        if reward > best_reward:
            best, best_reward = distance, reward
        elif reward < best_reward - 100:  # deep inside the receptor
            break
    return best


@compile_kernel()
def _run_hill_climbing(
    rewards: np.ndarray, cells: np.ndarray, rotations: np.ndarray, translations: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    rotation, translation, center = np.eye(3), np.zeros(3), cells.sum(axis=0) / len(cells)
    best = _score_pose(rewards, cells, rotation, translation)
    for step in range(len(rotations)):
        pivot = center @ rotation + translation
        new_rotation = rotation @ rotations[step]
        new_translation = (translation - pivot) @ rotations[step] + pivot + translations[step]
        reward = _score_pose(rewards, cells, new_rotation, new_translation)
        if reward > best:
            rotation, translation, best = new_rotation, new_translation, reward
    return rotation, translation, best
