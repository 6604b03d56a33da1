"""Runs the final scorer on the test set, which may be empty."""

import time

import joblib

from foldgauge.parallel import track_progress
from foldgauge.scorer_training import params as workspace
from foldgauge.scorer_training.report.predictions import predict_decoys, write_predictions
from foldgauge.scoring.features.language_model import LanguageModel
from foldgauge.scoring.scorer import Scorer


def main() -> None:
    """Write the predictions for the test decoys."""
    source, start_time = workspace.load_scorer_params().language.model, time.perf_counter()
    language = LanguageModel.open(source) if source else None
    scorer = Scorer.load(workspace.SCORER)
    assert isinstance(scorer, Scorer)  # The `train` stage has just written it.
    rows = [
        row
        for decoy_set in track_progress(joblib.load(workspace.TEST_SETS), "Test targets")
        for row in predict_decoys(scorer, language, decoy_set)
    ]
    write_predictions(rows, "test", time.perf_counter() - start_time)
