"""Fits the potentials to the experimental structures."""

import time

import joblib
import numpy as np

from foldgauge.records import Curve, Record
from foldgauge.scorer_training import params as workspace
from foldgauge.scorer_training.fitting.potentials import fit_potentials
from foldgauge.scoring.storage import write_arrays


def main() -> None:
    """Write the potentials, and a record of their training."""
    params = workspace.load_scorer_params()
    natives = joblib.load(workspace.NATIVES)
    start_time = time.perf_counter()
    weights, losses = fit_potentials(natives, params.potentials.epochs, params.seed)
    write_arrays(workspace.POTENTIALS, weights)
    chunks = np.array_split(losses, min(40, len(losses)))
    curve = Curve(
        steps=np.cumsum([len(chunk) for chunk in chunks]).tolist(),
        values=[round(chunk.mean(), 3) for chunk in chunks],
    )
    Record(
        kind="potentials",
        name="potentials",
        params={"seed": params.seed, **params.potentials.model_dump()},
        metrics={
            "chains": len(natives),
            "residues": sum(map(len, natives)),
            "loss": curve.values[-1],
        },
        seconds={"fit": time.perf_counter() - start_time},
        curves={"loss": curve},
    ).write(workspace.POTENTIALS_RECORD)
