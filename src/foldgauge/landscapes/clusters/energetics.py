"""Reference minima and size-dependent stability of clusters. No search reads the minima."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from foldgauge.landscapes.clusters.potentials import SUTTON_CHEN_EPSILON

# Sutton-Chen 9-6 in ε, for 2 to 80 atoms: Doye & Wales, New Journal of Chemistry 22 (1998),
# recomputed from the coordinates in the `aegon` package.
_SUTTON_CHEN = (
    -269.5667, -480.856, -709.5396, -929.7341, -1163.964, -1388.5116, -1611.8509,
    -1839.979, -2072.2436, -2302.4939, -2543.1611, -2808.5765, -3023.9716, -3267.53,
    -3505.26, -3742.6165, -3978.1268, -4221.3539, -4455.5507, -4700.7823, -4949.3235,
    -5191.4316, -5427.4229, -5670.7722, -5920.3488, -6165.3671, -6411.2387, -6654.0358,
    -6903.2657, -7153.441, -7400.8234, -7644.6441, -7889.3674, -8147.0475, -8392.4962,
    -8646.8835, -8917.7056, -9156.5715, -9397.085, -9643.6606, -9892.1913, -10140.5484,
    -10391.3783, -10642.704, -10900.4123, -11145.6538, -11411.4049, -11662.0839, -11920.7434,
    -12160.596, -12424.6351, -12689.2438, -12953.699, -13217.8963, -13445.8958, -13684.1489,
    -13943.4015, -14202.4032, -14445.8412, -14703.3954, -14951.2644, -15213.6371, -15480.853,
    -15724.8185, -15985.0232, -16244.0284, -16490.5019, -16744.2741, -17012.0774, -17279.8708,
    -17520.4787, -17779.2971, -18047.0929, -18315.1577, -18554.6196, -18814.0659, -19054.3976,
    -19321.0094, -19560.8965,
)  # fmt: skip

# The Cambridge Cluster Database: two icosahedra, and the sizes known to be hard.
_LENNARD_JONES = {
    13: -44.326801, 38: -173.928427, 55: -279.24847, 75: -397.492331, 76: -402.894866,
    77: -409.083517, 98: -543.665361, 102: -569.363652, 103: -575.766131, 104: -582.086642,
}  # fmt: skip
# Evenly spaced larger sizes, from the `aegon` package's copy of that database.
_LENNARD_JONES |= {
    84: -452.657214, 89: -486.05391, 96: -529.879146, 101: -563.411308, 108: -609.03301,
    113: -641.794704, 120: -687.021982, 125: -721.303235, 132: -768.042203, 137: -804.631473,
    144: -854.904499, 149: -886.693405,
}  # fmt: skip

KNOWN_MINIMA: dict[str, dict[int, float]] = {
    "sutton-chen": {
        atoms: energy * SUTTON_CHEN_EPSILON for atoms, energy in enumerate(_SUTTON_CHEN, start=2)
    },
    "lennard-jones": _LENNARD_JONES,
}


def compute_stability(energies: Mapping[int, float], atom_energy: float = 0.0) -> pd.DataFrame:
    """Return one row per cluster size, with NaN where a required size is missing.

    A size is magic if its second difference is positive and exceeds those of both adjacent sizes.
    """
    sizes = np.array([size for size in sorted(energies) if size > 1], dtype=int)
    cohesive = np.full(sizes.max(initial=1) + 3, np.nan)  # by size
    cohesive[1], cohesive[sizes] = 0.0, [energies[size] - size * atom_energy for size in sizes]
    second = np.r_[np.nan, cohesive[2:] + cohesive[:-2] - 2 * cohesive[1:-1]]
    thresholds = np.fmax(0, np.fmax(second[sizes - 1], second[sizes + 1]))
    splits = [(cohesive[1:size] + cohesive[size - 1 : 0 : -1]).min() for size in sizes]
    return pd.DataFrame(
        {
            "atoms": sizes,
            "energy": [energies[size] for size in sizes],
            "binding_per_atom": -cohesive[sizes] / sizes,
            "to_lose_atom": cohesive[sizes - 1] - cohesive[sizes],
            "to_lose_dimer": cohesive[2] + cohesive[sizes - 2] - cohesive[sizes],
            "easiest_split": splits - cohesive[sizes],
            "second_difference": second[sizes],
            "magic": (sizes > 2) & (second[sizes] > thresholds),
        }
    )
