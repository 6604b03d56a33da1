"""Multi-model files, which are distributed to the workers before parsing."""

import gzip
import pickle
import zipfile

import gemmi
import numpy as np
import pytest

import foldgauge
from foldgauge.errors import InputError
from foldgauge.structures import batch
from foldgauge.structures.io import mmcif
from foldgauge.structures.io.atom_table import AtomTable
from foldgauge.structures.read import find_entries, parse_models
from foldgauge.structures.write import annotate_b_factors

from ..proteins import create_tar, format_atom_lines, make_protein

PDB = "".join(
    "\n".join(
        [
            f"MODEL {number:8}",
            *format_atom_lines(make_protein(torsion_noise=5, decoy=number)),
            "ENDMDL\n",
        ]
    )
    for number in (1, 2, 12)
)
CIF = gemmi.read_pdb_string(PDB).make_mmcif_document().as_string()
LINES = CIF.splitlines(keepends=True)
ROWS = [index for index, line in enumerate(LINES) if line.startswith("ATOM")]
HEAD, BODY = "".join(LINES[: ROWS[0]]), LINES[ROWS[0] : ROWS[-1] + 1]
OTHER_TABLES = """#
_exptl.method 'SOLUTION NMR'
_ma_qa_metric.id 1
_ma_qa_metric.type pLDDT
_ma_qa_metric_local.metric_id 1
_ma_qa_metric_local.model_id 2
_ma_qa_metric_local.label_asym_id {}
_ma_qa_metric_local.label_seq_id .
_ma_qa_metric_local.metric_value 88
"""
LAZY_LAYOUTS = {
    "plain": CIF,
    "Windows": CIF.replace("\n", "\r\n"),
    "no last newline": CIF.rstrip(),
    "tables after the atoms": CIF + OTHER_TABLES.format(BODY[0].split()[6]),
    "concatenated files": CIF + "#\n" + CIF,
    "a column after the number": f"{HEAD}_atom_site.x\n" + "".join(BODY).replace("\n", " 7 \n"),
    "no B-factors": CIF.replace("B_iso_or_equiv", "other"),
}
EAGER_LAYOUTS = {
    "interleaved models": HEAD + "".join(BODY[::2] + BODY[1::2]),
    "rows over two lines": HEAD + "".join(row.replace(" ", "\n", 1) for row in BODY),
    "a comment among the rows": HEAD + "".join([*BODY[:9], "# note 1\n", *BODY[9:]]),
    "a syntax error in another table": CIF + "loop_\n_a.b\n_a.c\n1\n",
}


def read_columns(models):
    tables = [pickle.loads(pickle.dumps(model)).read() for model in models]
    return [vars(table) for table in tables]


@pytest.mark.parametrize("layout", [*LAZY_LAYOUTS, *EAGER_LAYOUTS])
def test_lazy_mmcif_parsing_and_annotation_match_eager(layout, monkeypatch):
    content = (LAZY_LAYOUTS | EAGER_LAYOUTS)[layout].encode()
    values = {} if layout == "interleaved models" else {2: np.arange(40.0), 3: np.ones(40)}
    eager, annotated = parse_models(content), annotate_b_factors(content, values)
    monkeypatch.setattr(mmcif, "_MIN_LAZY_BYTES", 0)
    lazy = parse_models(content)
    assert isinstance(lazy[0], AtomTable) == (layout in EAGER_LAYOUTS)
    np.testing.assert_equal(read_columns(lazy), read_columns(eager))
    assert annotate_b_factors(content, values) == annotated


def test_lazy_mmcif_reports_file_line_for_corrupt_model_only(monkeypatch):
    monkeypatch.setattr(mmcif, "_MIN_LAZY_BYTES", 0)
    lines = LINES.copy()
    lines[ROWS[-5]] = lines[ROWS[-5]].replace(" ", " 'open ", 1)
    first, _, last = parse_models("".join(lines).encode())
    assert len(first.read()) == len(ROWS) // 3
    with pytest.raises(InputError, match=f"at line {ROWS[-5] + 1}:"):
        last.read()


@pytest.mark.parametrize("text", [PDB, CIF], ids=["PDB", "mmCIF"])
def test_score_is_independent_of_worker_count(text, tmp_path, monkeypatch):
    (path := tmp_path / "all.tar").write_bytes(create_tar([("a.gz", gzip.compress(text.encode()))]))
    serial = foldgauge.score(path, workers=1)
    for name in ("_MIN_PARALLEL_BYTES", "_MIN_SPLIT_BYTES", "_TASK_BYTES"):
        monkeypatch.setattr(batch, name, 1)
    monkeypatch.setattr(mmcif, "_MIN_LAZY_BYTES", 0)
    assert len(serial) == 3
    assert foldgauge.score(path, workers=2).equals(serial)
    assert len(pickle.dumps(parse_models(text.encode())[0])) < 0.4 * len(text)


def create_side_files(path, archive_format, members):
    if archive_format == "tar":
        path.write_bytes(create_tar(members))
    else:
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in members:
                archive.writestr(name, content)
    return [entry.side_files for entry in find_entries(path)]


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("archive_format", ["tar", "zip"])
def test_side_files_pair_duplicate_members_in_order(tmp_path, archive_format):
    model, first, second = ("j/m.pdb", PDB.encode()), ("j/m.json", b"1"), ("j/m.json", b"2")
    paired = create_side_files(tmp_path / "paired", archive_format, [model, first, model, second])
    assert [
        (list(side_files.list_paths()), side_files.read("m.json")) for side_files in paired
    ] == [
        (["m.json"], b"1"),
        (["m.json"], b"2"),
    ]
    (updated,) = create_side_files(tmp_path / "updated", archive_format, [model, first, second])
    assert updated.read("m.json") == b"2"
    for side_files in create_side_files(
        tmp_path / "ambiguous", archive_format, [model, first, model]
    ):
        with pytest.raises(InputError, match="has 1 of it for 2 models of one name"):
            side_files.read("m.json")
