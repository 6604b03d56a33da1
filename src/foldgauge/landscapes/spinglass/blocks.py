"""Renormalisation: spins with the same relative sign in several states form one block spin."""

from typing import NamedTuple

import numpy as np

from foldgauge.landscapes.kernels import inline_kernel, kernel
from foldgauge.landscapes.spinglass.glass import Glass


class SpinBlocks(NamedTuple):
    """A partition of the spins, in compressed sparse row form."""

    block_indices: np.ndarray
    members: np.ndarray  # Spin indices, grouped by block.
    starts: np.ndarray  # Offset of each block in `members`.


def contract_blocks(glass: Glass, parents: np.ndarray) -> tuple[Glass, np.ndarray]:
    """Return the glass of block spins, and each spin's block index.

    A block is a connected set of spins on which every row of `parents` equals the first row or its
    negation. The state with all block spins +1 corresponds to the first row.
    """
    signatures = (1 << np.arange(len(parents))) @ (parents != parents[0])
    blocks = SpinBlocks(
        np.full(glass.size, -1), np.empty(glass.size, int), np.zeros(glass.size + 1, int)
    )
    count = _find_blocks(glass, signatures, blocks)
    coarse = Glass(
        np.zeros(count + 1, np.uint32), np.empty_like(glass.neighbors), np.zeros(2 * glass.bonds)
    )
    _couple_blocks(glass, parents[0], blocks, coarse, np.full(count, -1))
    bond_count = coarse.starts[-1]
    coarse = Glass(coarse.starts, coarse.neighbors[:bond_count], coarse.couplings[:bond_count])
    return coarse, blocks.block_indices


@kernel
def _find_blocks(glass: Glass, signatures: np.ndarray, blocks: SpinBlocks) -> int:
    count = 0
    for spin in range(len(signatures)):
        if blocks.block_indices[spin] < 0:
            blocks.starts[count + 1] = _collect_block(glass, signatures, blocks, spin, count)
            count += 1
    return count


@inline_kernel
def _collect_block(
    glass: Glass, signatures: np.ndarray, blocks: SpinBlocks, origin: int, block: int
) -> int:
    """Collect a block by breadth-first search, and return its end offset in `members`."""
    visited = blocks.starts[block]
    blocks.members[visited], blocks.block_indices[origin] = origin, block
    end = visited + 1
    while visited < end:
        spin = blocks.members[visited]
        visited += 1
        for bond in range(glass.starts[spin], glass.starts[spin + 1]):
            neighbor = glass.neighbors[bond]
            if blocks.block_indices[neighbor] < 0 and signatures[neighbor] == signatures[origin]:
                blocks.members[end], blocks.block_indices[neighbor] = neighbor, block
                end += 1
    return end


@kernel
def _couple_blocks(
    glass: Glass,
    spins: np.ndarray,
    blocks: SpinBlocks,
    coarse: Glass,
    last_bond_indices: np.ndarray,
) -> None:
    bond_count = 0
    for block in range(len(last_bond_indices)):
        for member in range(blocks.starts[block], blocks.starts[block + 1]):
            spin = blocks.members[member]
            for bond in range(glass.starts[spin], glass.starts[spin + 1]):
                neighbor = glass.neighbors[bond]
                neighbor_block = blocks.block_indices[neighbor]
                if neighbor_block == block:
                    continue
                if last_bond_indices[neighbor_block] < coarse.starts[block]:
                    last_bond_indices[neighbor_block] = bond_count
                    coarse.neighbors[bond_count] = neighbor_block
                    bond_count += 1
                alignment = spins[spin] * spins[neighbor]
                coarse_bond = last_bond_indices[neighbor_block]
                coarse.couplings[coarse_bond] += glass.couplings[bond] * alignment
        coarse.starts[block + 1] = bond_count
