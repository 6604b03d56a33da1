"""Move proposals that keep a chain connected and self-avoiding.

Each writes sites to `chain.trial` and returns their residue range (start, stop), or BLOCKED.
`resolve_move` then accepts or reverts the move.

Pull moves: Lesh, Mitzenmacher & Whitesides 2003. Bond rebridging: Deutsch 1997.
"""

from foldgauge.landscapes.kernels import inline_kernel, sample_integer
from foldgauge.landscapes.lattice.chain import (
    VACANT,
    LatticeChain,
    are_adjacent,
    get_direction,
    get_neighbor,
    get_residue,
)

BLOCKED = (0, 0)


@inline_kernel
def _make_range(first: int, second: int) -> tuple[int, int]:
    return min(first, second), max(first, second) + 1


@inline_kernel
def propose_pull(chain: LatticeChain) -> tuple[int, int]:
    """Move a residue to a vacant diagonal site, and pull one side of the chain after it."""
    sites, length = chain.sites, len(chain.sites)
    choice = sample_integer(chain.rng_state, 2 * length)
    residue, orientation = choice >> 1, 2 * (choice & 1) - 1
    anchor, follower = residue - orientation, residue + orientation
    direction = sample_integer(chain.rng_state, chain.directions)
    corner = get_neighbor(sites[residue], direction)
    if 0 <= anchor < length:
        destination = get_neighbor(sites[anchor], direction)
    else:
        destination = get_neighbor(corner, sample_integer(chain.rng_state, chain.directions))
    if get_residue(chain, destination) != VACANT:
        return BLOCKED
    chain.trial[residue] = destination
    if not 0 <= follower < length or corner == sites[follower]:
        return residue, residue + 1
    if get_residue(chain, corner) != VACANT:
        return BLOCKED
    chain.trial[follower] = corner
    last = follower
    while 0 <= last + orientation < length and not are_adjacent(
        chain.trial[last], sites[last + orientation]
    ):
        last += orientation
        chain.trial[last] = sites[last - 2 * orientation]
    return _make_range(residue, last)


@inline_kernel
def propose_rotation(chain: LatticeChain, hinge: int, end: int) -> tuple[int, int]:
    """Apply a random rotation to the residues after `hinge`, up to the terminus `end`."""
    rotation = 1 + sample_integer(chain.rng_state, len(chain.rotations) - 1)
    orientation = 1 if end > hinge else -1
    start, stop = _make_range(hinge + orientation, end)
    site = chain.sites[hinge]
    for residue in range(hinge + orientation, end + orientation, orientation):
        bond = get_direction(chain.sites[residue - orientation], chain.sites[residue])
        site = get_neighbor(site, chain.rotations[rotation, bond])
        occupant = get_residue(chain, site)
        if occupant != VACANT and not start <= occupant < stop:
            return BLOCKED
        chain.trial[residue] = site
    return start, stop


@inline_kernel
def propose_pivot(chain: LatticeChain) -> tuple[int, int]:
    """Rotate the shorter side of the chain about a random residue."""
    last = len(chain.sites) - 1
    hinge = 1 + sample_integer(chain.rng_state, last - 1)
    return propose_rotation(chain, hinge, 0 if 2 * hinge < last else last)


@inline_kernel
def propose_rebridge(chain: LatticeChain) -> tuple[int, int]:
    """Reorder the chain over the same sites, which is possible even in a dense core."""
    last = len(chain.sites) - 1
    residue = sample_integer(chain.rng_state, last + 1)
    direction = sample_integer(chain.rng_state, chain.directions)
    partner = get_residue(chain, get_neighbor(chain.sites[residue], direction))
    if partner == VACANT or abs(partner - residue) == 1:
        return BLOCKED
    if residue == 0:
        return _reverse_segment(chain, residue, partner)
    if residue == last:
        return _reverse_segment(chain, partner + 1, last + 1)
    next_partner = get_residue(chain, get_neighbor(chain.sites[residue + 1], direction))
    if next_partner == partner + 1:
        return _reverse_segment(chain, min(residue, partner) + 1, max(residue, partner) + 1)
    if next_partner == partner - 1 and next_partner != VACANT:
        # Swapping two antiparallel bonds cuts a closed loop out of the chain.
        return _move_loop(chain, min(residue + 1, partner), max(residue + 1, partner))
    return BLOCKED


@inline_kernel
def _reverse_segment(chain: LatticeChain, start: int, stop: int) -> tuple[int, int]:
    for residue in range(start, stop):
        chain.trial[residue] = chain.sites[start + stop - 1 - residue]
    return start, stop


@inline_kernel
def _move_loop(chain: LatticeChain, start: int, stop: int) -> tuple[int, int]:
    """Open the loop at a random bond, and splice it into an adjacent parallel bond."""
    size = stop - start
    entry = sample_integer(chain.rng_state, size)
    orientation = 2 * sample_integer(chain.rng_state, 2) - 1
    first, final = chain.sites[start + entry], chain.sites[start + (entry - orientation) % size]
    for direction in range(chain.directions):
        host = get_residue(chain, get_neighbor(first, direction))
        if host == VACANT or start - 1 <= host < stop:
            continue
        if get_residue(chain, get_neighbor(final, direction)) != host + 1:
            continue
        for residue in range(host + 1, start):
            chain.trial[residue + size] = chain.sites[residue]
        for residue in range(stop, host + 1):
            chain.trial[residue - size] = chain.sites[residue]
        insertion_index = host + 1 if host < start else host + 1 - size
        for offset in range(size):
            source = start + (entry + orientation * offset) % size
            chain.trial[insertion_index + offset] = chain.sites[source]
        return min(start, host + 1), max(stop, host + 1)
    return BLOCKED
