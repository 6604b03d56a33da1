"""A small synthetic protein for examples."""

import numpy as np

from foldgauge.structures.residues import CB, SLOTS, encode
from foldgauge.structures.structure import Structure

_SEQUENCE = "AGAAGGAGAAAGGAGAGGAA"
# N, Cα, C, O and Cβ about the axis of an α-helix: radius in Å, angle in degrees and height in Å.
_RESIDUE = np.array(
    [(1.56, -27, -0.92), (2.28, 0, 0), (1.68, 27, 1.07), (1.92, 20, 2.26), (3.29, 18, -0.81)]
)
_TURN, _RISE = 100.0, 1.5  # degrees and Å from one residue to the next


def helices(chains: int = 1, apart: float = 8.0) -> Structure:
    """Build parallel α-helices of 20 alanine and glycine residues, with all heavy atoms.

    Parameters
    ----------
    chains : int
        The number of helices, named A, B and so on.
    apart : float
        The distance between adjacent axes, in Å.

    Returns
    -------
    Structure

    Examples
    --------
    >>> len(helices(chains=2)), list(helices(chains=2).chain_rows)
    (40, ['A', 'B'])
    """
    steps = np.arange(len(_SEQUENCE))
    radii, angles, heights = _RESIDUE.T
    angles = np.radians(angles + _TURN * steps[:, None])
    helix = np.full((len(steps), SLOTS, 3), np.nan)
    coordinates = radii * np.cos(angles), radii * np.sin(angles), heights + _RISE * steps[:, None]
    helix[:, : CB + 1] = np.stack(coordinates, axis=-1)
    helix[[letter == "G" for letter in _SEQUENCE], CB] = np.nan
    return Structure(
        encode(_SEQUENCE * chains),
        np.concatenate([helix + np.array([apart * chain, 0, 0]) for chain in range(chains)]),
        np.repeat([chr(ord("A") + chain) for chain in range(chains)], len(steps)),
        np.tile(steps + 1, chains),
        np.full(len(steps) * chains, ""),
    )
