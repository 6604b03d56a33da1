import json

import ase.io
import pytest
from click.testing import CliRunner

from foldgauge.cli import cluster, main
from foldgauge.landscapes import clusters


def invoke_command(*arguments):
    return CliRunner().invoke(main, ["cluster", *map(str, arguments)])


def test_choices_match_library():
    assert (clusters.METHODS, tuple(clusters.POTENTIALS)) == (cluster.METHODS, cluster.POTENTIALS)


def test_json_energy_matches_positions():
    result = json.loads(
        invoke_command(13, "--potential", "Lennard-Jones", "--target", -44.3268, "--json").stdout
    )
    assert result["energy"] == pytest.approx(-44.326801)
    recomputed, _ = clusters.energy_and_gradient(result["positions"], "lennard-jones")
    assert recomputed == pytest.approx(result["energy"])


@pytest.mark.parametrize("atoms", [1, 2, 6])
def test_default_output_is_readable_by_ase(tmp_path, atoms):
    path = tmp_path / "best.xyz"
    assert invoke_command(atoms, "-o", path).stdout == ""
    structure = ase.io.read(path)
    assert list(structure.symbols) == ["Ni"] * atoms
    recomputed, _ = clusters.energy_and_gradient(structure.positions, "sutton-chen")
    assert structure.get_potential_energy() == pytest.approx(recomputed)


def test_missed_target_is_reported():
    assert "not reached" in invoke_command(5, "--target", -1000, "--steps", 5).stderr


def test_atom_count_over_limit_gives_one_line_error():
    result = invoke_command(5000)
    assert result.exit_code == 1
    assert result.stderr == "Error: atoms must be an integer from 1 to 1,000, got 5000\n"
