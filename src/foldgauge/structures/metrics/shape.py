"""Cα shape descriptors shared by `describe` and the folding objective.

Kernels set `fastmath=False` explicitly, because Numba otherwise inherits the caller's flag.
"""

import numpy as np

from foldgauge.jit import compile_kernel
from foldgauge.structures.residues import LETTERS

NONPOLAR_RESIDUE = np.array([letter in "ACFILMPVW" for letter in LETTERS])

# Maximum accessible area of each amino acid in Å² (Tien et al. 2013, theoretical values).
STANDARD_AREA = np.array(
    [129, 274, 195, 193, 167, 225, 223, 104, 224, 197,
     201, 236, 224, 240, 159, 155, 172, 285, 263, 174], dtype=float
)  # fmt: skip

# Chou & Fasman 1978, in the order of LETTERS. 1 is average.
HELIX_PROPENSITY = np.array(
    [1.42, 0.98, 0.67, 1.01, 0.70, 1.11, 1.51, 0.57, 1.00, 1.08,
     1.21, 1.16, 1.45, 1.13, 0.57, 0.77, 0.83, 1.08, 0.69, 1.06]
)  # fmt: skip
STRAND_PROPENSITY = np.array(
    [0.83, 0.93, 0.89, 0.54, 1.19, 1.10, 0.37, 0.75, 0.87, 1.60,
     1.30, 0.74, 1.05, 1.38, 0.55, 0.75, 1.19, 1.37, 1.47, 1.70]
)  # fmt: skip

# Å between Cα atoms i and i + 2, and i and i + 3 (Labesse et al. 1997, P-SEA).
_HELIX_SPANS, _STRAND_SPANS = (5.5, 5.3), (6.7, 9.9)
_HELIX_TOLERANCE, _STRAND_TOLERANCE = 1.0, 1.5
_HELIX_TWIST = 40.0  # Å³, the volume that three steps of a right-handed helix span


def predict_secondary_structure(types: np.ndarray) -> np.ndarray:
    """Return (n − 3, 2) Chou–Fasman helix and strand probabilities of each 4-residue window."""
    helix, strand = (
        np.convolve(np.pad(scale[types], 1, constant_values=0.7), np.ones(6) / 6, "valid")
        for scale in (HELIX_PROPENSITY, STRAND_PROPENSITY)
    )
    odds = np.exp(12 * (np.column_stack([helix, strand])[: max(len(types) - 3, 0)] - 1))
    return odds / (1 + odds.sum(axis=1, keepdims=True))


@compile_kernel(fastmath=False)
def compute_secondary_structure_penalty(ca: np.ndarray, preferred: np.ndarray) -> float:
    """Sum, over windows, each `preferred` probability times 1 − the score of that structure."""
    penalty = 0.0
    for i in range(len(preferred)):
        helix, strand = score_secondary_structure(ca, i)
        penalty += preferred[i, 0] * (1 - helix) + preferred[i, 1] * (1 - strand)
    return penalty


@compile_kernel(fastmath=False)
def score_secondary_structure(ca: np.ndarray, i: int) -> tuple[float, float]:
    """Score Cα atoms i to i + 3 as a right-handed helix and as a strand, each in [0, 1]."""
    near, far = compute_distance(ca, i, i + 2), compute_distance(ca, i, i + 3)
    helix = ((near - _HELIX_SPANS[0]) ** 2 + (far - _HELIX_SPANS[1]) ** 2) / _HELIX_TOLERANCE**2
    strand = ((near - _STRAND_SPANS[0]) ** 2 + (far - _STRAND_SPANS[1]) ** 2) / _STRAND_TOLERANCE**2
    handedness = min(max(_compute_triple_product(ca, i) / _HELIX_TWIST * 2, 0.0), 1.0)
    return handedness / (1 + helix**2), 1 / (1 + strand**2)


@compile_kernel(fastmath=False)
def _compute_triple_product(ca: np.ndarray, i: int) -> float:
    """Return the scalar triple product of three consecutive Cα–Cα vectors."""
    total = 0.0
    for a in range(3):
        b, c = (a + 1) % 3, (a + 2) % 3
        total += (ca[i + 1, a] - ca[i, a]) * (
            (ca[i + 2, b] - ca[i + 1, b]) * (ca[i + 3, c] - ca[i + 2, c])
            - (ca[i + 2, c] - ca[i + 1, c]) * (ca[i + 3, b] - ca[i + 2, b])
        )
    return total


@compile_kernel(fastmath=False)
def compute_distance(points: np.ndarray, i: int, j: int) -> float:
    """Return the distance between points `i` and `j`."""
    x = points[i, 0] - points[j, 0]
    y = points[i, 1] - points[j, 1]
    z = points[i, 2] - points[j, 2]
    return np.sqrt(x * x + y * y + z * z)


@compile_kernel(fastmath=False)
def compute_rms_radius(ca: np.ndarray, members: np.ndarray) -> float:
    """Return the RMS distance in Å of the masked `members` from the centroid of all residues."""
    total = count = 0.0
    for a in range(3):
        center = 0.0
        for i in range(len(ca)):
            center += ca[i, a] / len(ca)
        for i in range(len(ca)):
            total += members[i] * (ca[i, a] - center) ** 2
            count += members[i] / 3
    return np.sqrt(total / max(count, 1.0))


@compile_kernel(fastmath=False)
def compute_rms_pair_distance(ca: np.ndarray) -> float:
    """Return the RMS distance in Å over all pairs of Cα atoms, in linear time."""
    count = len(ca)
    radius = compute_rms_radius(ca, np.ones(count, dtype=np.bool_))
    return radius * np.sqrt(2 * count / max(count - 1, 1))
