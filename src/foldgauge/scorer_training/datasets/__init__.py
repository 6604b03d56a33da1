"""Builds labeled training examples from decoys, distortions and docking poses."""
