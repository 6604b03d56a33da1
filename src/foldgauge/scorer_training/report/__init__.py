"""Evaluates the scorer's predictions against the natives and the baselines."""
