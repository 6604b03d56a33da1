"""Extracts residue and interface features from coordinates and from a language model."""
