"""Trains and evaluates the structure scorer."""
