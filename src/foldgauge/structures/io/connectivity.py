"""Derives the protein's chains from names, TER records, terminal oxygens and bond lengths."""

from collections.abc import Sequence

import numpy as np

from foldgauge.errors import FileFormatError
from foldgauge.structures.io.atom_table import AtomTable, decode_names, mark_run_starts
from foldgauge.structures.residues import CA, C, N
from foldgauge.structures.structure import MAX_CA_DISTANCE, Structure, reserve_chain_name

MAX_BOND_LENGTH = 2.0
"""In Å. Peptide and phosphodiester bonds are 1.3 and 1.6 Å long."""

_MIN_BREAK_LENGTH = 2.5  # Å from C to N; a strained peptide bond is shorter
_CA_SPACING = 3.8  # Å
_MIN_NUMBER_OFFSET = 100  # A larger jump in the numbering is an offset, not a missing loop.
# Å. Renumbering hides a missing loop. In experimental complexes, about 90% of the gaps within a
# chain are shorter than this, and 2% of the distances from one chain's end to the next's start.
_MAX_LOOP_SPAN = 15.0
_MIN_SENTINEL = 999.0  # Å; CHARMM and X-PLOR write 9999 for each unknown coordinate
_MAX_DISPLACED_PAIRS = 10**7  # bounds the search for residues listed outside their chain
# Å between Cα atoms of different molecules, which are over 4 Å apart in real packing.
_OVERLAP_DISTANCE, _CONTACT_DISTANCE = 3.0, 10.0
_MAX_OVERLAP_FRACTION = 0.05  # Crystal symmetry may superpose a few residues.


def mark_placeholders(table: AtomTable, residues: np.ndarray) -> np.ndarray:
    """Mark the atoms whose coordinates are 0, 0, 0 or a sentinel, and stand for missing ones."""
    x, y, z = table.positions.T
    mask = (x == y) & (y == z)
    if not mask.any():
        return mask
    mask &= (x == 0) | (np.abs(x) >= _MIN_SENTINEL)
    if mask.all():  # The check for coincident atoms reports this.
        return ~mask
    # A structure builder puts one real atom at the origin. It is bonded within its residue.
    at_origin = np.flatnonzero(mask & (x == 0))
    radii = np.abs(table.positions).clip(max=_MIN_SENTINEL)
    radii = np.linalg.norm(radii, axis=1)
    bonded_residues = residues[(radii > 0.9) & (radii < MAX_BOND_LENGTH)]
    for atom in at_origin[np.isin(residues[at_origin], bonded_residues)][:1]:
        is_only = (residues[at_origin] == residues[atom]).sum() == 1
        mask[atom] = not (is_only or table.names[atom] in (b"N", b"CA"))
    if len(at_origin) == 1 and (residues == residues[atom := at_origin[0]]).sum() == 1:
        neighbors = radii[max(atom - 1, 0) : atom + 2]  # an ion, or an atom of a Cα trace
        is_linked = ((neighbors > 0) & (neighbors < MAX_CA_DISTANCE)).any()
        mask[atom] = table.names[atom] == b"CA" and not (is_linked or table.hetero[atom])
    return mask


def select_polymer(backbone: np.ndarray, needs_bond: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the polymer's residues in chain order, and the anchor of each.

    `backbone` is (n, 3, 3): N, Cα and C. A residue that `needs_bond` belongs to the polymer only
    if it is bonded to another. If it is listed away from that one, it takes the chain of that
    anchor; any other residue is its own anchor.
    """
    anchors = np.arange(len(backbone))
    if not needs_bond.any():
        return anchors, anchors
    is_linked = _mark_close(backbone[:, CA]) | (_measure_peptides(backbone) < MAX_BOND_LENGTH)
    has_previous, has_next = np.r_[False, is_linked], np.r_[is_linked, False]
    is_polymer = ~needs_bond | has_previous | has_next
    keys = anchors.astype(float)
    # Some programs write all HETATM records, including modified residues, after the chains.
    fragments = np.split(anchors.copy(), np.flatnonzero(~is_linked) + 1)
    displaced = [rows for rows in fragments if needs_bond[rows].all()]
    for rows in displaced if len(displaced) * len(fragments) < _MAX_DISPLACED_PAIRS else []:
        for end, slot, partner_slot, is_free, offset in (
            (rows[0], N, C, ~has_next, 0.25),
            (rows[-1], C, N, ~has_previous, -0.25),
        ):
            partners = np.flatnonzero(is_free & ~needs_bond)
            lengths = np.linalg.norm(backbone[partners, partner_slot] - backbone[end, slot], axis=1)
            if len(bonded := partners[lengths < MAX_BOND_LENGTH]):
                is_polymer[rows], anchors[rows], keys[rows] = True, bonded[0], bonded[0] + offset
                break
    order = np.argsort(keys, kind="stable")
    order = order[is_polymer[order]]
    return order, anchors[order]


def resolve_chain_names(table: AtomTable, ca_atoms: np.ndarray) -> np.ndarray:
    """Return the chain names, or the CHARMM segment names where a chain has several segments."""
    chains = table.chains[ca_atoms]
    if table.segments is None:
        return decode_names(chains)
    segments = np.char.strip(table.segments[ca_atoms])
    within = (mark_run_starts(segments) & ~mark_run_starts(chains))[1:]
    # Some servers use these columns for other values, which change within a chain.
    bonded_count = (_mark_close(table.positions[ca_atoms]) & within).sum()
    if not within.any() or bonded_count > within.sum() / 2:
        return decode_names(chains)
    divided = np.isin(chains, chains[1:][within]) & (segments != b"")
    return decode_names(np.where(divided, segments, chains))


def split_chains(structure: Structure, sections: np.ndarray) -> np.ndarray:
    """Return the chain names, with a new one after each chain end within a name: `A`, `A-2`."""
    assert structure.terminal is not None
    names, terminal = structure.chains, structure.terminal
    same_name = names[1:] == names[:-1]
    is_marked = terminal[:-1] | (sections[1:] != sections[:-1])
    used_names = set(names[mark_run_starts(names)].tolist())
    if not (is_marked & same_name).any() and (~same_name).sum() < len(used_names):
        return names
    chains = names.astype(object)
    by_name = np.argsort(names, kind="stable")
    for rows in np.split(by_name, np.flatnonzero(mark_run_starts(names[by_name]))[1:]):
        starts = np.flatnonzero(_mark_chain_ends(structure[rows], sections[rows])) + 1
        name = str(names[rows[0]]) or "_"
        for copy, segment in enumerate(np.split(rows, starts)[1:], start=2):
            chains[segment] = reserve_chain_name(name, used_names, copy - 1)
    return chains.astype(str)


def _mark_chain_ends(chain: Structure, sections: np.ndarray) -> np.ndarray:
    """Return the (n − 1,) mask of residues that end a molecule."""
    assert chain.terminal is not None
    lengths = _measure_peptides(chain.atoms)
    is_broken = np.where(np.isnan(lengths), ~chain.linked, lengths > _MIN_BREAK_LENGTH)
    # PyMOL and others also write TER at a missing loop, which must be able to span the distance.
    steps = np.diff(chain.numbers)
    distances = np.linalg.norm(np.diff(chain.ca, axis=0), axis=1)
    is_offset = steps > _MIN_NUMBER_OFFSET
    is_loop = (steps > 1) & ~is_offset & (distances < _CA_SPACING * steps)
    is_loop |= (steps == 1) & (distances < (_MAX_LOOP_SPAN if chain.chains[0] else 2 * _CA_SPACING))
    if is_offset.any() and (steps < 0).any() and len(set(chain.numbers.tolist())) == len(chain):
        is_loop |= is_offset | (steps < 0)  # an inserted fusion partner, numbered from 1001
    return is_broken & (chain.terminal[:-1] | ((sections[1:] != sections[:-1]) & ~is_loop))


def _measure_peptides(backbone: np.ndarray) -> np.ndarray:
    return np.linalg.norm(backbone[1:, N] - backbone[:-1, C], axis=1)


def _mark_close(ca: np.ndarray) -> np.ndarray:
    return np.linalg.norm(np.diff(ca, axis=0), axis=1) < MAX_CA_DISTANCE


def reject_unmarked_models(structure: Structure, sections: np.ndarray) -> None:
    """Reject a chain that repeats without TER, unless the copies are packed as an assembly."""
    same_chain = ~mark_run_starts(structure.chains, sections)[1:]
    if not ((np.diff(structure.numbers) < 0) & same_chain).any():
        return
    copies: dict[tuple, list[np.ndarray]] = {}
    for rows in structure.chain_rows.values():
        key = (structure.chains[rows[0]], sections[rows[0]], structure.types[rows].tobytes())
        copies.setdefault(key, []).append(rows)
    repeated = [chains for chains in copies.values() if len(chains) > 1]
    if repeated and not are_packed([structure.ca[rows] for rows in structure.chain_rows.values()]):
        raise create_duplicate_error(structure.numbers[repeated[0][1][0]])


def create_duplicate_error(number: int) -> FileFormatError:
    """Create the error for a residue `number` that occurs twice in one chain."""
    return FileFormatError(
        f"residue {number} appears twice in one chain: "
        "separate chains with TER, and models with MODEL"
    )


def are_overlapping(first: np.ndarray, second: np.ndarray) -> bool:
    """Return whether two sets of Cα atoms occupy the same volume, as alternative models do."""
    from scipy.spatial import KDTree  # slow to import

    distances, _ = KDTree(first).query(second, distance_upper_bound=_OVERLAP_DISTANCE)
    return np.isfinite(distances).sum() > _MAX_OVERLAP_FRACTION * min(len(first), len(second))


def are_packed(parts: Sequence[np.ndarray]) -> bool:
    """Return whether sets of Cα atoms form a connected contact graph without overlapping."""
    from scipy.sparse import coo_array, csgraph  # slow to import
    from scipy.spatial import KDTree

    labels = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    tree = KDTree(np.concatenate(parts))
    close = tree.query_pairs(_OVERLAP_DISTANCE, output_type="ndarray")
    overlapping = np.unique(close[labels[close[:, 0]] != labels[close[:, 1]]])
    if len(overlapping) > _MAX_OVERLAP_FRACTION * len(labels):
        return False
    first, second = labels[tree.query_pairs(_CONTACT_DISTANCE, output_type="ndarray")].T
    contacts = coo_array((np.ones(len(first)), (first, second)), shape=(len(parts),) * 2)
    return csgraph.connected_components(contacts, directed=False)[0] == 1
