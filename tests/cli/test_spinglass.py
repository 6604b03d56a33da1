import json

import numpy as np
import pytest
from click.testing import CliRunner

from foldgauge.cli import main, spinglass
from foldgauge.landscapes.spinglass import METHODS


def invoke_command(*arguments):
    return CliRunner().invoke(main, ["spinglass", *map(str, arguments)])


def test_choices_match_library():
    assert tuple(METHODS) == spinglass.METHODS


def test_saved_instance_reproduces_printed_energy(tmp_path):
    path = tmp_path / "torus.txt"
    result = json.loads(
        invoke_command("--size", 6, "--steps", 2000, "--save-instance", path, "--json").stdout
    )
    i, j, weight = np.loadtxt(path, skiprows=1, dtype=int).T
    spins = np.array(result["spins"])
    assert (weight * spins[i - 1] * spins[j - 1]).sum() == result["energy"]
    assert not result["proven_optimal"]
    assert (
        f"energy {result['energy']} (proven optimal)"
        in invoke_command(path, "--method", "exact").stdout
    )


def test_instance_defaults_to_seed():
    def solve_torus(*arguments):
        return invoke_command("--size", 5, "--method", "exact", *arguments).stdout

    assert (
        solve_torus("--seed", 3)
        == solve_torus("--seed", 4, "--instance", 3)
        != solve_torus("--seed", 4)
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "either"), (["--size", 1], "sides of 2"), (["--size", 10**6], "1,000,000 spins")],
)
def test_invalid_input_gives_one_line_error(arguments, message):
    result = invoke_command(*arguments)
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert message in result.stderr
