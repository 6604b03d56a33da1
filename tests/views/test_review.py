import base64
import gzip
import io
import json
import re
from pathlib import Path

import gemmi
import nbclient
import nbformat
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure

import foldgauge
from foldgauge.cli import main
from foldgauge.errors import InputError
from foldgauge.structures.write import to_pdb
from foldgauge.views import plot_ranking, plot_residues, review
from foldgauge.views.content import serialize_model
from foldgauge.views.report import render_report
from foldgauge.views.segments import find_worst_segments

from ..proteins import format_atom_lines, make_protein, make_trimer, save_pdb, to_mmcif


@pytest.fixture
def models_directory(tmp_path, monkeypatch):
    """Write a complex, and one target's native, mmCIF model and ensemble with an invalid model."""
    monkeypatch.chdir(tmp_path)
    save_pdb(make_trimer(), Path("run/complex.pdb"))
    save_pdb(make_protein(), Path("run/native.pdb"))
    Path("run/other.cif").write_text(to_mmcif(make_protein(torsion_noise=9, decoy=3)))
    models = [
        make_protein(torsion_noise=20, decoy=1),
        make_protein()[:4],
        make_protein(torsion_noise=5, decoy=2),
    ]
    lines = [line for item in models for line in ("MODEL", *format_atom_lines(item), "ENDMDL")]
    Path("run/ensemble.pdb").write_text("\n".join(lines))
    return "run"


@pytest.fixture
def result(models_directory):
    with pytest.warns(UserWarning, match="ensemble.pdb, model 2: too short"):
        return review(models_directory, native=[make_protein()], consensus=True)


def test_review_matches_score_and_compare(result, models_directory):
    with pytest.warns(UserWarning, match="Skipped"):
        scored = foldgauge.score(models_directory, consensus=True)
    pd.testing.assert_frame_equal(result.table[scored.columns], scored)
    (row,) = result.table.query("file == 'run/other.cif'").itertuples()
    (expected,) = foldgauge.compare(make_protein(), row.file).itertuples()
    assert (row.true_rmsd, row.true_gdt, row.true_lddt) == (
        expected.rmsd,
        expected.gdt_ts,
        expected.lddt,
    )
    assert result.table["true_rmsd"].isna().tolist() == [True, False, False, False, False]
    with pytest.raises(InputError, match="matches none of the models"):
        review(make_protein(), native=make_protein(7, residues=80))


def test_review_accepts_open_files_and_in_memory_structures():
    result = review(
        [make_protein(torsion_noise=30), io.StringIO(to_pdb(make_trimer())), make_protein(1)]
    )
    assert [len(result.residues(row)) for row in range(3)] == [40, 130, 40]
    assert result.structure(2).sequence == make_protein(1).sequence
    assert "models/0/annotated" in result._repr_html_()


def test_serialize_model_includes_ligands_and_excludes_water_and_hydrogen():
    non_protein_lines = [
        "HETATM    1 CA    CA B   1      20.000  20.000  20.000",
        "HETATM    2 FE   HEM B   2      25.000  20.000  20.000",
        "HETATM    3  NA  HEM B   2      27.000  20.000  20.000",
        "HETATM    4  H1  HEM B   2      28.000  20.000  20.000",
        "HETATM    5  O   HOH B   3      30.000  20.000  20.000",
        "ATOM      6  P    DA C   1      35.000  20.000  20.000",
    ]
    result = review(
        io.StringIO("\n".join([*format_atom_lines(make_protein()), "TER", *non_protein_lines]))
    )
    model = gemmi.read_pdb_string(serialize_model(result, 0)["pdb"])[0]
    atoms = [item.atom for item in model.all()]
    assert [atom.element.name for atom in atoms if atom.b_iso < 0] == ["Ca", "Fe", "N", "P"]
    alphas = [atom for atom in atoms if atom.name == "CA" and atom.b_iso >= 0]
    assert [atom.b_iso for atom in alphas] == list(range(40))
    calcium = next(atom for atom in atoms if atom.b_iso < 0)
    expected = np.linalg.norm(make_protein().ca - 20, axis=1)
    assert [atom.pos.dist(calcium.pos) for atom in alphas] == pytest.approx(expected, abs=0.02)


def test_find_worst_segments_splits_at_chain_boundary():
    lddt = np.r_[[0.9] * 25, [0.4] * 5, [0.2] * 5, [0.9] * 45]
    residues = pd.DataFrame({"chain": ["A"] * 30 + ["B"] * 50, "predicted_lddt": lddt})
    segments = find_worst_segments(residues.assign(number=np.r_[1:31, 101:151], insertion=""))
    assert segments["residues"].tolist() == ["B:101–107", "A:24–30"]


def test_plots_draw_table_values_on_given_axes(result):
    ranking_axes, residue_axes = Figure().subplots(1, 2)
    assert plot_ranking(result, target=2, ax=ranking_axes) is ranking_axes
    rows = result.table.query("target == 2")
    plotted = [line.get_xdata().tolist() for line in ranking_axes.lines]
    assert plotted == [rows["predicted_rmsd"].tolist(), rows["true_rmsd"].tolist()]
    assert plot_residues(result, measure="error", ax=residue_axes) is residue_axes
    errors, *boundaries = residue_axes.lines
    assert errors.get_ydata().tolist() == result.residues()["predicted_error"].tolist()
    assert [line.get_xdata()[0] for line in boundaries] == [59.5, 99.5]
    assert residue_axes.xaxis.get_major_formatter()(60) == "B:1"


def test_render_report_keeps_all_rows_and_best_models_within_budget(result, caplog):
    def read_resources(max_bytes):
        return json.loads(re.search('id="resources">(.*?)<', render_report(result, max_bytes))[1])

    first_two = ("models/0", "models/1")
    budget = sum(
        len(text) for path, text in read_resources(10**9).items() if path.startswith(first_two)
    )
    resources = read_resources(budget)
    assert [path for path in resources if path.count("/") == 1] == list(first_two)
    rows = json.loads(gzip.decompress(base64.b64decode(resources["ranking"])))["table"]["rows"]
    assert [row["is_omitted"] for row in rows] == [False, False, True, True, True]
    (message,) = caplog.messages
    assert "ranks all 5 models, but omits the structures of 3" in message


def test_report_option_preserves_other_outputs_and_overwrites_only_reports(models_directory):
    def run_score(*options):
        return CliRunner().invoke(main, ["score", models_directory, *options])

    plain = run_score("--residues", "plain.csv")
    for _ in range(2):
        reported = run_score("--residues", "reported.csv", "--report", "a.html")
        assert (reported.stdout, reported.stderr) == (plain.stdout, plain.stderr)
    assert Path("reported.csv").read_text() == Path("plain.csv").read_text()
    Path("mine.html").write_text("<!doctype html><p>Mine")
    assert "won't be replaced by a report" in run_score("--report", "mine.html").stderr
    assert "is a report" in run_score("-o", "a.html").stderr
    assert "--native is for --report" in run_score("--native", "run/native.pdb").stderr


def test_example_notebook_runs_and_displays_results(root, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(root / "examples/choosing-a-model.ipynb", 4)
    nbclient.execute(notebook, cwd=str(tmp_path), startup_timeout=300)
    outputs = [out.get("data", {}) for cell in notebook.cells for out in cell.get("outputs", [])]
    assert sum("<iframe" in item.get("text/html", "") for item in outputs) == 1
    assert sum("image/png" in item for item in outputs) == 2
    assert foldgauge.read_structure(tmp_path / "core.pdb")
    assert (tmp_path / "report.html").exists()
