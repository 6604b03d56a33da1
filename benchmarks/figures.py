"""Writes docs/figures.md, and the README's tables, from the records and the pipelines' reports.

    ./run python benchmarks/figures.py              write both
    ./run python benchmarks/figures.py --check      exit with 1 if either is out of date
    ./run python benchmarks/figures.py lattice      print one section

The text is in the Jinja templates of `figures/`. They call `record`, `report` and `table`.
"""

import argparse
import json
import re
import sys
from functools import cache
from types import SimpleNamespace

import jinja2
import numpy as np
import pandas as pd
from record import HERE, RECORDS

ROOT = HERE.parent
PAGE, README = ROOT / "docs" / "figures.md", ROOT / "README.md"
# The README's text between two such comments comes from the template of that name.
GENERATED = re.compile(r"(<!-- (\w+) -->\n).*?(?=<!-- end of \2 -->)", re.DOTALL)


@cache
def load_record(name):
    """Load a record: its tables as DataFrames, with `command`, `date`, `commit` and `machine`."""
    fields = json.loads((RECORDS / f"{name}.json").read_text())
    tables = {key: pd.DataFrame(rows) for key, rows in fields.pop("tables").items()}
    return SimpleNamespace(name=name, **fields, **tables)


def load_report(name):
    """Load a table that a pipeline wrote, such as "leaderboard" or "scorer/ranking"."""
    return pd.read_csv(ROOT / "reports" / f"{name}.csv")


def format_table(frame, columns):
    """Format Markdown. `columns` maps each heading to a row format, such as "{rmse:.2f}".

    A cell is empty if a value that it names is missing. A format may also be a function of the row.
    """

    def format_cell(pattern, row):
        if callable(pattern):
            return str(pattern(row)).strip()
        missing = any(pd.isna(row[name]) for name in re.findall(r"\{([^:}]+)", pattern))
        return "" if missing else pattern.format_map(row)

    rows = [
        [format_cell(column, row) for column in columns.values()]
        for row in frame.to_dict("records")
    ]
    numeric = [
        all(re.match(r"[-−+\d<]|$", row[index]) for row in rows) for index in range(len(columns))
    ]
    lines = ["| " + " | ".join(row) + " |" for row in [columns, *rows]]
    lines.insert(1, "|" + "|".join("--:" if column else "---" for column in numeric) + "|")
    return "\n".join(lines)


def format_duration(seconds):
    """Format a duration, such as 51 ms, 1.3 s, 233 s."""
    if pd.isna(seconds):
        return ""
    value, unit = (seconds, "s") if seconds >= 0.0995 else (1000 * seconds, "ms")
    return f"{value:,.0f} {unit}" if value >= 9.95 else f"{value:#.2g} {unit}"


def format_number(value):
    """Format a table cell with at least two significant digits, such as 0.051, 1.3, 2,330."""
    if pd.isna(value):
        return ""
    return f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"


def format_ranges(text):
    """Collapse runs of at least three consecutive integers: "2 4 5 6" gives "2, 4–6"."""
    values = [] if pd.isna(text) else [int(word) for word in str(text).split()]
    runs = np.split(values, np.flatnonzero(np.diff(values) != 1) + 1)
    return ", ".join(
        f"{run[0]}–{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs
    )


def render_section(name):
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(HERE / "figures"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["duration"] = format_duration
    environment.filters["number"] = format_number
    environment.globals["format_ranges"] = format_ranges
    environment.filters["f"] = format
    environment.globals["has_report"] = lambda name: (ROOT / "reports" / f"{name}.csv").exists()
    records = [load_record(file.stem) for file in sorted(RECORDS.glob("*.json"))]
    return environment.get_template(f"{name}.md.jinja").render(
        record=load_record, records=records, report=load_report, table=format_table, np=np, pd=pd
    )


def render_pages():
    """Render the text of each generated file."""
    readme = GENERATED.sub(lambda match: match[1] + render_section(match[2]), README.read_text())
    return {PAGE: render_section("page"), README: readme}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*")
    parser.add_argument("--check", action="store_true")
    options = parser.parse_args()
    if options.sections:
        print(*map(render_section, options.sections), sep="\n")
        return
    for file, text in render_pages().items():
        if not options.check:
            file.write_text(text)
        elif file.read_text() != text:
            sys.exit(f"{file.name} is out of date; run ./run python benchmarks/figures.py")


if __name__ == "__main__":
    main()
