"""Selects the one mapping of chains and residues that all metrics of a comparison use."""

from typing import Literal, NamedTuple

import numpy as np

from foldgauge.errors import InputError, require_choice
from foldgauge.structures.matching.candidates import (
    ChainCandidates,
    find_candidates,
    find_structural_candidates,
)
from foldgauge.structures.matching.chain_mapping import collect_mapped_rows, map_chains_by_position
from foldgauge.structures.metrics.dockq import optimize_chain_mapping
from foldgauge.structures.native import Native
from foldgauge.structures.nucleotides import FIRST_NUCLEOTIDE
from foldgauge.structures.polymers import extract_polymers
from foldgauge.structures.structure import Structure

type AlignmentMode = Literal["sequence", "structure"]

ALIGNMENT_MODES = {"sequence": find_candidates, "structure": find_structural_candidates}


class Pairing(NamedTuple):
    """The corresponding residues of a model and its native."""

    model: Structure
    """The model's rows, followed by its nucleotides if the native has any."""
    native: Native
    candidates: ChainCandidates
    partners: np.ndarray
    """The model row of each native row, or −1."""
    rows: np.ndarray
    native_rows: np.ndarray
    """With `rows`, the pairs to superpose: amino acids, or nucleotides if `is_nucleic`."""
    is_nucleic: bool
    """Whether either structure has no protein."""
    counted: np.ndarray
    """The mask of native rows to score."""
    chains: str


def pair_structures(
    model: Structure, native: Structure | Native, alignment: AlignmentMode = "sequence"
) -> Pairing:
    """Pair chains and residues; raise InputError if the molecules are different."""
    require_choice("alignment", alignment, ALIGNMENT_MODES)
    native = native if isinstance(native, Native) else Native(native)
    reference, is_nucleic = native.polymers, not (len(model) and len(native.structure))
    if reference is not native.structure:
        model = extract_polymers(model)
    elif not len(model):
        raise InputError("it has no protein, and the native has no nucleic acid")
    if min(len(model), len(reference)) < 3:
        raise InputError("a superposition needs three residues or more, in model and native")
    candidates = ALIGNMENT_MODES[alignment](model, reference, native.chains)
    mapping = map_chains_by_position(model, reference, candidates, native.grouped)
    mapping = sorted(optimize_chain_mapping(model, native, candidates, mapping))
    pairs = collect_mapped_rows(candidates, mapping)
    partners = np.full(len(reference), -1)
    partners[pairs[:, 1]] = pairs[:, 0]
    rows, native_rows = pairs[(model.types[pairs[:, 0]] >= FIRST_NUCLEOTIDE) == is_nucleic].T
    if len(rows) < 3:
        raise InputError(
            "its sequence does not match the native's"
            if alignment == "sequence"
            else "fewer than three of its residues align with the native's"
        )
    segments = [(candidates.model[i], candidates.native[j]) for i, j in mapping]
    for model_segment, native_segment in segments:
        mirrored = model.is_mirrored(model_segment.rows)
        if mirrored != reference.is_mirrored(native_segment.rows):
            raise InputError(
                f"chain {model_segment.name} is made of {'LD'[mirrored]}-amino acids, "
                f"and the native's chain {native_segment.name} of {'DL'[mirrored]}-amino acids"
            )
    chains = " ".join(f"{a.format_label(model)}:{b.format_label(reference)}" for a, b in segments)
    counted = native.counted({segment.name for _, segment in segments})
    return Pairing(
        model, native, candidates, partners, rows, native_rows, is_nucleic, counted, chains
    )
