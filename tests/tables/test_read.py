import csv
import io
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldgauge.errors import InputError
from foldgauge.tables.delimited import parse_delimited
from foldgauge.tables.numbers import POINT, parse_canonical_numbers, parse_numbers
from foldgauge.tables.read import read_table
from foldgauge.tables.write import write_table

CLEAN = "name,F1,F2\nÅsa,13558.3,0.31754\nb,-2,1e-3\n"
NUMBERS = [[13558.3, 0.31754], [-2, 0.001]]
FLOATS = st.floats(-1e17, 1e17)
FRAME = pd.read_csv(io.StringIO(CLEAN))


def parse_features(content):
    content = content.encode() if isinstance(content, str) else content
    return read_table(content, ["F1", "F2"], "t").parse_numbers(["F1", "F2"]).tolist()


def create_workbook(*sheets, **options):
    content = io.BytesIO()
    with pd.ExcelWriter(content) as writer:
        for number, sheet in enumerate(sheets):
            sheet.to_excel(writer, sheet_name=f"sheet {number}", **options)
    return content.getvalue()


FORMATS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "aligned with spaces": "#  F1       F2\n   13558.3  0.31754\n   -2       1e-3  \n",
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'F1,F2\n"13558,3","0,31754"\n-2,"0,001"\n',
    "grouped thousands": 'F1,F2\n"13,558.3",0.31754\n-2,0.001\n',
    "German thousands": "F1;F2\n13.558,3;0,31754\n−2;0,001\n",
    "French thousands": "F1;F2\n13\u202f558,3;0,31754\n-2;0,001\n",
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "padded and quoted header": CLEAN.replace("F1,F2", ' " f1" , F2 '),
    "commented header": "# F1,F2\n13558.3,0.31754\n-2,0.001\n",
    "blank rows": "\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "title": "Decoys, F1 and F2 of each; 2026\n\n" + CLEAN,
    "Excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "a row of totals": CLEAN + "Total:,13556.3,0.31854\n",
    "other order": FRAME[["F2", "name", "F1"]].to_csv(index=False),
    "pandas' index": FRAME.to_csv(),
    "R's index": FRAME.to_csv(index_label=False),
    "Excel": create_workbook(pd.DataFrame({"notes": ["x"]}), FRAME, startrow=2),
    "Parquet": FRAME.to_parquet(),
}


@pytest.mark.parametrize("format_name", FORMATS)
def test_read_table_parses_supported_format(format_name):
    assert parse_features(FORMATS[format_name]) == NUMBERS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("word", ["Åsa", "é", "€", "5 µm – “x”", "ÅÅÅÅ"])
def test_read_table_decodes_unicode_encoding(encoding, word):
    content = CLEAN.replace("Åsa", word).encode(encoding)
    assert read_table(content, ["F1"], "t").get_text("name").tolist() == [word, "b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "t is empty"),
        ("F1,F2\n", "no rows"),
        ("F1,G\n1,2\n", "no column F2; its header reads: F1, G"),
        ("F1,F2,F2\n1,2,3\n", "2 columns named F2"),
        ("title\n\nF1,F2\n1,2\n\n3,\n", "row 6, column F2: the cell is empty"),
        ("F1,F2\n1,NaN\n", "row 2, column F2: 'NaN' is not a number"),
        ("F1,F2\n1,2\n-inf,2\n", "row 3, column F1: '-inf' is infinite"),
        ("F1,F2\n1,1e999\n", "row 2, column F2: '1e999' is infinite"),
        ("F1,F2\n1,5,2,5\n", "row 2 has 4 cells, but the header names 2"),
        ("F1,F2,note\n1,2\n", "row 2 has 2 cells"),
        ("F1\tF2\n1,234\t5\n", "row 2, column F1: the comma in '1,234' could mark"),
        ("F1;F2\n1,5;2,5\n1.234;3,5\n", "row 3, column F1: '1.234' has a different decimal mark"),
        (create_workbook(FRAME, FRAME), "2 sheets with these columns"),
        (b"PK\x03\x04 cut short", "not a readable Excel workbook"),
        ("G,H\n1,2\n", "no columns F1, F2; its header reads: G, H"),
        (",G,H\n0,1,2\n", "no columns F1, F2; its header reads: , G, H"),
        ("1.5,2\n3,4\n", "no header; add a first row that names the columns, among them F1, F2"),
        ("1.5 2e-3\n", "no header"),
        ("My decoys\nT01;1,5;2\nT02;3,5;4\n", "no header"),
        (create_workbook(FRAME, header=False, index=False), "no header"),
        (b"F1,F2\n\x81\x8d,2\n", "t, line 2: the encoding is not UTF-8"),
        (CLEAN.encode("cp1252"), "save it as UTF-8"),
        (b"\xef\xbb\xbf", "t is empty"),
        (b"PAR1 cut short", "damaged Parquet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "binary",
)
def test_read_table_reports_cause_for_invalid_input(content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        parse_features(content)


@settings(max_examples=25)
@given(st.lists(st.tuples(FLOATS, FLOATS), min_size=1, max_size=8))
def test_floats_round_trip_exactly(rows):
    frame = pd.DataFrame(rows, columns=["F1", "F2"])
    write_table(frame, output := io.StringIO())
    for content in (output.getvalue(), frame.to_csv(sep=";", decimal=","), frame.to_parquet()):
        assert parse_features(content) == frame.to_numpy().tolist()


@settings(max_examples=25)
@given(st.lists(st.text('aé ,;|\t"\r\n', max_size=6).map(str.strip), min_size=1, max_size=8))
def test_text_cells_round_trip_through_csv(notes):
    frame = pd.DataFrame({"F1": range(len(notes)), "note": notes})
    write_table(frame, output := io.StringIO())
    table = read_table(output.getvalue().encode(), ["F1", "note"], "t")
    assert table.cells["note"].tolist() == notes
    assert table.cells.index.tolist() == list(range(2, len(notes) + 2))


def test_read_table_raises_only_input_error_for_corrupt_parquet():
    content, error_count = FRAME.to_parquet(), 0
    for offset in range(4, len(content), 7):
        try:
            parse_features(
                content[:offset] + bytes([content[offset] ^ 0x55]) + content[offset + 1 :]
            )
        except InputError:
            error_count += 1
    assert error_count > 10


def test_write_table_escapes_formulas(capsys):
    write_table(pd.DataFrame({"=a": ["=1+1", "-2.5e3", "@x", "-x", "ok"], "b": [-1.0] * 5}))
    cells = [line.split(",")[0] for line in capsys.readouterr().out.splitlines()]
    assert cells == ["'=a", "'=1+1", "-2.5e3", "'@x", "'-x", "ok"]


EDGE_CASE_CELLS = [
    *("", " 3", "4 ", "\t", '"5"', '"a,b"', '"x""y"', 'a"b', '"open', '"two\nlines"', "é", "total"),
    *("1e5", "+5", ".5", "5.", "inf", "nan", "1e", "0x1", "1_0", "1e30", '"1,5"'),
]


@pytest.mark.parametrize("cell", EDGE_CASE_CELLS)
def test_parse_canonical_numbers_matches_general_parser(cell):
    cells = pd.DataFrame({"F1": [cell]}, dtype="string[pyarrow]")
    if (actual := parse_canonical_numbers([cells["F1"]])) is not None:
        assert actual.tolist() == parse_numbers(cells, POINT, "t").tolist()
    else:
        assert cell not in ("1e5", ".5", "5.")


@settings(max_examples=150)
@given(
    st.lists(st.lists(st.sampled_from([*EDGE_CASE_CELLS, ' "a, b"']), max_size=4), max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(1, 4),
)
def test_parse_delimited_matches_standard_library(rows, separator, newline, column_count):
    text = newline.join(map(separator.join, rows))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    expected = {number: row for number, row in enumerate(reader, start=1) if any(row)}
    groups = parse_delimited(text.encode(), separator, column_count)
    actual = {number: row for group in groups for number, *row in group.itertuples() if any(row)}
    assert actual == expected


@pytest.mark.parametrize("digits", [None, 4])
def test_write_table_matches_pandas_to_csv(digits, monkeypatch):
    monkeypatch.setattr("foldgauge.tables.write._ROWS_PER_CHUNK", 3)
    values = np.array([np.nan, np.inf, 3, -1.23456789e-7, 1e16])
    table = pd.DataFrame({"x": values, "single": values.astype("f4"), "flag": values > 0})
    table["a, b"] = ["", None, 'say "é"', "two\nlines", "1,5"]
    table["count"] = pd.array([1, None, 3, 4, -5], "Int64")
    for frame in (table, table[["x"]], table[:0]):
        write_table(frame, output := io.StringIO(), digits)
        assert output.getvalue() == frame.to_csv(index=False, float_format=digits and "%.4g")


def test_write_table_quotes_carriage_return():
    write_table(pd.DataFrame({"note": ["a\r=1+1"]}), output := io.StringIO())
    assert output.getvalue() == 'note\n"a\r=1+1"\n'
