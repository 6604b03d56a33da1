"""The output of each structure predictor: its samples, their confidence files, and its tokens."""

from foldgauge.structures.predictors.confidence import SampleConfidence, read_confidence

__all__ = ["SampleConfidence", "read_confidence"]
