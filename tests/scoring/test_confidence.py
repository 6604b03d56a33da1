import numpy as np
import pytest

from foldgauge.scoring.heads.complexes import (
    PairConfidence,
    adjust_logits_by_confidence,
    convert_to_class_probabilities,
)
from foldgauge.scoring.scorer import shipped_scorer

GEOMETRY_LOGITS = np.array([1.0, 0.7, 0.2])


def predict_class_probabilities(iptm, ipsae=np.nan):
    """Return the probability of each DockQ class, from incorrect to high quality."""
    calibration = shipped_scorer().interfaces.calibration
    return convert_to_class_probabilities(
        adjust_logits_by_confidence(
            calibration, GEOMETRY_LOGITS, PairConfidence(iptm, ipsae, np.nan)
        )
    )


def test_adjust_logits_matches_alphafold_iptm_bands():
    """AlphaFold 3's docs/output.md: under 0.6 suggests a failure, and over 0.8 is confident."""
    assert predict_class_probabilities(0.55)[0] > 0.5 > predict_class_probabilities(0.85)[0]


def test_class_probabilities_are_valid_and_increase_with_iptm():
    table = np.array([predict_class_probabilities(iptm) for iptm in np.linspace(0, 1, 11)])
    assert (table >= 0).all()
    assert table.sum(axis=1) == pytest.approx(1)
    assert (np.diff(table[:, 0]) < 0).all()


def test_adjust_logits_averages_ipsae_with_iptm():
    assert (
        predict_class_probabilities(0.6, ipsae=0.9)[0]
        < predict_class_probabilities(0.6)[0]
        < predict_class_probabilities(0.6, ipsae=0.1)[0]
    )
