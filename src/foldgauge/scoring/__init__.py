"""Predicts the quality of a protein model without its native structure."""
