"""Readers of format 1."""
