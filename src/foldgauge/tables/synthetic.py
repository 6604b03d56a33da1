"""A synthetic table with the CASP table's columns, for tests and offline runs."""

import numpy as np
import pandas as pd

_DECOYS_PER_PROTEIN = 40


def generate_synthetic_table(n_rows: int, seed: int) -> pd.DataFrame:
    """Generate decoys that cluster by protein, and whose surface area grows with their RMSD."""
    rng = np.random.default_rng(seed)
    n_proteins = max(n_rows // _DECOYS_PER_PROTEIN, 1)
    protein = rng.integers(n_proteins, size=n_rows)

    def sample_factor(protein_sigma: float, decoy_sigma: float) -> np.ndarray:
        protein_factors = rng.lognormal(0, protein_sigma, n_proteins)
        return protein_factors[protein] * rng.lognormal(0, decoy_sigma, n_rows)

    size = sample_factor(0.35, 0.005)
    misfolded = rng.random(n_rows) < rng.beta(0.8, 1, n_proteins)[protein]
    rmsd = np.where(misfolded, 15 * sample_factor(0.15, 0.12), 2.6 * sample_factor(0.35, 0.2)).clip(
        max=20.999
    )
    expansion = 1 + 0.01 * rmsd
    area = 8500 * size * expansion * sample_factor(0.05, 0.03)
    non_polar = 0.26 * expansion**1.5 * sample_factor(0.12, 0.05)
    columns = {
        "RMSD": rmsd,
        "F1": area,
        "F2": area * non_polar,
        "F3": non_polar,
        "F4": 0.035 * area * non_polar / expansion * sample_factor(0.1, 0.03),
        "F5": 139 * area * sample_factor(0.02, 0.005),
        "F6": 0.0145 * area * sample_factor(0.08, 0.03),
        "F7": 3800 * size**0.7 * expansion * sample_factor(0.05, 0.02),
        "F8": np.round(50 * size * expansion * sample_factor(0.5, 0.1)),
        "F9": 46 - 11 * size**0.8 * sample_factor(0.05, 0.02),
    }
    return pd.DataFrame(columns).round(5)
