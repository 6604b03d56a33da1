"""Detects and summarizes a structure predictor's confidence metrics."""
