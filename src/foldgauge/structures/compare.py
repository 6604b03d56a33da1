"""Measures the true accuracy of a model against its native structure."""

import numpy as np

from foldgauge.structures.batch import BatchResult
from foldgauge.structures.comparison_tables import ComparisonOptions, compare_all
from foldgauge.structures.matching.pairing import AlignmentMode, pair_structures
from foldgauge.structures.metrics.accuracy import (
    Comparison,
    count_preserved_distances,
    measure_accuracy,
)
from foldgauge.structures.metrics.dockq import DockingScores, score_docking
from foldgauge.structures.metrics.superposition import compute_rmsd
from foldgauge.structures.native import Groups, Native
from foldgauge.structures.read import Inputs
from foldgauge.structures.sources import LIMITS, Limits
from foldgauge.structures.structure import Structure
from foldgauge.structures.targets import NativeInputs
from foldgauge.tables.rows import convert_to_frame


def compare(
    model: Structure, native: Structure | Native, alignment: AlignmentMode = "sequence"
) -> Comparison:
    """Compute all accuracy metrics of one model.

    Parameters
    ----------
    model : Structure
    native : Structure or Native
        A `Native` supports chain groups, and is faster when it is reused.
    alignment : {"sequence", "structure"}
        What pairs the residues: their sequences, or their coordinates alone, as in TM-align.

    Returns
    -------
    Comparison

    Raises
    ------
    InputError
        If the model is of another protein or chirality, or has under three residues.

    Examples
    --------
    >>> from foldgauge.structures.example import helices
    >>> result = compare(helices()[:15], helices())
    >>> result.matched, result.native_residues, result.gdt_ts, result.chains
    (15, 20, 0.75, 'A:A')
    """
    pairing = pair_structures(model, native, alignment)
    return measure_accuracy(pairing, count_preserved_distances(pairing, pairing.native.neighbors))


def compute_dockq(model: Structure, native: Structure | Native) -> DockingScores | None:
    """Compute only the `docking` field of `compare`, which is faster.

    Examples
    --------
    >>> from foldgauge.structures.example import helices
    >>> native = Native(helices(chains=2))
    >>> (interface,) = compute_dockq(helices(chains=2, apart=100), native).interfaces
    >>> interface.native_chains, interface.fnat, round(interface.ligand_rmsd)
    (('A', 'B'), 0.0, 92)
    """
    pairing = pair_structures(model, native)
    counts = count_preserved_distances(pairing, pairing.native.neighbors_across)
    return score_docking(pairing.model, pairing.native, pairing.partners, counts)


def find_matched_rows(
    model: Structure, native: Structure | Native
) -> tuple[np.ndarray, np.ndarray]:
    """Return the model rows and the native rows that `compare` matches."""
    pairing = pair_structures(model, native)
    return pairing.rows, pairing.native_rows


def compute_matched_rmsd(model: Structure, native: Structure | Native) -> float:
    """Compute only the `rmsd` field of `compare`, in Å."""
    pairing = pair_structures(model, native)
    moving, fixed = pairing.model.ca[pairing.rows], pairing.native.polymers.ca[pairing.native_rows]
    return compute_rmsd(moving, fixed)


def compare_files(
    native: NativeInputs,
    paths: Inputs,
    *,
    groups: Groups = (),
    alignment: AlignmentMode = "sequence",
    limits: Limits = LIMITS,
    workers: int | None = None,
) -> BatchResult:
    """Return the table of `foldgauge compare`, and the skipped inputs.

    Parameters
    ----------
    native, paths, groups, alignment, limits, workers
        As for `foldgauge.compare`, whose `models` is `paths`.

    Returns
    -------
    BatchResult
        The `table`, and a list of `problems`.

    Raises
    ------
    InputError
        If a native is unreadable, `groups` is invalid, or a limit on the whole call is exceeded.

    Examples
    --------
    >>> from foldgauge.structures.example import helices
    >>> table, problems = compare_files(helices(), [helices()[:10], "absent.pdb"])
    >>> table["matched"].tolist(), str(problems[0])
    ([10], 'absent.pdb: No such file or directory')
    """
    tables = compare_all(native, paths, ComparisonOptions(groups, alignment), limits, workers)
    return BatchResult(convert_to_frame(tables.models), tables.problems)
