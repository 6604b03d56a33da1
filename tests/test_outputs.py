import json
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from foldgauge.cli import main
from foldgauge.cli.structures import write_results
from foldgauge.outputs import OutputError, validate_outputs
from foldgauge.parallel import track_progress
from foldgauge.structures.read import read_structure
from foldgauge.tables.rows import RowTable, format_aligned

from .proteins import make_protein, save_pdb

TABLE = pd.DataFrame(
    {"file": ["a\x1b[2J\n.pdb", "=b,c"], "model": [1, 12], "rmsd": [1.23456, np.nan], "x": None}
)


def test_validate_outputs_rejects_input_in_any_form(tmp_path):
    path = save_pdb(make_protein(), tmp_path / "models/a.pdb")
    (link := tmp_path / "link.pdb").symlink_to(path)
    with path.open() as file:
        for source in (path, str(link), [path], file, read_structure(path), path.parent):
            with pytest.raises(OutputError, match="also an input"):
                validate_outputs(path, source, file_type="structure")


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        (["a.pdb/x.csv"], "not a directory"),
        (["."], "is a directory"),
        (["x" * 300], "too long"),
        (["x", "x/y.csv"], "an output and for a directory"),
        (["x.csv", "y/../x.csv"], "two outputs"),
        (["a.pdb"], "is a structure"),
    ],
)
def test_validate_outputs_rejects_unwritable_path(tmp_path, outputs, cause):
    save_pdb(make_protein(), tmp_path / "a.pdb")
    with pytest.raises(OutputError, match=cause):
        validate_outputs([tmp_path / name for name in outputs])


def test_write_results_selects_format_by_suffix(tmp_path):
    csv, tsv, as_json = paths = [tmp_path / f"x.{suffix}" for suffix in ("csv", "TSV", "json")]
    for path in paths:
        write_results(TABLE, path)
    assert csv.read_text() == 'file,model,rmsd,x\na\\x1b[2J\\n.pdb,1,1.2346,\n"\'=b,c",12,,\n'
    assert tsv.read_text().splitlines()[::2] == ["file\tmodel\trmsd\tx", "'=b,c\t12\t\t"]
    assert json.loads(as_json.read_text()) == [
        {"file": "a\x1b[2J\n.pdb", "model": 1, "rmsd": 1.2346, "x": None},
        {"file": "=b,c", "model": 12, "rmsd": None, "x": None},
    ]
    validate_outputs(paths)


def test_write_results_aligns_table_on_terminal(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    write_results(TABLE, None, "Done.")
    assert capsys.readouterr().out.splitlines() == [
        "file            model   rmsd",
        "a\\x1b[2J\\n.pdb      1  1.235",
        "=b,c               12",
        "",
        "Done.",
    ]
    wrapped = format_aligned(RowTable(["first", "second"], [[1, 2]]), width=10)
    assert wrapped == "#  first\n1      1\n\n#  second\n1       2"


def test_track_progress_logs_lines_instead_of_bar(capsys, caplog, monkeypatch):
    monkeypatch.setattr("foldgauge.parallel._LOG_INTERVAL_SECONDS", -1)
    caplog.set_level("INFO")
    assert list(track_progress("ab", "Models", 2)) == ["a", "b"]
    assert caplog.messages == ["Models: 1 of 2 completed", "Models: 2 of 2 completed"]
    assert not capsys.readouterr().err


def test_score_rejects_annotation_clash_before_scoring(tmp_path, monkeypatch):
    model = save_pdb(make_protein(), tmp_path / "models/a.pdb")
    save_pdb(make_protein(1), tmp_path / "copies/a.pdb")
    monkeypatch.setattr(
        "foldgauge.scoring.rank.score_files", lambda *_, **__: pytest.fail("scored")
    )
    for directory, cause in (("copies", "not an annotated copy"), ("models", "would replace")):
        arguments = ["score", str(model), "--annotate", str(tmp_path / directory)]
        assert cause in CliRunner().invoke(main, arguments).stderr
