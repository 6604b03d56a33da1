"""A corrupt file yields a structure or an InputError, and never another exception or a warning."""

import io
import os
import re
from pathlib import Path

import msgpack
import numpy as np
import pytest

from foldgauge.errors import FileFormatError, InputError, LimitExceededError
from foldgauge.structures.io import mmcif
from foldgauge.structures.read import parse_models, read_structure
from foldgauge.structures.system import build_system

from ..proteins import format_atom_lines, make_protein, to_mmcif

MUTATION_COUNT = int(os.environ.get("FOLDGAUGE_MUTATIONS", "250"))
TOKENS = [
    *(
        b"",
        b" ",
        b"\n",
        b"\r",
        b"\0",
        b"?",
        b".",
        b"'",
        b'"',
        b"\n;",
        b"#",
        b"-",
        b"\xff",
        b"\xc3\xa9",
    ),
    *(b"nan", b"inf", b"1e308", b"9" * 30, b"0.000", b"A000", b"X" * 200, b"UNK", b"CA", b"OXT"),
    *(b"\nTER\n", b"\nMODEL 2\n", b"\nEND\n", b"HETATM", b"\nloop_\n", b"\ndata_x\n", b"\nsave_\n"),
    *(b"\n_atom_site.occupancy 1\n", b"\n_atom_site.label_alt_id\n", b"\n_chem_comp.id X\n"),
]
PROTEIN = make_protein()[:6]
MODELCIF = """
loop_ _ma_qa_metric.id _ma_qa_metric.name _ma_qa_metric.mode 1 pLDDT local 2 ipTM global
loop_ _ma_qa_metric_global.model_id _ma_qa_metric_global.metric_id
_ma_qa_metric_global.metric_value 1 2 0.95
loop_ _ma_qa_metric_local.metric_id _ma_qa_metric_local.label_asym_id
_ma_qa_metric_local.label_seq_id _ma_qa_metric_local.metric_value 1 A 1 90 1 A 2 80
"""


def format_pdb():
    ligands = [
        "HETATM 9001  O   HOH A 901      50.000  50.000  50.000  1.00 20.00           O",
        "ATOM   9002  P    DA B   1      60.000  50.000  50.000  1.00 20.00           P",
    ]
    lines = ["MODRES 1ABC Q9X A    1  ARG", *format_atom_lines(PROTEIN), "TER", *ligands]
    return "\n".join(lines).encode()


def format_mmcif():
    return (to_mmcif(PROTEIN) + MODELCIF).encode()


def format_mmcif_models():
    text = to_mmcif(PROTEIN)
    rows = re.findall(r"^ATOM.* 1$", text, re.MULTILINE)
    second = "".join(f"\n{row[:-1]}2" for row in rows)
    return text.replace(rows[-1], rows[-1] + second).encode()


def read_binary_cif():
    """Return PROTEIN as biotite 2.1 compresses it."""
    return Path(__file__).with_name("protein.bcif").read_bytes()


def mutate_content(content, rng):
    for _ in range(rng.integers(1, 4)):
        index, token = rng.integers(len(content) + 1), TOKENS[rng.integers(len(TOKENS))]
        lines, words = content.split(b"\n"), re.split(rb"(\s+)", content)
        line, other = rng.integers(len(lines), size=2)
        match rng.integers(7):
            case 0:
                content = content[:index] + token + content[index:]
            case 1:
                content = content[:index] + token + content[index + len(token) :]
            case 2:
                content = content[:index] + rng.bytes(1) + content[index + 1 :]
            case 3:
                content = content[:index] + content[index + rng.choice([1, 40, 10_000]) :]
            case 4:
                content = b"\n".join([*lines[:line], lines[other], *lines[line:]])
            case 5:
                content = b"\n".join(lines[:line] + lines[line + 1 :])
            case _:
                words[rng.integers(len(words)) // 2 * 2] = token
                content = b"".join(words)
    return content


@pytest.mark.parametrize("create", [format_pdb, format_mmcif, format_mmcif_models, read_binary_cif])
def test_read_structure_yields_result_or_input_error_for_mutated_file(create, monkeypatch):
    if create is format_mmcif_models:
        monkeypatch.setattr(mmcif, "_MIN_LAZY_BYTES", 0)
    original, result_count = create(), 0
    for seed in range(MUTATION_COUNT):
        content = mutate_content(original, np.random.default_rng(seed))
        try:
            structure = read_structure(io.BytesIO(content))
            system = build_system(structure)
            assert np.isfinite(structure.ca).all()
            assert len(system.is_primary) == len(system.atoms)
            result_count += 1
        except InputError as error:
            assert str(error).isprintable(), seed  # noqa: PT017
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    assert 0 < result_count < MUTATION_COUNT


def test_read_structure_reads_binary_cif_and_global_scores():
    actual = read_structure(io.BytesIO(read_binary_cif()))
    np.testing.assert_allclose(actual.atoms, PROTEIN.atoms, atol=1e-4)
    assert read_structure(io.BytesIO(format_mmcif())).origin.global_scores == {"ipTM": 0.95}


def test_parse_rejects_binary_cif_that_expands_beyond_limit():
    encoding = [{"kind": "RunLength", "srcType": 3, "srcSize": 10**9}]
    column = {"name": "id", "data": {"data": b"", "encoding": encoding}}
    category = {"name": "_atom_site", "rowCount": 10**9, "columns": [column]}
    with pytest.raises(LimitExceededError, match="values in BinaryCIF"):
        parse_models(msgpack.packb({"dataBlocks": [{"categories": [category]}]}))


def test_parse_rejects_stray_tag_and_overlong_name():
    with pytest.raises(FileFormatError, match=r"pdbx_PDB_model_num and .* not in one loop"):
        parse_models(
            format_mmcif().replace(b"pdbx_PDB_model_num", b"other")
            + b"_atom_site.pdbx_PDB_model_num 1"
        )
    with pytest.raises(LimitExceededError, match="label_atom_id has a value of 100,000 characters"):
        parse_models(format_mmcif().replace(b" CA ", b" " + b"C" * 100_000 + b" ", 1))


def test_read_structure_accepts_path_with_newline(tmp_path):
    (path := tmp_path / "a\nb.pdb").write_bytes(format_pdb())
    assert len(read_structure(str(path))) == 6
    with pytest.raises(InputError, match=r"a\\nb.pdb2: No such file"):
        read_structure(f"{path}2")
