"""Computes the metrics of a model whose residues are paired with its native's."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldgauge.structures.matching.pairing import Pairing
from foldgauge.structures.metrics import lddt, superposition
from foldgauge.structures.metrics.dockq import DockingScores, score_docking
from foldgauge.structures.nucleotides import FIRST_NUCLEOTIDE, IS_COMMON_ATOM

MEASURES = ("rmsd", "gdt_ts", "tm_score", "lddt")


class Comparison(NamedTuple):
    """The accuracy of one model.

    RMSD is in Å, over matched Cα atoms. The other scores are in [0, 1], over `native_residues`.
    Nucleotides count in `lddt` and `docking`; in the other fields, only if there is no protein.
    """

    rmsd: float
    gdt_ts: float
    tm_score: float
    lddt: float
    residue_lddt: NDArray[np.float64]
    """The lDDT of each model residue; NaN if it is unmatched."""
    residue_distance: NDArray[np.float64]
    """Each residue's Cα distance in Å, in the superposition with the maximum TM-score."""
    residue_deviation: NDArray[np.float64]
    """Each residue's Cα distance in Å, in the least-squares superposition."""
    matched: int
    """The number of matched residues."""
    native_residues: int
    """The native's residue count, excluding chain copies beyond the model's."""
    chains: str
    """The mapping from model to native chains, as in `A:C B:D`."""
    docking: DockingScores | None
    """None unless matched chains are in contact in the native."""
    native_rows: NDArray[np.intp]
    """The native row of each model residue, or −1."""
    identity: float
    """The fraction of matched residues with identical types."""
    matched_nucleotides: int = 0

    def measures(self) -> dict[str, float]:
        """Return RMSD, GDT_TS, TM-score and lDDT by name."""
        return {name: float(getattr(self, name)) for name in MEASURES}


def measure_accuracy(pairing: Pairing, counts: lddt.LddtCounts) -> Comparison:
    """Compute all metrics. `counts` are the lDDT tests of all the native's neighbors."""
    model, native = pairing.model, pairing.native.polymers
    rows, native_rows = pairing.rows, pairing.native_rows
    is_nucleotide = native.types >= FIRST_NUCLEOTIDE
    residue_count = int(pairing.counted[is_nucleotide == pairing.is_nucleic].sum())
    moving, fixed = model.ca[rows], native.ca[native_rows]
    gdt_ts, tm_score, distances = superposition.compute_gdt_and_tm(
        moving, fixed, residue_count, is_nucleic=pairing.is_nucleic
    )
    errors = superposition.compute_deviations(moving, fixed)
    by_residue = np.full((3, len(model)), np.nan)
    by_residue[:, rows] = counts.compute_per_residue(len(native))[native_rows], distances, errors
    native_row_by_residue = np.full(len(model), -1)
    native_row_by_residue[rows] = native_rows
    is_protein = model.types < FIRST_NUCLEOTIDE
    return Comparison(
        rmsd=float(np.sqrt((errors**2).mean())),
        gdt_ts=float(gdt_ts),
        tm_score=float(tm_score),
        lddt=counts.compute_global(),
        residue_lddt=by_residue[0, is_protein],
        residue_distance=by_residue[1, is_protein],
        residue_deviation=by_residue[2, is_protein],
        matched=len(rows),
        native_residues=residue_count,
        chains=pairing.chains,
        docking=score_docking(model, pairing.native, pairing.partners, counts),
        native_rows=native_row_by_residue[is_protein],
        identity=float((model.types[rows] == native.types[native_rows]).mean()),
        matched_nucleotides=int((pairing.partners[is_nucleotide] >= 0).sum()),
    )


def mark_scored_atoms(pairing: Pairing) -> np.ndarray:
    """Return the (n, slots) mask of native atoms, without the side chains of substitutions."""
    model, native, partners = pairing.model, pairing.native.polymers, pairing.partners
    scored = native.present.copy()
    substituted = (partners >= 0) & (model.types[partners] != native.types)
    scored[substituted] &= IS_COMMON_ATOM[model.types[partners[substituted]], : scored.shape[1]]
    return scored


def count_preserved_distances(
    pairing: Pairing, neighbors: lddt.ResidueNeighbors
) -> lddt.LddtCounts:
    """Run the lDDT tests of the counted residues among the native's `neighbors`."""
    counted = pairing.counted
    scored = mark_scored_atoms(pairing) & counted[:, None]
    neighbors = neighbors if counted.all() else neighbors.select_residues(counted)
    native = pairing.native.polymers
    return lddt.count_preserved(pairing.model, pairing.partners, native, scored, neighbors)
