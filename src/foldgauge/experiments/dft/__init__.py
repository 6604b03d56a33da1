"""Relaxation of the best clusters with an ASE calculator."""
