import io

import numpy as np
import pytest

from foldgauge.errors import InputError
from foldgauge.structures.read import read_structure
from foldgauge.structures.system import MoleculeType, build_system

from ..proteins import format_atom_lines, make_protein, translate_structure


def format_atom(name, residue, number, position, chain="B", record="HETATM", altloc=" "):
    x, y, z = position
    label = f"{name:4}{altloc}{residue:>3} {chain}{number:4}"
    return f"{record:6}    1 {label}    {x:8.3f}{y:8.3f}{z:8.3f}  0.50 20.00"


def format_strand(names, y, sugar_atoms=("C2'",), chain="B"):
    return [
        format_atom(atom, name, number, (6 * number + offset, y, 50), chain, "ATOM")
        for number, name in enumerate(names, start=1)
        for atom, offset in (("P", 0), *((atom, 2) for atom in sugar_atoms), ("O3'", 4.4))
    ]


def read_lines(lines, **options):
    return read_structure(io.StringIO("\n".join(lines)), **options)


def test_build_system_classifies_residues():
    structure = read_lines(
        [
            *format_atom_lines(make_protein()),
            *format_strand(["DA5", "XYZ", "DT"], 50),
            "TER",
            *format_strand(["G", "U"], 70, ("C2'", "O2'")),
            format_atom("CA", "CA", 101, (60, 0, 1)),
            format_atom("CA", "LIG", 102, (70, 0, 1), altloc="A"),
            format_atom("CA", "LIG", 102, (70, 1, 1), altloc="B"),
            format_atom("CL1", "LIG", 102, (71, 1, 1)),
            format_atom("H1", "LIG", 102, (72, 1, 1)),
            format_atom("C2", "LIG", 102, (0, 0, 0)),
            format_atom("O", "HOH", 103, (80, 0, 1)),
        ]
    )
    system = build_system(structure[10:])
    assert [MoleculeType(value).name for value in system.molecule_types[39:]] == [
        *("PROTEIN", "DNA", "DNA", "DNA", "RNA", "RNA", "ION", "LIGAND", "WATER")
    ]
    assert system.protein_rows.tolist() == [*[-1] * 10, *range(30), *[-1] * 8]
    assert "".join(system.bases) == "ANTGU"
    assert system.chains[39:45].tolist() == ["A", "B", "B", "B", "B-2", "B-2"]
    assert system.elements[-6:].tolist() == ["Ca", "C", "C", "Cl", "H", "O"]
    assert system.is_primary[-6:].tolist() == [True, True, False, True, False, True]
    assert system.atoms.occupancies[[0, -1]].tolist() == [1, 0.5]


def test_read_structure_reads_nucleic_acid_unless_protein_is_required():
    lines = format_strand(["DA", "DC"], 50)
    structure = read_lines(lines, require_protein=False)
    assert (len(structure), "".join(build_system(structure).bases)) == (0, "AC")
    with pytest.raises(InputError, match="no amino acids"):
        read_lines(lines)


def test_build_system_follows_moved_coordinates():
    moved = translate_structure(read_lines(format_atom_lines(make_protein())), 5)
    np.testing.assert_array_equal(build_system(moved).atoms.positions, moved.atoms[moved.present])


def test_build_system_includes_all_parts_of_assembly(tmp_path):
    lines = []
    for shift in (0, 100):
        protein = format_atom_lines(translate_structure(make_protein(), shift))
        lines += ["MODEL", *protein, format_atom("ZN", "ZN", 50, (shift, 40, 40), "A"), "ENDMDL"]
    (path := tmp_path / "dimer.pdb1").write_text("\n".join(lines))
    system = build_system(read_structure(path))
    assert system.protein_rows.tolist() == [*range(40), -1, *range(40, 80), -1]
    assert system.chains[system.mark_residues(MoleculeType.ION)].tolist() == ["A", "A-2"]
