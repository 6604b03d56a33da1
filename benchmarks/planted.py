"""Spin glasses whose ground state is known, by tile planting.

The bonds of a periodic lattice are split among tiles that share only corners: squares in 2-D
(Perera et al., Physical Review E 101, 2020) and cubes in 3-D (Hamze et al., Physical Review E 97,
2018). Each tile is frustrated, but has the all-up state as a ground state, so the glass does too.
A random gauge transformation then hides that state.
"""

import itertools

import numpy as np

from foldgauge.landscapes.spinglass import from_bonds

# A corner index has one bit per axis. A tile lists its non-default couplings.
DEFAULT_COUPLING = {2: 2, 3: 1}
CUBES = {
    "F22": {(0, 1): -1, (2, 3): -1},
    "F42": {(0, 1): -1, (6, 7): -1},
    "F6": {(0, 1): -1, (2, 6): -1, (5, 7): -1},
}
SQUARES = {"C1": 1, "C2": 2, "C3": 3, "C4": 4}  # weak bonds, of which one is negative


def generate_planted_glass(shape, tiles, seed):
    """Return a glass and its ground-state energy, sampling from `tiles`. Sides must be even."""
    rng, dim = np.random.default_rng(seed), len(shape)
    corners = np.array(list(itertools.product((0, 1), repeat=dim)))
    edges = [
        (i, j) for i, j in itertools.combinations(range(2**dim), 2) if (i ^ j).bit_count() == 1
    ]
    pairs, couplings = [], []
    for origin in np.ndindex(*shape):
        if len({coordinate % 2 for coordinate in origin}) > 1:
            continue
        transformed = corners[:, rng.permutation(dim)] ^ rng.integers(2, size=dim)
        spins = np.ravel_multi_index((origin + transformed).T, shape, mode="wrap")
        overrides = _sample_tile_couplings(tiles[rng.integers(len(tiles))], edges, rng)
        pairs += [spins[list(edge)] for edge in edges]
        couplings += [overrides.get(edge, DEFAULT_COUPLING[dim]) for edge in edges]
    pairs, gauge = np.array(pairs), rng.choice([-1, 1], np.prod(shape))
    glass = from_bonds(len(gauge), pairs, couplings * gauge[pairs].prod(axis=1))
    return glass, -float(sum(couplings))


def _sample_tile_couplings(tile, edges, rng):
    if tile in CUBES:
        return CUBES[tile]
    negative, *weak = rng.permutation(len(edges))[: SQUARES[tile]]
    return {edges[negative]: -1} | {edges[index]: 1 for index in weak}
