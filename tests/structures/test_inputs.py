"""All public functions accept the same input types."""

import gzip
import io
import shutil
from types import SimpleNamespace

import gemmi
import numpy as np
import pandas as pd
import pytest

import foldgauge
from foldgauge.errors import InputError, InputWarning
from foldgauge.structures.write import to_pdb

from ..proteins import (
    format_atom_lines,
    make_protein,
    make_trimer,
    make_unrelated_protein,
    save_pdb,
)


def create_stub_class(module, name, *bases, **members):
    return type(name, bases, {"__module__": module, **members})


def create_biotite_stub(structure):
    """Create a stub with the attributes that are read from an `AtomArray`."""
    lines = format_atom_lines(structure)
    columns = {
        "atom_name": (12, 16),
        "res_name": (17, 20),
        "chain_id": (21, 22),
        "ins_code": (26, 27),
        "element": (76, 78),
    }
    return create_stub_class(
        "biotite.structure",
        "AtomArray",
        **{
            name: np.array([line[a:b].strip() for line in lines])
            for name, (a, b) in columns.items()
        },
        res_id=np.array([int(line[22:26]) for line in lines]),
        coord=structure.atoms[structure.present].astype(np.float32),
        hetero=np.zeros(len(lines), dtype=bool),
        get_annotation_categories=lambda _: [],
        __len__=lambda _: len(lines),
    )()


def create_biopython_stub(structure):
    """Create a stub with the methods that are called on a `Model`."""
    residues = []
    for chain in gemmi.read_pdb_string(to_pdb(structure))[0]:
        for residue in chain:
            residue_class = create_stub_class(
                "Bio.PDB.Residue",
                "Residue",
                list,
                id=(" ", residue.seqid.num, " "),
                get_resname=lambda _, name=residue.name: name,
                get_parent=lambda _, name=chain.name: SimpleNamespace(id=name),
            )
            atoms = (
                SimpleNamespace(
                    get_id=atom.name.strip,
                    coord=np.float32(atom.pos.tolist()),
                    bfactor=None,
                    element=atom.element.name,
                    occupancy=None,
                )
                for atom in residue
            )
            residues.append(residue_class(atoms))
    return create_stub_class("Bio.PDB.Model", "Model", get_residues=lambda _: residues)()


CONVERTERS = {
    "text": lambda structure: io.StringIO(to_pdb(structure)),
    "gzipped bytes": lambda structure: io.BytesIO(gzip.compress(to_pdb(structure).encode())),
    "gemmi structure": lambda structure: gemmi.read_pdb_string(to_pdb(structure)),
    "gemmi model": lambda structure: gemmi.read_pdb_string(to_pdb(structure))[0],
    "biotite": create_biotite_stub,
    "Biopython": create_biopython_stub,
    "foldgauge": lambda structure: structure,
}


@pytest.mark.parametrize("input_type", CONVERTERS)
def test_read_structure_and_compare_accept_every_input_type(input_type, tmp_path):
    convert = CONVERTERS[input_type]
    actual = foldgauge.read_structure(convert(make_trimer()))
    np.testing.assert_allclose(actual.atoms, make_trimer().atoms, atol=1e-9)
    assert (actual.sequence, list(actual.chain_rows)) == (make_trimer().sequence, ["A", "B", "C"])
    path = save_pdb(make_protein(torsion_noise=10), tmp_path / "model.pdb")
    table = foldgauge.compare(
        convert(make_protein()), [path, convert(make_protein(torsion_noise=10))]
    )
    assert table["file"].tolist() == [str(path), "structure 2"]
    assert table["rmsd"][0] == pytest.approx(table["rmsd"][1])
    assert table["rmsd"][0] > 1


def test_read_structure_infers_parent_from_atoms_without_header():
    array = create_biotite_stub(make_protein())
    array.res_name[array.res_name == "ARG"] = "Q9X"
    assert foldgauge.read_structure(array).sequence == make_protein().sequence


def test_describe_accepts_open_archive_and_native_mapping(tmp_path):
    save_pdb(make_protein(), tmp_path / "models/T1_a.pdb")
    save_pdb(make_unrelated_protein(), tmp_path / "models/T2_a.pdb")
    archive = tmp_path / shutil.make_archive(str(tmp_path / "all"), "gztar", tmp_path / "models")
    with archive.open("rb") as file:
        table = foldgauge.describe(file, {"T1": make_protein(), "T2": make_unrelated_protein()})
    assert sorted(table["target"]) == ["T1", "T2"]
    assert table["RMSD"].max() < 1e-3


@pytest.mark.parametrize(
    "value", [7, None, b"ATOM", np.zeros((5, 3)), pd.DataFrame({"x": [1]}), [7]]
)
def test_unsupported_input_error_lists_accepted_types(value):
    for function in (foldgauge.read_structure, foldgauge.describe):
        with pytest.raises(InputError, match="a path, an open file, a gemmi, Biopython, biotite"):
            function(value)


def test_compare_warns_of_skipped_model_and_raises_if_none_remains():
    with pytest.warns(InputWarning, match="structure 2: its sequence does not match"):
        table = foldgauge.compare(make_protein(), [make_protein(), make_unrelated_protein()])
    assert (len(table), len(table.attrs["problems"])) == (1, 1)
    with pytest.raises(InputError, match="does not match"):
        foldgauge.compare(make_protein(), make_unrelated_protein())
