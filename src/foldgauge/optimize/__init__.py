"""Bound-constrained global minimisation with a SciPy-like interface."""

from foldgauge.optimize.driver import DEFAULT_METHOD, METHODS, MIN_POPULATION, MethodName, minimize

__all__ = ["DEFAULT_METHOD", "METHODS", "MIN_POPULATION", "MethodName", "minimize"]
