"""Fits the scorer's potentials and networks."""
