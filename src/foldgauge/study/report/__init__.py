"""Turns the study's records into the leaderboard, the figures and the page."""

from foldgauge.study.layout import Study
from foldgauge.study.report.csv_export import write_tables
from foldgauge.study.report.page import write_page
from foldgauge.study.report.results import StudyResults


def main() -> None:
    """Write the report's tables and page."""
    results = StudyResults(Study())
    write_tables(results)
    write_page(results)
