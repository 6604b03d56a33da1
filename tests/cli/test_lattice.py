import json
import signal

import pytest
from click.testing import CliRunner

from foldgauge.cli import lattice, main
from foldgauge.landscapes.lattice import hybrid, search, sequences

SEQUENCE_2D20 = "BWBWWBBWBWWBWBBWWBWB"


def invoke_command(*arguments, **options):
    return CliRunner().invoke(main, ["lattice", *map(str, arguments)], **options)


def test_choices_match_library():
    assert lattice.METHODS == search.METHODS
    assert list(lattice.ALPHABETS) == list(sequences.ALPHABETS)


def test_json_goes_to_stdout_and_messages_to_stderr():
    result = invoke_command(SEQUENCE_2D20, "--target", -9, "--json")
    fold = json.loads(result.stdout)
    assert (fold["energy"], fold["stopped_by"], len(fold["coordinates"])) == (-9, "target", 20)
    assert "written in B (as H) and W (as P)" in result.stderr


def test_file_stdin_and_argument_give_same_output(tmp_path):
    fasta = "\ufeff>square\r\nHPPH\r\n".encode()
    (path := tmp_path / "square.fasta").write_bytes(fasta)
    assert (
        invoke_command(path).stdout
        == invoke_command("-", input=fasta).stdout
        == invoke_command("hp2h").stdout
    )
    assert "energy -1 (proven optimal)" in invoke_command(path).stdout


def test_sequence_may_exceed_maximum_file_name_length():
    assert json.loads(invoke_command("P" * 1000, "--json").stdout)["energy"] == 0


@pytest.mark.parametrize(
    ("dim", "name", "signature"), [(2, "a.svg", b"<?xml"), (3, "a.PNG", b"\x89PNG")]
)
def test_picture_option_writes_svg_or_png(dim, name, signature, tmp_path):
    assert invoke_command("HPPHH", "--dim", dim, "-o", tmp_path / name).exit_code == 0
    assert (tmp_path / name).read_bytes().startswith(signature)


def test_sigint_prints_best_result(monkeypatch):
    compute_temperatures = hybrid.compute_temperatures

    def raise_sigint(*arguments):
        signal.raise_signal(signal.SIGINT)
        return compute_temperatures(*arguments)

    monkeypatch.setattr(hybrid, "compute_temperatures", raise_sigint)
    fold = json.loads(invoke_command(SEQUENCE_2D20, "--seconds", 60, "--json").stdout)
    assert fold["stopped_by"] == "interrupted"
    assert fold["energy"] < 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.fasta"], "neither a file nor a sequence"),
        (["HPPH", "-o", "fold.jpg"], ".svg or .png"),
        (["HPPHK"], "residue 5 is K"),
    ],
)
def test_invalid_input_gives_one_line_error(arguments, message):
    result = invoke_command(*arguments)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert message in result.stderr
