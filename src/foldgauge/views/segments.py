"""Finds the segments of a model with the lowest predicted lDDT."""

import numpy as np
import pandas as pd

# Per-residue values are noisy, so they are smoothed over about one helical turn.
_WINDOW_SIZE, _MIN_LENGTH = 5, 3  # residues
_WORST_FRACTION = 0.2
_MAX_SEGMENTS = 8


def find_worst_segments(residues: pd.DataFrame) -> pd.DataFrame:
    """Return the segments in the lowest fifth of smoothed predicted lDDT, worst first.

    `residues` is the result of `Review.residues`; the columns `start` and `stop` slice its rows.

    Examples
    --------
    >>> lddt = [0.9] * 20 + [0.3] * 6 + [0.9] * 4
    >>> table = pd.DataFrame({"number": range(11, 41), "predicted_lddt": lddt})
    >>> table = table.assign(chain="A", insertion="", predicted_error=1.0)
    >>> find_worst_segments(table)[["residues", "start", "stop"]].to_numpy().tolist()
    [['A:31–36', 20, 26]]
    """
    chains = (residues["chain"] != residues["chain"].shift()).cumsum()
    by_chain = residues["predicted_lddt"].groupby(chains)
    smoothed = by_chain.rolling(_WINDOW_SIZE, 1, center=True).mean().to_numpy()
    is_low = smoothed < np.quantile(smoothed, _WORST_FRACTION, method="higher")
    segment_ids = chains.to_numpy() + np.cumsum(np.diff(is_low, prepend=False))
    measures = [name for name in residues if name.endswith(("_lddt", "_error"))]
    rows = [
        {
            "residues": _format_range(segment),
            "start": segment.index[0],
            "stop": segment.index[-1] + 1,
        }
        | segment[measures].mean().to_dict()
        for _, segment in residues[is_low].groupby(segment_ids[is_low])
        if len(segment) >= _MIN_LENGTH
    ]
    table = pd.DataFrame(rows, columns=["residues", "start", "stop", *measures])
    return table.sort_values("predicted_lddt", ignore_index=True).head(_MAX_SEGMENTS)


def _format_range(segment: pd.DataFrame) -> str:
    first, last = (f"{row.number}{row.insertion}" for row in segment.iloc[[0, -1]].itertuples())
    return f"{segment['chain'].iloc[0]}:{first}–{last}"
