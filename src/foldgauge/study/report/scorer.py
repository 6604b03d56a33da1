"""Compares the study's regressors with the shipped scorer on the same test decoys."""

import numpy as np
import pandas as pd

from foldgauge.evaluation.assess import compute_per_protein_metrics
from foldgauge.evaluation.comparisons import compare_with_best
from foldgauge.pipeline.page import Page
from foldgauge.study.report.results import StudyResults

_SCORER = "the shipped scorer"
_SUBSETS = {
    0: "Targets with no relative in a directory named train",
    1: "Targets in a directory named train, or related to one: possible training data",
}


def read_described_test_rows(results: StudyResults) -> pd.DataFrame:
    """Read the test rows of the `describe` stage's table."""
    names = {"file": str, "target": str}  # A target ID such as 1e10 must stay a string.
    return pd.read_csv(results.study.described, converters=names).iloc[results.split.test]


def add_section(page: Page, results: StudyResults) -> None:
    """Add the comparison, if the study was trained on structures."""
    if not results.from_structures or "regression" not in results.by_task:
        return
    page.add_heading("Comparison with the shipped scorer")
    page.add_notice(
        "The scorer behind foldgauge score was not retrained here. It learned from public decoy "
        "sets (CAMEO, CASP, Decoys 'R' Us, Rosetta, I-TASSER, and AlphaFold and Boltz models), "
        "and reads pLDDT where a file has it. For any target of those sets its error is too low. "
        "Its training data is in directories named train, so such targets are shown separately; "
        "foldgauge can't recognise them under other names."
    )
    described = read_described_test_rows(results)
    for related, title in _SUBSETS.items():
        rows = (
            (described["related_to_train"] == related) & described["scorer_rmsd"].notna()
        ).to_numpy()
        if rows.any():
            page.add_subheading(title)
            page.add_text(
                f"{rows.sum():,} test decoys of {described['target'][rows].nunique()} targets."
            )
            table = _build_comparison(results, described, rows)
            page.add_table(table, dict.fromkeys(table.select_dtypes(float), ".2f"))


def _build_comparison(
    results: StudyResults, described: pd.DataFrame, rows: np.ndarray
) -> pd.DataFrame:
    predictions = {_SCORER: described["scorer_rmsd"].to_numpy()[rows]} | {
        record.params["model"]: results.predictions[record.name]["predicted"][rows]
        for record in results.by_task["regression"]
    }
    y_true = results.get_y_true("regression")[rows]
    protein_ids = described["target"].to_numpy(str)[rows]
    squared_errors = {name: (values - y_true) ** 2 for name, values in predictions.items()}
    params, blocks = results.study.params, results.split.test_blocks[rows]
    pairs = compare_with_best(
        squared_errors,
        _SCORER,
        blocks,
        root=True,
        resamples=params.evaluation.bootstrap,
        seed=params.seed,
    )
    differences = {
        p.model: f"{p.difference:+z.2f} ({p.low:+z.2f} to {p.high:+z.2f})" for p in pairs
    }
    lines = [
        {
            "Model": name,
            "RMSE, Å": np.sqrt(squared_errors[name].mean()),
            "Difference from the scorer, Å": differences.get(name),
            "MAE, Å": np.abs(values - y_true).mean(),
            "Pearson, per target": ranking.get("target_pearson"),
            "Top-1 loss, Å": ranking.get("top1_loss"),
        }
        for name, values in predictions.items()
        for ranking in [compute_per_protein_metrics(protein_ids, y_true, values)]
    ]
    return pd.DataFrame(lines).sort_values("RMSE, Å").dropna(axis="columns", how="all")
