"""Sequence alignment, chain mapping and homology detection."""
