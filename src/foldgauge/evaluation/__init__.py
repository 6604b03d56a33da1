"""Metrics, confidence intervals and model comparisons."""
