import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import foldgauge
from foldgauge.cli import main
from foldgauge.errors import InputError

from ..proteins import make_protein, make_trimer, move_rigidly, save_pdb, to_mmcif
from ..structures.molecules import format_ligand, format_system


def run_compare(*arguments):
    return CliRunner().invoke(main, ["compare", *map(str, arguments)])


def test_columns_do_not_depend_on_input(tmp_path):
    monomer = save_pdb(make_protein(), tmp_path / "natives/one.pdb")
    trimer = save_pdb(make_trimer(), tmp_path / "natives/three.pdb")
    model = save_pdb(make_trimer(), tmp_path / "three_model.pdb")
    runs = [(monomer, monomer), (trimer, model), (tmp_path / "natives", model)]
    (header,) = {run_compare(*arguments).stdout.splitlines()[0] for arguments in runs}
    assert header.split(",") == list(foldgauge.compare(make_protein(), make_protein()))
    assert {"target", "dockq"} <= set(header.split(","))


def test_detail_tables_and_superposed_copy_agree_with_main_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    native, model = make_protein()[2:], make_protein(torsion_noise=5)
    ligand = format_ligand(native.ca[6] - (7, 0, 0))
    (tmp_path / "native.pdb").write_text(format_system(native, ligand))
    (tmp_path / "model.pdb").write_text(format_system(model, ligand))
    options = "--residues residues.csv --ligands ligands.tsv --superposed copies"
    result = run_compare("native.pdb", "model.pdb", *options.split())
    (rmsd,) = pd.read_csv(io.StringIO(result.stdout))["rmsd"]
    copy = foldgauge.read_structure("copies/model.pdb")
    distances = np.linalg.norm(copy.ca[2:] - native.ca, axis=1)
    assert np.sqrt((distances**2).mean()) == pytest.approx(rmsd, abs=2e-3)
    expected = [np.nan, np.nan, *distances]
    assert np.allclose(pd.read_csv("residues.csv")["distance"], expected, atol=2e-3, equal_nan=True)
    (ligand_rmsd,) = pd.read_csv("ligands.tsv", sep="\t")["rmsd"]
    repeated = foldgauge.compare("native.pdb", "copies", ligands=True)
    assert repeated["rmsd"].tolist() == pytest.approx([ligand_rmsd], abs=2e-3)


def test_superposed_keeps_formats_and_names_unique(tmp_path):
    moved = move_rigidly(make_protein())
    save_pdb(moved, tmp_path / "models/a/model.pdb")
    (tmp_path / "models/model.cif").write_text(to_mmcif(moved))
    text = format_system(moved).removesuffix("END\n")
    (tmp_path / "models/two.pdb").write_text(f"MODEL 1\n{text}ENDMDL\nMODEL 2\n{text}ENDMDL\n")
    for _ in range(2):  # The second run replaces the copies.
        foldgauge.compare(make_protein(), tmp_path / "models", superposed=tmp_path / "copies")
    paths = sorted(tmp_path.glob("copies/**/*.*"))
    expected = ["a/model.pdb", "model.cif", "two_model_1.pdb", "two_model_2.pdb"]
    assert paths == [tmp_path / "copies" / name for name in expected]
    for path in paths:
        assert np.allclose(foldgauge.read_structure(path).ca, make_protein().ca, atol=3e-3)


def test_superposed_never_replaces_inputs_or_other_structures(tmp_path):
    model = save_pdb(move_rigidly(make_protein()), tmp_path / "models/model.pdb")
    foldgauge.compare(make_protein(), model, superposed=tmp_path / "copies")
    contents = {path: path.read_bytes() for path in tmp_path.rglob("*.pdb")}
    for source, directory, message in [
        (model, "models", "not a superposed copy"),
        (model.parent, "models/new", "within the input"),
        (tmp_path / "copies/model.pdb", "copies", "also an input"),
    ]:
        with pytest.raises(InputError, match=message):
            foldgauge.compare(make_protein()[5:], source, superposed=tmp_path / directory)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.pdb")} == contents


def test_compare_rejects_two_detail_tables():
    with pytest.raises(InputError, match="residues and ligands are mutually exclusive"):
        foldgauge.compare(make_protein(), make_protein(), residues=True, ligands=True)
