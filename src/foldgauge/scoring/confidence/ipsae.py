"""Computes ipSAE, an interface confidence, from the predicted aligned errors (PAE).

Dunbrack (2025), "Rēs ipSAE loquunt", doi:10.1101/2025.02.10.637595. Unlike ipTM, it excludes
residue pairs with a high PAE, such as those of disordered termini.
"""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from foldgauge.structures.predictors import SampleConfidence
from foldgauge.structures.structure import Structure

PAE_CUTOFF = 10.0
"""Å. Only pairs of residues with a lower aligned error count."""


def compute_ipsae(
    pae: np.ndarray, chains: Mapping[str, np.ndarray], cutoff: float = PAE_CUTOFF
) -> dict[tuple[str, str], float]:
    """Return ipSAE in [0, 1] for each chain pair, as the maximum of its two directions.

    `pae[i, j]` is the error in Å of residue j when the model is aligned on residue i. `chains` maps
    each chain to its indices in `pae`, and orders the pairs. `cutoff` is in Å.

    Examples
    --------
    >>> pae = np.array([[0.0, 2.0], [1.0, 0.0]])
    >>> compute_ipsae(pae, {"A": np.array([0]), "B": np.array([1])})
    {('A', 'B'): 0.5}
    """
    scores = {name: _score_rows(pae[:, columns], cutoff) for name, columns in chains.items()}
    return {
        (first, second): float(
            max(scores[second][chains[first]].max(), scores[first][chains[second]].max())
        )
        for first, second in combinations(chains, 2)
    }


def compute_pair_ipsae(
    structure: Structure, confidence: SampleConfidence
) -> dict[tuple[str, str], float]:
    """Return each chain pair's ipSAE from the PAE, or else as the model's file states it."""
    if confidence.pae is None:
        return confidence.pair_ipsae
    return compute_ipsae(confidence.pae, structure.chain_rows)


def _score_rows(errors: np.ndarray, cutoff: float) -> np.ndarray:
    """Return each aligned residue's TM-score over the columns with an error below `cutoff`."""
    is_confident = errors < cutoff
    counts = is_confident.sum(axis=1)
    # The TM-score's distance scale (Zhang & Skolnick 2004), with a minimum of 1 Å.
    scale = np.maximum(1.24 * np.cbrt(counts - 15) - 1.8, 1.0)
    terms = 1 / (1 + np.square(errors / scale[:, None]))
    return terms.sum(axis=1, where=is_confident) / np.maximum(counts, 1)
