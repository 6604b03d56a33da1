import json

import pytest
from click.testing import CliRunner

from foldgauge.cli import fold as cli
from foldgauge.cli import main
from foldgauge.landscapes.chain import search
from foldgauge.structures.compare import compute_matched_rmsd
from foldgauge.structures.read import read_structure

from ..proteins import make_protein, parse_structures, save_pdb


def invoke_command(*arguments):
    arguments = ["fold", "-", "--generations", "5", *map(str, arguments)]
    return CliRunner().invoke(main, arguments, input=f">x\n{make_protein().sequence}\n")


def test_output_writes_pdb_and_convergence_plot(tmp_path):
    assert invoke_command("-o", tmp_path / "x.pdb").exit_code == 0
    assert read_structure(tmp_path / "x.pdb").sequence == make_protein().sequence
    assert (tmp_path / "x.convergence.png").read_bytes().startswith(b"\x89PNG")


def test_json_rmsd_matches_printed_structure(tmp_path):
    result = json.loads(
        invoke_command("--json", "--native", save_pdb(make_protein(), tmp_path / "n.pdb")).stdout
    )
    assert result["rmsd"] == pytest.approx(
        compute_matched_rmsd(*parse_structures(result["pdb"]), make_protein()), abs=1e-3
    )


def test_malformed_weight_error_shows_syntax():
    assert "TERM=NUMBER" in invoke_command("--weight", "energy").stderr


def test_defaults_match_library():
    defaults = {option.name: option.default for option in cli.command.params}
    expected = search.DEFAULT_METHOD, search.POPULATION, search.GENERATIONS
    assert (defaults["method"], defaults["population"], defaults["generations"]) == expected
