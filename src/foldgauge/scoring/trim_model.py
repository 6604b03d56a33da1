"""Trims one model: selects its residues, finds its domains, and serializes the result."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from foldgauge.errors import InputError
from foldgauge.scoring.assessment import Assessment
from foldgauge.scoring.confidence.plddt import ConfidenceMode
from foldgauge.scoring.domain_selection import (
    MAX_ERROR,
    find_pae_domains,
    find_rigid_domains,
    merge_docked_domains,
    select_reliable_residues,
)
from foldgauge.scoring.features.backbone import get_chain_indices
from foldgauge.scoring.features.geometry import ModelGeometry
from foldgauge.scoring.features.geometry_validation import MIN_RESIDUES, require_protein
from foldgauge.scoring.heads.chains import assess_chain
from foldgauge.scoring.heads.residues import PLDDT, estimate_residue_error
from foldgauge.scoring.scorer import AnyScorer, ResiduePrediction, Scorer, shipped_scorer
from foldgauge.scoring.trimmed_system import select_molecules
from foldgauge.structures.predictors import read_confidence
from foldgauge.structures.serialization import find_chain_aliases
from foldgauge.structures.structure import Structure

if TYPE_CHECKING:
    from foldgauge.scoring.features.language_model import LanguageModel

# The predicted DockQ from which two chains count as docked. Of the training homodimers with ipTM,
# it rejects 16 of 19 incorrect ones, and accepts 102 of 106 of medium or high quality.
_MIN_DOCKQ = 0.3
_RMSD_COLUMNS = "predicted_rmsd", "lower_90", "upper_90"


@dataclass(frozen=True)
class TrimOptions:
    """The validated parameters of `foldgauge.trim`. No `scorer` means the shipped one."""

    max_error: float | None
    keep: float | None
    b_factors: bool
    split_domains: bool
    confidence: ConfidenceMode
    scorer: AnyScorer | None
    language: LanguageModel | None

    def __post_init__(self) -> None:
        if self.keep is not None and self.max_error is not None:
            raise InputError("max_error and keep are mutually exclusive")
        if self.keep is not None and not 0 < self.keep <= 1:
            raise InputError(f"keep must be in (0, 1], got {self.keep}")
        if self.max_error is not None and not self.max_error > 0:
            raise InputError(f"max_error must be a positive number of Å, got {self.max_error}")
        self.get_scorer()

    def get_scorer(self) -> Scorer:
        """Return the scorer, or raise InputError if it has no residue networks."""
        if not isinstance(scorer := self.scorer or shipped_scorer(), Scorer):
            raise InputError("this scorer can't predict the RMSD of a part; train it again")
        return scorer


class TrimmedModel(NamedTuple):
    """The selected residues and their errors, the rows of their table, and their file."""

    structure: Structure
    errors: np.ndarray
    parts: list[dict[str, str | float]]
    notes: list[str]
    content: bytes


def trim_structure(options: TrimOptions, file_name: str, structure: Structure) -> TrimmedModel:
    """Trim `structure`, and serialize it in the format of `file_name` unless that is empty."""
    scorer, confidence = options.get_scorer(), options.confidence
    require_protein(structure)
    geometry = ModelGeometry(scorer.potentials, structure)
    residues = scorer.predict_residues(geometry, confidence, options.language)
    errors, chains = estimate_residue_error(residues.quality), get_chain_indices(structure)
    selected = _select_residues(errors, chains, options.max_error or MAX_ERROR, options.keep)
    domains, notes = _find_domains(scorer, residues, selected, confidence)

    trimmed = select_molecules(structure, selected)
    selected_rows = np.flatnonzero(selected)
    overall = _assess_part(scorer, residues, selected_rows, confidence)
    parts: list[dict[str, str | float]] = []
    for number, rows in enumerate([selected_rows, *domains]):
        is_all = len(rows) == len(selected_rows)
        assessment = overall if is_all else _assess_part(scorer, residues, rows, confidence)
        parts.append(
            {
                "part": f"domain {number}" if number else "all",
                "ranges": trimmed.format_rows(rows),
                "residues": len(rows),
                **{name: getattr(assessment, name) for name in _RMSD_COLUMNS},
            }
        )
    if options.split_domains:
        for part, name in zip(parts, ["", *trimmed.list_domain_chains(len(domains))], strict=True):
            part["chain"] = name
    for part in parts:
        part["removed"] = trimmed.describe_removed() if part is parts[0] else ""

    content = b""
    if file_name:
        if options.b_factors:
            trimmed = trimmed.assign_b_factors(errors, PLDDT in residues.evidence)
        if options.split_domains:
            trimmed = trimmed.split_domains(domains)
        content = trimmed.serialize(file_name, options.b_factors)
        written_chains = trimmed.system.chains[trimmed.anchors >= 0].tolist()
        aliases = find_chain_aliases(written_chains, file_name)
        notes += [f"chain {name} is written as {alias}" for name, alias in aliases.items()]
    return TrimmedModel(structure[selected], errors[selected], parts, notes, content)


def _select_residues(
    errors: np.ndarray, chains: np.ndarray, max_error: float, keep: float | None
) -> np.ndarray:
    if keep is not None:
        sorted_errors = np.sort(errors)
        index = bisect_left(
            sorted_errors,
            keep,
            key=lambda threshold: select_reliable_residues(errors, chains, threshold).mean(),
        )
        max_error = sorted_errors[min(index, len(sorted_errors) - 1)]
    selected = select_reliable_residues(errors, chains, max_error)
    if selected.sum() < MIN_RESIDUES:
        raise InputError(
            f"fewer than {MIN_RESIDUES} residues have a predicted error within {max_error:.3g} Å "
            f"(the median is {np.median(errors):.1f} Å); increase max_error, or set keep"
        )
    return selected


def _find_domains(
    scorer: Scorer, residues: ResiduePrediction, selected: np.ndarray, confidence: ConfidenceMode
) -> tuple[list[np.ndarray], list[str]]:
    """Return the rows of each rigid domain, and notes on the confidence files and the docking."""
    structure = residues.geometry.structure
    pae, notes = None, []
    if confidence != "none":
        sample = read_confidence(structure)
        pae, notes = sample.pae, list(sample.notes)
    domains = []
    chains = {name: rows for name, rows in structure.chain_rows.items() if selected[rows].any()}
    for rows in chains.values():
        if pae is None:
            subset = rows[selected[rows]]
            domains += [subset[domain] for domain in find_rigid_domains(structure.ca[subset])]
        else:
            indices = find_pae_domains(pae[np.ix_(rows, rows)], structure.ca[rows], selected[rows])
            domains += [rows[domain] for domain in indices]
    if len(chains) == 1:
        return domains, notes

    chain_indices = {name: index for index, name in enumerate(structure.chain_rows)}
    docked_pairs = {
        (chain_indices[interface.chain], chain_indices[interface.partner])
        for interface in scorer.assess_model(residues, confidence).interfaces
        if interface.predicted_dockq >= _MIN_DOCKQ
    }
    row_chains = get_chain_indices(structure)
    domains = merge_docked_domains(domains, structure.ca, row_chains, docked_pairs, pae)
    return domains, notes + _describe_undocked_chains(list(chains), domains, structure)


def _describe_undocked_chains(
    names: Sequence[str], domains: Sequence[np.ndarray], structure: Structure
) -> list[str]:
    chains = get_chain_indices(structure)
    is_docked = np.zeros(len(structure), dtype=bool)
    for rows in domains:
        is_docked[rows] = np.ptp(chains[rows]) > 0
    undocked = [name for name in names if not is_docked[structure.chain_rows[name]].any()]
    if not undocked:
        return []
    subject = f"chain{'s' * (len(undocked) > 1)} {', '.join(undocked)}"
    return [f"{subject} may be docked incorrectly: no domain is shared with another chain"]


def _assess_part(
    scorer: Scorer, residues: ResiduePrediction, rows: np.ndarray, confidence: ConfidenceMode
) -> Assessment:
    geometry = residues.geometry
    if np.ptp(geometry.chains[rows]):  # A complex's score includes its interfaces.
        return scorer.predict(geometry.structure[np.sort(rows)], confidence)
    fraction = len(rows) / len(geometry.chain_rows[geometry.chains[rows[0]]])
    points, quality = geometry.structure.ca[rows], residues.quality[rows]
    return assess_chain(scorer.chains, points, quality, residues.evidence, fraction)
