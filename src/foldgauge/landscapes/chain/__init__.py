"""Protein folding by minimising six physicochemical terms (Kumar & Rana 2016, eq. 5).

This is a benchmark for optimisers, and is not competitive with modern structure predictors.
"""
