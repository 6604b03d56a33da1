"""Extracts the protein from a model's atoms, and counts the other components."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from foldgauge.errors import FileFormatError, LimitExceededError
from foldgauge.structures.io import connectivity
from foldgauge.structures.io.atom_table import (
    MAX_COORDINATE,
    AtomTable,
    LazyModel,
    ModelAtoms,
    decode_names,
    mark_run_starts,
)
from foldgauge.structures.io.nomenclature import (
    HYDROGEN,
    OTHER_ATOM,
    TERMINAL_OXYGEN,
    ResidueCategory,
    get_atom_slots,
    identify_residue,
    infer_parent_type,
)
from foldgauge.structures.residues import CA, LETTERS, SLOTS, C
from foldgauge.structures.sources import LIMITS, Limits
from foldgauge.structures.structure import Origin, Structure

_MAX_CELL_ATOMS = 100  # atoms in a 4 Å cube
_DUPLICATE_DISTANCE = 2.5  # Å; closer Cα atoms are duplicate records of one atom
_CATEGORY_LABELS = {
    ResidueCategory.AMINO_ACID: "ligand",
    ResidueCategory.UNKNOWN: "unknown residue",
    ResidueCategory.NUCLEOTIDE: "nucleotide",
    ResidueCategory.WATER: "water",
    ResidueCategory.LIGAND: "ligand",
}


def extract_protein(
    model: LazyModel, limits: Limits = LIMITS, require_protein: bool = True
) -> tuple[Structure, np.ndarray]:
    """Return the protein of `model`, and the residue row of each of its atoms, or −1.

    Hydrogens, water, ligands and nucleic acids are dropped. A modified residue is read as its
    parent, and the first alternate location is used. Unless `require_protein`, a model of nucleic
    acids yields an empty structure.
    """
    table = model.read()
    if len(table) > limits.model_atoms:
        raise LimitExceededError(f"over the limit of {limits.model_atoms:,} atoms a model")
    residues, first_atoms = _group_residues(table)
    categories, types, standard, d_amino, unnamed, is_inferred = _identify_residues(
        table, residues, first_atoms
    )
    names, name_indices = _factorize_names(table.names)
    slots = np.array([get_atom_slots(name) for name in names])[name_indices, types[residues]]
    is_ion = np.bincount(residues)[residues] == 1
    slots[(slots == HYDROGEN) & is_ion] = OTHER_ATOM  # such as HG
    is_placeholder = connectivity.mark_placeholders(table, residues)
    slots[is_placeholder & (slots != HYDROGEN)] = OTHER_ATOM

    sources = _assign_slots(table, residues, slots, len(first_atoms))
    selected = np.flatnonzero(sources[:, CA] < len(table))
    sources = sources[selected]
    atoms = np.concatenate([table.positions, np.full((1, 3), np.nan)]).take(sources, axis=0)
    order, anchors = connectivity.select_polymer(
        atoms[:, : C + 1], table.hetero[sources[:, CA]] | is_inferred[selected]
    )
    anchor_atoms, sources, selected = sources[anchors, CA], sources[order], selected[order]
    if not len(selected) and require_protein:
        raise FileFormatError("no amino acids with a Cα atom")
    if not len(selected) and ResidueCategory.NUCLEOTIDE not in categories:
        raise FileFormatError("no amino acids with a Cα atom, and no nucleotides")
    ca_atoms = sources[:, CA].copy()
    residue_rows = np.full(len(first_atoms), -1)
    residue_rows[selected] = np.arange(len(selected))
    rows = residue_rows[residues]
    _reject_duplicate_residues(table, (slots == CA) & (rows >= 0), np.r_[ca_atoms, 0][rows])

    heavy = residues[slots != HYDROGEN]
    if table.alternate.any():
        heavy = np.unique((residues * len(names) + name_indices)[slots != HYDROGEN]) // len(names)
    listed = categories != ResidueCategory.WATER
    excluded = residue_rows < 0
    dropped = _count_dropped(table.take(first_atoms[excluded]), categories[excluded])
    dropped["hydrogen", ""] = int(((slots == HYDROGEN) & (rows >= 0)).sum())
    dropped["placeholder atom", ""] = int(is_placeholder.sum())
    structure = Structure(
        types[selected],
        atoms[order],
        connectivity.resolve_chain_names(table, anchor_atoms),
        table.numbers[ca_atoms],
        decode_names(table.insertions[ca_atoms]),
        b_factors=np.append(table.b_factors, np.nan).clip(-1e30, 1e30).astype(np.float32)[sources],
        plddt=None if table.plddt is None else table.plddt[ca_atoms],
        places=(np.cumsum(listed) - 1)[selected],
        terminal=np.isin(selected, residues[slots == TERMINAL_OXYGEN]),
        d_amino=d_amino[selected],
        origin=Origin(
            np.bincount(heavy, minlength=len(first_atoms))[listed],
            standard[listed],
            decode_names(table.chains[first_atoms[listed]]),
            table.header.experimental,
            table.header.annotated,
            int(unnamed[selected].sum()),
            +dropped,
            model_atoms=ModelAtoms(
                table, residues, first_atoms, categories, ca_atoms, is_placeholder
            ),
            global_scores=table.header.global_scores,
        ),
    )
    return _arrange_chains(structure, rows, table.sections[anchor_atoms])


def _assign_slots(
    table: AtomTable, residues: np.ndarray, slots: np.ndarray, residue_count: int
) -> np.ndarray:
    """Return the (residues, 14) first atom for each slot, or `len(table)` if there is none."""
    slotted = np.flatnonzero(slots >= 0)
    earliest = np.full(residue_count * SLOTS, len(table))
    np.minimum.at(earliest, residues[slotted] * SLOTS + slots[slotted], slotted)
    positions = table.positions.take(earliest[earliest < len(table)], axis=0)
    if not np.abs(positions).max(initial=0) < MAX_COORDINATE:
        raise FileFormatError("some coordinates are missing or out of range")
    _reject_coincident_atoms(positions)
    return earliest.reshape(-1, SLOTS)


def _arrange_chains(
    structure: Structure, rows: np.ndarray, sections: np.ndarray
) -> tuple[Structure, np.ndarray]:
    """Split the chains that share a name, and make each chain's rows contiguous."""
    if not len(structure):
        return structure, rows
    connectivity.reject_unmarked_models(structure, sections)
    structure = replace(structure, chains=connectivity.split_chains(structure, sections))
    starts = mark_run_starts(structure.chains)
    if starts.sum() == len(set(structure.chains[starts].tolist())):
        return structure, rows
    order = np.concatenate(list(structure.chain_rows.values()))
    return structure[order], np.r_[order.argsort(), -1][rows]


def _factorize_names(names: np.ndarray) -> tuple[list[bytes], np.ndarray]:
    """Return the unique names and inverse indices, sorting names as integers for speed."""
    distinct, inverse = np.unique(names.astype("S8").view(np.uint64), return_inverse=True)
    return distinct.view("S8").tolist(), inverse


def _group_residues(table: AtomTable) -> tuple[np.ndarray, np.ndarray]:
    """Return each atom's residue index, and each residue's first atom."""
    is_start = mark_run_starts(table.sections, table.chains, table.numbers, table.insertions)
    # Another residue name at an alternate location does not start a residue.
    is_start |= mark_run_starts(table.residue_names) & ~table.alternate
    first_atoms, runs = np.flatnonzero(is_start), np.cumsum(is_start) - 1
    columns = (table.sections, table.chains, table.numbers, table.insertions, table.residue_names)
    keys = list(zip(*(column[first_atoms].tolist() for column in columns), strict=True))
    if len(set(keys)) == len(keys):
        return runs, first_atoms
    # A residue's hydrogens, side chain or alternate location may occur later in the file. A
    # repeated label with its own Cα atom starts a new residue, as when the numbering restarts.
    ca_atoms = np.flatnonzero(table.names == b"CA")[::-1]
    ca_by_run = dict(zip(runs[ca_atoms].tolist(), ca_atoms.tolist(), strict=True))
    latest: dict[tuple, int] = {}
    first_runs = np.arange(len(keys))
    for run, key in enumerate(keys):
        earlier = latest.setdefault(key, run)
        if earlier == run or identify_residue(key[-1], table.header.parents.get(key[-1])).type < 0:
            continue
        if run in ca_by_run:
            ca_by_run.setdefault(earlier, ca_by_run[run])
        if run not in ca_by_run or _is_duplicate_atom(table, ca_by_run[earlier], ca_by_run[run]):
            first_runs[run] = earlier
        else:
            latest[key] = run
    distinct, residues = np.unique(first_runs, return_inverse=True)
    return residues[runs], first_atoms[distinct]


def _is_duplicate_atom(table: AtomTable, first: int, second: int) -> bool:
    cutoff = 2 * _DUPLICATE_DISTANCE if table.alternate[second] else _DUPLICATE_DISTANCE
    return bool(np.linalg.norm(table.positions[first] - table.positions[second]) < cutoff)


def _identify_residues(
    table: AtomTable, residues: np.ndarray, first_atoms: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return the fields of each `ResidueIdentity`, and the masks of UNK and of inferred types."""
    names, inverse = _factorize_names(table.residue_names[first_atoms])
    identities = np.array(
        [identify_residue(name, table.header.parents.get(name)) for name in names]
    )
    categories, types, standard, d_amino = identities[inverse].T
    unnamed = (categories == ResidueCategory.UNKNOWN) & (standard > 0)
    is_inferred = (categories == ResidueCategory.UNKNOWN) | (categories == ResidueCategory.LIGAND)
    if is_inferred.any():
        # Backbone generators write whole chains of UNK, where others write glycine.
        chains = table.chains[first_atoms]
        is_backbone = unnamed & ~np.isin(chains, chains[types >= 0])
        types[is_backbone] = LETTERS.index("G")
        is_inferred &= ~is_backbone
        _infer_types(table, residues, is_inferred, types)
    return categories, types, standard > 0, d_amino > 0, unnamed, is_inferred


def _infer_types(
    table: AtomTable, residues: np.ndarray, is_unknown: np.ndarray, types: np.ndarray
) -> None:
    """Set the `types` of the unknown residues that have a Cα atom, from their atom names."""
    has_ca = np.zeros(len(types), dtype=bool)
    is_calcium = np.isin(table.residue_names, (b"CA", b"CAL", b"CA2"))
    has_ca[residues[(table.names == b"CA") & ~is_calcium]] = True
    atoms = np.flatnonzero((is_unknown & has_ca)[residues])
    atom_names = defaultdict(set)
    for residue, name in zip(residues[atoms].tolist(), table.names[atoms].tolist(), strict=True):
        atom_names[residue].add(name)
    for residue, names in atom_names.items():
        # A cap, such as ACE or NMA, may have an atom named CA, and only one of these.
        if len(names) == 1 or len(names & {b"N", b"C", b"CB"}) > 1:
            types[residue] = infer_parent_type(frozenset(names))


def _count_dropped(residues: AtomTable, categories: np.ndarray) -> Counter[tuple[str, str]]:
    counts: Counter[tuple[str, str]] = Counter()
    columns = (categories, residues.residue_names, residues.hetero)
    occurrences = Counter(zip(*(column.tolist() for column in columns), strict=True))
    for (category, name, hetero), count in occurrences.items():
        if category in (ResidueCategory.WATER, ResidueCategory.NUCLEOTIDE):
            counts[_CATEGORY_LABELS[category], ""] += count
        elif category == ResidueCategory.AMINO_ACID and not hetero:
            counts["incomplete residue", ""] += count
        else:
            label = _CATEGORY_LABELS[category if hetero else ResidueCategory.UNKNOWN]
            counts[label, name.decode("ascii", "replace")] += count
    return counts


def _reject_duplicate_residues(table: AtomTable, is_ca: np.ndarray, used: np.ndarray) -> None:
    """Reject a residue with a second, distant Cα atom. `used` holds each atom's residue's Cα."""
    others = np.flatnonzero(is_ca & ~table.alternate)
    distances = np.linalg.norm(table.positions[others] - table.positions[used[others]], axis=1)
    if len(repeated := others[distances > _DUPLICATE_DISTANCE]):
        raise connectivity.create_duplicate_error(table.numbers[repeated[0]])


def _reject_coincident_atoms(positions: np.ndarray) -> None:
    """Reject coincident atoms, which make pair searches quadratic. A 4 Å cube has about 4 atoms."""
    x, y, z = np.floor(positions / 4).astype(np.int64).T
    cubes = np.sort(x + (y << 20) + (z << 40))
    if (cubes[_MAX_CELL_ATOMS:] == cubes[:-_MAX_CELL_ATOMS]).any():
        max_count = np.unique(cubes, return_counts=True)[1].max()
        raise FileFormatError(f"{max_count} atoms lie on top of each other, within a few ångströms")
