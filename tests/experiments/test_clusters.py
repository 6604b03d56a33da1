import pandas as pd

from foldgauge.experiments.clusters.report import tabulate_winners


def test_tabulate_winners_assigns_size_to_unique_best_method_or_tie():
    runs = pd.DataFrame(
        [
            (4, "ga", -3.0, -5.0, -4.0),
            (4, "de", -2.0, -5.00001, -4.5),
            (5, "ga", -3.0, -6.0, -5.0),
            (5, "de", -4.0, -7.0, -6.0),
        ],
        columns=["atoms", "method", "best_found", "best_relaxed", "mean_relaxed"],
    )
    assert tabulate_winners(runs).to_dict("list") == {
        "method": ["ga", "de", "tie"],
        "published": ["6 11 16 21", "2 4 7 9 15 17", ""],
        "best before relaxing": ["4", "5", ""],
        "best after relaxing": ["", "5", "4"],
        "mean after relaxing": ["", "4 5", ""],
    }
