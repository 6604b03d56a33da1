"""Reading in chunks, summary rows, declared encodings and size limits."""

import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from foldgauge.errors import InputError, LimitExceededError
from foldgauge.tables.read import iterate_chunks, join_chunks, read_table

FRAME = pd.DataFrame(
    {
        "note": ["plain", 'a 5" pipe', "two\nlines, quoted", "", "Ёж"] * 8,
        "x": np.arange(40) + 0.5,
    }
)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr("foldgauge.tables.read._CHUNK_BYTES", 100)


def read_chunks(content, **options):
    return list(iterate_chunks(io.BytesIO(content), ["x"], "t", **options))


@pytest.mark.parametrize(
    "content",
    [
        FRAME.to_csv(lineterminator="\r\n").replace('"a 5"" pipe"', 'a 5" pipe').encode(),
        ("Title\n\n" + FRAME.to_csv(sep="\t", index_label=False)).encode("utf-16"),
        FRAME.to_csv(sep=" ")
        .replace(".5\n", ".5\n\n")
        .replace(" note", "id note")
        .encode()
        .replace(b"  ", b" - "),
        FRAME.rename_axis("number").to_parquet(),
    ],
    ids=["CRLF", "UTF-16", "spaces", "Parquet"],
)
def test_iterate_chunks_matches_whole_read(content, request):
    (expected,) = read_chunks(content)
    request.getfixturevalue("small_chunks")
    chunks = read_chunks(content)
    assert len(chunks) > 3
    pd.testing.assert_frame_equal(join_chunks(chunks).cells, expected.cells)
    assert expected.cells.shape == (40, 3)


def test_parse_numbers_rejects_decimal_mark_that_differs_from_earlier_chunk(small_chunks):
    first, *_, last = read_chunks(b"x;z\n" + b"1,5;1\n" * 30 + b"1.250;1\n" * 60)
    first.parse_numbers(["x"])
    last.notation = first.notation
    with pytest.raises(InputError, match="different decimal mark"):
        last.parse_numbers(["x"])


def test_parse_numbers_rejects_only_ambiguous_point_in_semicolon_file():
    def parse_rows(rows):
        return read_table(b"x;z\n" + rows, ["x"], "t").parse_numbers(["x", "z"])[0].tolist()

    with pytest.raises(InputError, match=r"row 3, column x: the point in '1\.234' could mark"):
        parse_rows(b"980;1\n1.234;2\n")
    assert parse_rows(b"1.234;0.5\n") == [1.234, 0.5]
    assert parse_rows(b"1.234;1.000.000\n") == [1234, 1e6]


@pytest.mark.parametrize(
    ("last_row", "row_count", "verb"),
    [
        ("Total,800", 40, "dropped"),
        ("Mean:,20.0", 40, "dropped"),
        ("total,3.5", 41, "kept"),
    ],
)
def test_read_table_drops_last_row_only_if_it_summarises(small_chunks, last_row, row_count, verb):
    table = read_table((FRAME.to_csv(index=False) + last_row).encode(), ["x"], "t")
    assert len(table.cells) == row_count
    assert table.notes[0].startswith(f"t, row 42: {verb} ")


def test_iterate_chunks_needs_declared_legacy_encoding():
    content = FRAME.to_csv().encode("cp1251")
    with pytest.raises(InputError, match=r"line 7: the encoding is not UTF-8.*--encoding"):
        read_chunks(content)
    assert read_chunks(content, encoding="cp1251")[0].get_text("note").iloc[-1] == "Ёж"
    with pytest.raises(InputError, match="unknown encoding 'russian'"):
        read_chunks(content, encoding="russian")


def test_read_table_rejects_workbook_with_distant_cell():
    workbook = openpyxl.Workbook()
    workbook.active["A1"], workbook.active["A2"], workbook.active["ZZ900"] = "x", 1, "stray"
    workbook.save(content := io.BytesIO())
    with pytest.raises(LimitExceededError, match="3 cells extends to column ZZ and row 900"):
        read_table(content.getvalue(), ["x"], "t")


def test_read_table_measures_shared_strings_of_workbook():
    cells = "".join(f'<row><c r="A{row}" t="s"><v>0</v></c></row>' for row in range(1, 101))
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("xl/sharedStrings.xml", f"<sst><si><t>{'a' * 30_000}</t></si></sst>")
        archive.writestr("xl/worksheets/sheet1.xml", cells)
    with pytest.raises(LimitExceededError, match="limit of 1 MB unpacked"):
        read_table(content.getvalue(), ["x"], "t", max_bytes=10**6)


@pytest.mark.parametrize(
    ("cell", "options"),
    [
        ("a" * 5000, {}),
        (["a" * 5000], {}),
        ("a" * 5000, {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}),
    ],
    ids=["dictionary", "nested", "delta"],
)
def test_read_table_measures_decoded_size_of_parquet(cell, options):
    pq.write_table(pa.table({"x": [cell] * 400}), content := io.BytesIO(), **options)
    assert len(read_table(content.getvalue(), ["x"], "t").cells) == 400
    with pytest.raises(LimitExceededError, match="limit of 1 MB unpacked"):
        read_table(content.getvalue(), ["x"], "t", max_bytes=10**6)
