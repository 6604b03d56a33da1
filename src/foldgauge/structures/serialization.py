"""Serializes a model's atoms as PDB or mmCIF, through gemmi."""

import gzip
import string
from collections.abc import Collection, Iterator, Mapping
from itertools import count, groupby, product

import gemmi
import numpy as np

from foldgauge.structures.io import mmcif, pdb
from foldgauge.structures.io.atom_table import REMARK_PREFIX
from foldgauge.structures.io.nomenclature import identify_residue
from foldgauge.structures.residues import LETTERS, NAMES
from foldgauge.structures.system import MolecularSystem, MoleculeType

_MAX_B_FACTOR = 999.99  # the maximum of the PDB format's column
_CHAIN_ALPHABET = string.ascii_uppercase + string.ascii_lowercase + string.digits
MAX_PDB_CHAIN_LENGTH, _MAX_PDB_RESIDUE_LENGTH = 2, 3  # characters
_POLYMER_TYPES = {
    MoleculeType.PROTEIN: (gemmi.PolymerType.PeptideL, "peptide linking"),
    MoleculeType.DNA: (gemmi.PolymerType.Dna, "DNA linking"),
    MoleculeType.RNA: (gemmi.PolymerType.Rna, "RNA linking"),
}


def serialize_system(
    system: MolecularSystem, file_name: str, selected: np.ndarray | None = None, remark: bytes = b""
) -> bytes:
    """Serialize as mmCIF or PDB, optionally gzipped, according to the extension of `file_name`.

    `selected` is an (m,) mask of the residues to write; the others still count in the sequence of
    an mmCIF entity. Chains are renamed as `find_chain_aliases` returns.
    """
    selected = np.ones(len(system.chains), dtype=bool) if selected is None else selected
    order = sort_residues(system)
    aliases = find_chain_aliases(system.chains[selected].tolist(), file_name)
    converted = convert_to_gemmi(system, order[selected[order]], aliases)
    _declare_modified_residues(converted, system.atoms.header.parents)
    if not remark and system.atoms.header.annotated:
        remark = REMARK_PREFIX + b" PREDICTED"
    if is_mmcif_name(file_name):
        _assign_entities(converted, system, order, selected)
        content = mmcif.set_remark(_format_mmcif(converted).encode(), remark)
    else:
        content = pdb.set_remark(format_pdb(converted).encode(), remark)
    return gzip.compress(content, mtime=0) if file_name.lower().endswith(".gz") else content


def sort_residues(system: MolecularSystem) -> np.ndarray:
    """Return the residue indices by chain: the polymer in sequence order, ligands, then water."""
    chain_indices = {name: index for index, name in enumerate(dict.fromkeys(system.chains))}
    chains = np.array([chain_indices[name] for name in system.chains])
    is_polymer, rows = system.mark_residues(*_POLYMER_TYPES), system.protein_rows
    # A residue without a row, such as a cap, follows its predecessor in the file.
    predecessors = np.maximum.accumulate(np.where(rows >= 0, np.arange(len(rows)), 0))
    follows = system.mark_residues(MoleculeType.PROTEIN) & (chains[predecessors] == chains)
    positions = np.where(follows, rows[predecessors], -1)
    return np.lexsort((positions, system.mark_residues(MoleculeType.WATER), ~is_polymer, chains))


def is_mmcif_name(file_name: str) -> bool:
    """Return whether `file_name` has an mmCIF extension, optionally followed by `.gz`."""
    return file_name.lower().removesuffix(".gz").endswith((".cif", ".mmcif", ".pdbx"))


def generate_chain_names(reserved: Collection[str] = ()) -> Iterator[str]:
    """Yield A to Z, a to z, 0 to 9, AA, AB, …, except the `reserved` names."""
    for length in count(1):
        names = map("".join, product(_CHAIN_ALPHABET, repeat=length))
        yield from (name for name in names if name not in reserved)


def find_chain_aliases(chains: Collection[str], file_name: str) -> dict[str, str]:
    """Return an unused name for the unnamed chain, and for each name too long for a PDB file."""
    max_length = np.inf if is_mmcif_name(file_name) else MAX_PDB_CHAIN_LENGTH
    invalid = [name for name in dict.fromkeys(chains) if name == "_" or len(name) > max_length]
    return dict(zip(invalid, generate_chain_names(set(chains)), strict=False))


def convert_to_gemmi(
    system: MolecularSystem, residues: np.ndarray, aliases: Mapping[str, str]
) -> gemmi.Structure:
    """Convert the residues at the indices `residues`, in that order, and rename chains."""
    table, model = system.atoms, gemmi.Model(1)
    # Where alternate locations hold different amino acids, only the first one is written.
    first_names = table.residue_names[system.first_atoms[system.residue_indices]]
    atom_order = np.argsort(system.residue_indices, kind="stable")
    atom_order = atom_order[(table.residue_names == first_names)[atom_order]]
    bounds = np.r_[0, np.cumsum(np.bincount(system.residue_indices[atom_order]))].tolist()
    columns = (
        table.names,
        table.altlocs,
        system.elements,
        table.positions,
        np.nan_to_num(table.occupancies, nan=1),
        np.nan_to_num(table.b_factors).clip(max=_MAX_B_FACTOR),
    )
    records = list(zip(*(column[atom_order].tolist() for column in columns), strict=True))
    for name, indices in groupby(residues.tolist(), system.chains.tolist().__getitem__):
        chain = model.add_chain(gemmi.Chain(aliases.get(name, name)))
        for index in indices:
            residue = _create_residue(system, index)
            for record in records[bounds[index] : bounds[index + 1]]:
                residue.add_atom(_create_atom(*record))
            chain.add_residue(residue)
    converted = gemmi.Structure()
    converted.name = "model"
    converted.add_model(model)
    return converted


def format_pdb(converted: gemmi.Structure) -> str:
    """Format as PDB text. Residue names of over three characters are shortened in place."""
    for chain in converted[0]:
        for residue in chain:
            if len(residue.name) > _MAX_PDB_RESIDUE_LENGTH:
                parent = identify_residue(residue.name.encode()).type  # such as Amber's NALA
                residue.name = NAMES[parent] if parent >= 0 else residue.name
    converted.shorten_ccd_codes()
    options = gemmi.PdbWriteOptions(end_record=True, cryst1_record=False, seqres_records=False)
    return converted.make_pdb_string(options)


def _decode_name(name: bytes) -> str:
    return name.decode("ascii", "replace").replace("\N{REPLACEMENT CHARACTER}", "X")


def _create_residue(system: MolecularSystem, index: int) -> gemmi.Residue:
    table, atom, residue = system.atoms, system.first_atoms[index], gemmi.Residue()
    residue.name = _decode_name(table.residue_names[atom])
    insertion = _decode_name(table.insertions[atom][:1]) or " "
    residue.seqid = gemmi.SeqId(int(table.numbers[atom]), insertion)
    is_polymer = system.molecule_types[index] in _POLYMER_TYPES
    residue.het_flag = "A" if is_polymer and not table.hetero[atom] else "H"
    residue.entity_type = gemmi.EntityType.Polymer if is_polymer else gemmi.EntityType.NonPolymer
    if system.molecule_types[index] == MoleculeType.WATER:
        residue.entity_type = gemmi.EntityType.Water
    return residue


def _create_atom(
    name: bytes, altloc: bytes, element: str, position: list[float], occupancy: float, b_iso: float
) -> gemmi.Atom:
    atom = gemmi.Atom()
    atom.name, atom.altloc = _decode_name(name), _decode_name(altloc[:1]) or "\0"
    atom.element, atom.pos = gemmi.Element(element), gemmi.Position(*position)
    atom.occ, atom.b_iso = occupancy, b_iso
    return atom


def _declare_modified_residues(converted: gemmi.Structure, parents: Mapping[bytes, bytes]) -> None:
    records = []
    for chain in converted[0]:
        for residue in chain:
            if parent := parents.get(residue.name.encode()):
                record = gemmi.ModRes()
                record.chain_name, record.parent_comp_id = chain.name, _decode_name(parent)
                record.res_id.name, record.res_id.seqid = residue.name, residue.seqid
                records.append(record)
    converted.mod_residues = records


def _assign_entities(
    converted: gemmi.Structure, system: MolecularSystem, order: np.ndarray, selected: np.ndarray
) -> None:
    """Set each residue's `label_asym_id` and `label_seq_id`. Equal molecules share an entity."""
    is_ligand = system.mark_residues(MoleculeType.LIGAND, MoleculeType.ION)
    is_water = system.mark_residues(MoleculeType.WATER)
    names = list(map(_decode_name, system.atoms.residue_names[system.first_atoms].tolist()))
    residues = (residue for chain in converted[0] for residue in chain)
    entities: dict[tuple[str, ...], gemmi.Entity] = {}
    labels = generate_chain_names()
    for _, group in groupby(
        order.tolist(),
        lambda index: index if is_ligand[index] else (system.chains[index], is_water[index]),
    ):
        indices = np.array(list(group))
        if not selected[indices].any():
            continue
        polymer = _POLYMER_TYPES.get(system.molecule_types[indices[0]])
        sequence = [names[index] for index in (indices if polymer else indices[:1])]
        key = (str(polymer), *sequence)
        entity = entities.setdefault(key, gemmi.Entity(str(len(entities) + 1)))
        label = next(labels)
        entity.subchains = [*entity.subchains, label]
        if polymer:
            entity.polymer_type, entity.full_sequence = polymer[0], sequence
        for position in np.flatnonzero(selected[indices]).tolist():
            residue = next(residues)
            residue.subchain, residue.entity_id = label, entity.name
            residue.label_seq = position + 1 if polymer else None
            entity.entity_type = residue.entity_type
    for entity in entities.values():
        converted.entities.append(entity)


def _get_parent_letter(name: str) -> str:
    if (parent := identify_residue(name.encode()).type) >= 0:
        return LETTERS[parent]
    return gemmi.find_tabulated_residue(name).one_letter_code.upper().strip() or "X"


def _format_mmcif(converted: gemmi.Structure) -> str:
    """Format as mmCIF, with the component types and canonical sequences that gemmi omits."""
    groups = gemmi.MmcifOutputGroups(True, cell=False, symmetry=False, auth_all=True)
    block = converted.make_mmcif_block(groups)
    linking_types = dict(_POLYMER_TYPES.values())
    polymers = [entity for entity in converted.entities if entity.polymer_type in linking_types]
    types = {residue.name: "non-polymer" for chain in converted[0] for residue in chain}
    for entity in polymers:
        types |= dict.fromkeys(entity.full_sequence, linking_types[entity.polymer_type])
    block.set_mmcif_category("_chem_comp", {"id": list(types), "type": list(types.values())})
    if polymers:
        columns = block.get_mmcif_category("_entity_poly")
        columns["pdbx_seq_one_letter_code_can"] = [
            "".join(map(_get_parent_letter, entity.full_sequence)) for entity in polymers
        ]
        block.set_mmcif_category("_entity_poly", columns)
    return block.as_string()
