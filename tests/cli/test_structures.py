import gzip
import io
import os
import subprocess
import sys

import pandas as pd
import pytest
from click.testing import CliRunner

from foldgauge.cli import main

from ..proteins import (
    create_tar,
    format_atom_lines,
    make_protein,
    make_trimer,
    move_rigidly,
    save_pdb,
    to_mmcif,
)


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_pdb(make_protein(), tmp_path / "native.pdb")
    directory = save_pdb(make_protein(torsion_noise=30), tmp_path / "models/bad.pdb").parent
    (directory / "good.cif.gz").write_bytes(gzip.compress(to_mmcif(make_protein()).encode()))
    combined = [
        *format_atom_lines(make_protein(torsion_noise=30)),
        "END",
        *format_atom_lines(make_protein()),
    ]
    (directory / "server_TS1").write_text("\n".join(combined))
    return directory


def run_cli(*arguments, status=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return pd.read_csv(io.StringIO(result.stdout)) if result.stdout else None, result.stderr


def test_score_rejects_xlsx_output_name(models):
    assert "can't be named out.xlsx" in run_cli("score", "models", "-o", "out.xlsx", status=2)[1]
    assert not (models.parent / "out.xlsx").exists()


@pytest.mark.parametrize("report", [[], ["--report", "report.html"]])
def test_score_separates_outputs_of_duplicate_archive_members(tmp_path, report):
    originals = {"bad.pdb": "models/bad.pdb", "bad.pdb (2)": "native.pdb"}
    members = [("bad.pdb", (tmp_path / path).read_bytes()) for path in originals.values()]
    (tmp_path / "a.tar").write_bytes(create_tar(members))
    run_cli("score", "a.tar", "--residues", "both.csv", "--annotate", "both", *report)
    combined = pd.read_csv("both.csv", index_col="file")["predicted_lddt"]
    for (name, path), copy in zip(originals.items(), ["bad.pdb", "bad_.pdb"], strict=True):
        run_cli("score", path, "--residues", "alone.csv", "--annotate", "alone")
        assert (
            combined[f"a.tar/{name}"].tolist()
            == pd.read_csv("alone.csv")["predicted_lddt"].tolist()
        )
        single_path = tmp_path / "alone" / (tmp_path / path).name
        assert (tmp_path / "both" / copy).read_bytes() == single_path.read_bytes()


def test_cli_reports_unwritable_numba_cache_in_one_line(tmp_path):
    """The only cache directory that Numba may use is below a regular file."""
    (tmp_path / "file").touch()
    environment = {
        "NUMBA_CACHE_DIR": "file/x",
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
    }
    command = [sys.executable, "-c", "from foldgauge.cli import main; main()", "cluster", "3"]
    process = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert process.returncode == 1
    (line,) = process.stderr.splitlines()
    assert "set NUMBA_CACHE_DIR" in line


def test_score_ranks_models_of_mixed_formats():
    table, _ = run_cli("score", "models")
    assert table["rank"].tolist() == [1, 2, 3, 4]
    assert table["model"].tolist() == [1, 2, 1, 1]
    assert table["predicted_rmsd"].nunique() == 2
    consensus, _ = run_cli("score", "models", "--consensus")
    assert consensus["consensus"].is_monotonic_decreasing


@pytest.mark.parametrize("command", [["score"], ["describe"], ["compare", "native.pdb"]])
def test_command_reports_invalid_file_and_processes_others(command, models):
    (models / "broken.pdb").write_text("404")
    table, errors = run_cli(*command, "models", status=1)
    assert len(table) == 4
    assert errors == "Error: models/broken.pdb: no atoms: not a PDB or mmCIF file\n"
    assert run_cli(*command, "models/broken.pdb", status=1)[0] is None
    assert (
        "also an input" in run_cli(*command, "models/bad.pdb", "-o", "models/bad.pdb", status=2)[1]
    )


@pytest.mark.parametrize("command", [["score"], ["describe"], ["compare", "native.pdb"]])
def test_table_output_replaces_only_tables(command, models):
    (models / "scores.json").write_text('{"plddt": [90, 80]}')
    (models / "notes.txt").write_text("Best so far, by eye")
    for name in ("bad.pdb", "good.cif.gz", "server_TS1", "scores.json", "notes.txt"):
        before = (models / name).read_bytes()
        assert (
            "won't be replaced" in run_cli(*command, "models", "-o", f"models/{name}", status=2)[1]
        )
        assert (models / name).read_bytes() == before
    for _ in range(2):
        run_cli(*command, "models", "-o", "models/results")
    assert len(pd.read_csv(models / "results")) == 4


@pytest.mark.parametrize(
    "command",
    [
        ["cluster", "3", "-o"],
        ["cluster", "3", "--json", "-o"],
        ["lattice", "HPPH", "-o"],
        ["spinglass", "--size", "3", "--save-instance"],
        ["compare", "models/bad.pdb", "models", "--interfaces"],
    ],
)
def test_other_outputs_do_not_replace_structure(command, tmp_path):
    save_pdb(make_protein(), tmp_path / "structure.svg")
    assert "is a structure" in run_cli(*command, "structure.svg", status=2)[1]


def test_compare_rejects_hard_linked_input_and_duplicate_outputs(tmp_path):
    (tmp_path / "alias.csv").hardlink_to(tmp_path / "native.pdb")
    command = "compare", "native.pdb", "models", "-o"
    assert "also an input" in run_cli(*command, "alias.csv", status=2)[1]
    assert "two outputs" in run_cli(*command, "a.csv", "--interfaces", "./a.csv", status=2)[1]


def test_compare_accepts_native_directory_and_writes_interfaces(tmp_path):
    for target, native in (("T1", make_protein()), ("T2", make_trimer())):
        save_pdb(native, tmp_path / f"sets/{target}/native.pdb")
        save_pdb(move_rigidly(native), tmp_path / f"sets/{target}/model.pdb")
    with (tmp_path / "sets/T1/model.pdb").open("w") as file:
        print(
            *format_atom_lines(make_protein()),
            "HETATM 9001  O   HOH A 901      50.000  50.000  50.000",
            sep="\n",
            file=file,
        )
    table, messages = run_cli("compare", "sets", "sets", "--interfaces", "interfaces.csv")
    assert messages == "Dropped 1 water\n"
    assert table["target"].tolist() == ["T1", "T2"]
    assert table["dockq"].fillna(-1).tolist() == [-1, 1]
    interfaces = pd.read_csv("interfaces.csv")
    assert (interfaces["native_chain_1"] + interfaces["native_chain_2"]).tolist()[:2] == [
        "AB",
        "AC",
    ]
    run_cli(
        "compare",
        "sets/T2/native.pdb",
        "sets/T2/model.pdb",
        "--group",
        "B,C",
        "--interfaces",
        "interfaces.csv",
    )
    assert pd.read_csv("interfaces.csv")["native_chain_2"].tolist() == ["B+C"]


def test_compare_and_describe_agree_on_rmsd():
    compared, _ = run_cli("compare", "native.pdb", "models")
    assert ",".join(compared) == (
        "file,model,target,rmsd,gdt_ts,tm_score,lddt,matched,native_residues,identity,chains,"
        "dockq,fnat,interface_rmsd,ligand_rmsd,interface_lddt,matched_nucleotides"
    )
    described, _ = run_cli("describe", "models", "--native", "native.pdb")
    assert described["RMSD"].tolist() == compared["rmsd"].tolist()
    assert compared["rmsd"].gt(1).tolist() == [True, False, True, False]


def test_score_files_imports_no_numba_jax_or_sklearn():
    script = (
        "import sys; from foldgauge.scoring.rank import score_files; score_files('native.pdb');"
        "print(*{'numba', 'jax', 'sklearn'} & set(sys.modules), end='')"
    )
    assert subprocess.check_output([sys.executable, "-c", script]) == b""
