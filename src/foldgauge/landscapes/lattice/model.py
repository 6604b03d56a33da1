"""The HP model (Lau & Dill 1989): −1 for each pair of non-bonded, adjacent H residues."""

import itertools
import math

import numpy as np


def find_contacts(sequence: str, coordinates: np.ndarray) -> list[tuple[int, int]]:
    """Return the zero-based index pairs of non-bonded, adjacent H residues."""
    points = coordinates.tolist()
    residue_by_point = {tuple(points[i]): i for i, letter in enumerate(sequence) if letter == "H"}
    pairs = []
    for point, residue in residue_by_point.items():
        for axis, value in enumerate(point):
            other = residue_by_point.get((*point[:axis], value + 1, *point[axis + 1 :]))
            if other is not None and abs(other - residue) > 1:
                pairs.append((min(residue, other), max(residue, other)))
    return sorted(pairs)


def compute_energy(sequence: str, coordinates: np.ndarray) -> int:
    """Return minus the number of contacts."""
    return -len(find_contacts(sequence, coordinates))


def count_bonded_pairs(sequence: str) -> int:
    """Count the bonds between two H residues."""
    return sum(pair == ("H", "H") for pair in itertools.pairwise(sequence))


def compute_lower_bound(sequence: str, dim: int) -> int:
    """Return a lower bound on the energy. It is not tight for most sequences."""
    # A contact needs a free side of an even and of an odd residue, at least three apart.
    free_sides = [0, 0]
    for residue, letter in enumerate(sequence):
        if letter == "H":
            bonds = (residue > 0) + (residue < len(sequence) - 1)
            partners = sequence[residue + 3 :: 2] + sequence[: max(residue - 2, 0)][::-2]
            free_sides[residue % 2] += min(2 * dim - bonds, partners.count("H"))
    # n sites have a surface of at least 2d·n^(1 − 1/d) (Loomis & Whitney 1949).
    count = sequence.count("H")
    max_adjacent_pairs = math.floor(dim * (count - count ** (1 - 1 / dim)) + 1e-9)
    return -min(*free_sides, max_adjacent_pairs - count_bonded_pairs(sequence))
