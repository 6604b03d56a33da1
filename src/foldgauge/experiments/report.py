"""The `report` stage: builds reports/optimizers from the records."""

from importlib import import_module

from foldgauge.experiments.layout import PARAMS, REPORTS, list_selected_experiments, read_records
from foldgauge.pipeline.page import Page


def main() -> None:
    """Write the page, with one section per listed experiment."""
    introduction = f"Seeded, repeated experiments, configured in {PARAMS.as_posix()}."
    page = Page("Optimisers", f"{introduction} Each section defines its methods and measures.")
    for name in list_selected_experiments():
        report = import_module(f"foldgauge.experiments.{name}.report").report
        report(read_records(name), page, REPORTS / name)
    page.write(REPORTS / "index.html")
