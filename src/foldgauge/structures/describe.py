"""Physicochemical descriptors of a model, as defined in docs/describing.md.

The first nine are analogues of the CASP table's F1–F9, which have no published definition. The two
sets are not interchangeable as features.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from foldgauge.structures import geometry
from foldgauge.structures.batch import BatchResult, build_table, log_dropped, map_models_by_file
from foldgauge.structures.compare import compute_matched_rmsd
from foldgauge.structures.metrics import shape
from foldgauge.structures.metrics.surface import compute_accessible_area
from foldgauge.structures.native import Native
from foldgauge.structures.read import Inputs
from foldgauge.structures.residues import CB, CHARGE, LETTERS, MASS, NONPOLAR_ATOM, N, O
from foldgauge.structures.sources import LIMITS, Limits
from foldgauge.structures.structure import Structure
from foldgauge.structures.targets import NativeInputs, find_natives

_MAX_BURIED_EXPOSURE = 0.2  # fraction of a residue's maximum area
_HYDROGEN_BOND, _CLASH, _CONTACT = 3.5, 3.0, 4.5  # Å between heavy atoms


def describe(structure: Structure) -> dict[str, float]:
    """Compute the descriptors of one model.

    Parameters
    ----------
    structure : Structure

    Returns
    -------
    dict
        Descriptors by name. Areas are in Å², and distances in Å.

    Raises
    ------
    InputError
        If `structure` lacks its sequence, backbone or side chains, or has a D-chain.

    Examples
    --------
    >>> from foldgauge.structures.example import helices
    >>> describe(helices())["residues"]
    20
    """
    structure.require_all_atoms()
    areas = compute_accessible_area(structure)
    descriptors = _compute_casp_analogues(structure, areas)
    descriptors |= _compute_shape_descriptors(structure, areas)
    return descriptors | _compute_contact_descriptors(structure)


def describe_files(
    paths: Inputs,
    natives: NativeInputs | None = None,
    *,
    limits: Limits = LIMITS,
    workers: int | None = None,
    watch: Callable[[int], None] | None = None,
) -> BatchResult:
    """Return the table of `foldgauge describe`, and the skipped inputs.

    Parameters
    ----------
    paths, natives, limits, workers
        As for `foldgauge.describe`, whose `models` and `native` are `paths` and `natives`.
    watch : callable, optional
        Receives the number of completed models, and may raise to cancel the call.

    Returns
    -------
    BatchResult
        The `table`, and a list of `problems`.

    Raises
    ------
    InputError
        If a native is unreadable, or a limit on the whole call is exceeded.

    Examples
    --------
    >>> from foldgauge.structures.example import helices
    >>> table, problems = describe_files(helices(), natives=helices())
    >>> table["RMSD"].round(3).tolist(), problems
    ([0.0], [])
    """
    references = None if natives is None else find_natives(natives, limits)

    def select_function(file: str) -> Callable[[Structure], dict[str, Any]] | None:
        if references is None:
            return describe
        if (target_id := references.find_target_id(file)) is None:
            return None
        return partial(_describe_with_labels, target_id, Native(references.by_target[target_id]))

    dropped = references.count_dropped() if references else Counter()
    rows, problems = map_models_by_file(select_function, paths, limits, workers, watch, dropped)
    log_dropped(dropped)
    return BatchResult(build_table(rows, rows[0].value if rows else []), problems)


def _describe_with_labels(target_id: str, native: Native, structure: Structure) -> dict[str, Any]:
    descriptors = describe(structure)
    return {"target": target_id, "RMSD": compute_matched_rmsd(structure, native), **descriptors}


def _compute_casp_analogues(structure: Structure, areas: np.ndarray) -> dict[str, float]:
    types, ca = structure.types, np.ascontiguousarray(structure.ca)
    by_residue, total = areas.sum(axis=1), areas.sum()
    nonpolar_area = (areas * NONPOLAR_ATOM[types]).sum()
    nonpolar = shape.NONPOLAR_RESIDUE[types]
    preferred = shape.predict_secondary_structure(types)
    preferred *= _mark_unbroken_windows(structure)[:, None]
    return {
        "total_area": total,
        "nonpolar_area": nonpolar_area,
        "nonpolar_residue_share": by_residue[nonpolar].sum() / total,
        "nonpolar_atom_share": nonpolar_area / total,
        "mass_weighted_area": by_residue @ MASS[types].sum(axis=1),
        "area_deviation": np.abs(shape.STANDARD_AREA[types] - by_residue).mean(),
        "pair_distance": shape.compute_rms_pair_distance(ca),
        "secondary_structure_penalty": shape.compute_secondary_structure_penalty(ca, preferred),
        "nonpolar_spread": shape.compute_rms_radius(ca, nonpolar),
    }


def _mark_unbroken_windows(structure: Structure) -> np.ndarray:
    linked = structure.linked
    return linked[:-2] & linked[1:-1] & linked[2:]


def _compute_shape_descriptors(structure: Structure, areas: np.ndarray) -> dict[str, float]:
    types, count, ca = structure.types, len(structure), np.ascontiguousarray(structure.ca)
    buried = areas.sum(axis=1) < _MAX_BURIED_EXPOSURE * shape.STANDARD_AREA[types]
    windows = np.flatnonzero(_mark_unbroken_windows(structure)).tolist()
    scores = [shape.score_secondary_structure(ca, i) for i in windows]
    helix, strand = np.sum([(0, 0), *scores], axis=0)
    phi = geometry.compute_backbone_torsions(structure)[:, 0]
    return {
        "residues": count,
        "swelling": geometry.compute_gyration_radius(ca) / geometry.estimate_globular_radius(count),
        "area_per_residue": areas.sum() / count,
        "buried_share": buried.mean(),
        "buried_charge_share": (buried & (CHARGE[types] != 0)).mean(),
        "helix_share": helix / count,
        "strand_share": strand / count,
        "positive_phi_share": ((phi > 0) & (types != LETTERS.index("G"))).mean(),
        "breaks": int((~structure.linked & (structure.chains[1:] == structure.chains[:-1])).sum()),
    }


def _compute_contact_descriptors(structure: Structure) -> dict[str, float]:
    """Count atom contacts per residue, between residues at least three positions apart."""
    residues, slots = np.nonzero(structure.present)
    points = structure.atoms[residues, slots]
    pairs = KDTree(points).query_pairs(_CONTACT, output_type="ndarray")
    pairs = pairs[np.diff(residues[pairs])[:, 0] >= 3]
    separations = np.diff(residues[pairs])[:, 0]
    distances = np.linalg.norm(np.diff(points[pairs], axis=1)[:, 0], axis=1)
    nonpolar = NONPOLAR_ATOM[structure.types[residues], slots][pairs]
    slot_pairs = np.sort(slots[pairs], axis=1)
    counts = {
        "contacts": len(pairs),
        "nonpolar_contacts": (nonpolar.all(axis=1) & (slot_pairs[:, 0] >= CB)).sum(),
        "hydrogen_bonds": ((slot_pairs == (N, O)).all(axis=1) & (distances < _HYDROGEN_BOND)).sum(),
        "clashes": (nonpolar.any(axis=1) & (distances < _CLASH)).sum(),
    }
    return {f"{name}_per_residue": count / len(structure) for name, count in counts.items()} | {
        "contact_order": separations.sum() / max(len(pairs), 1) / len(structure)
    }
