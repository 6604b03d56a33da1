"""Reads a model's confidence files, and matches them to its chains and residues."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from foldgauge.errors import InputError
from foldgauge.structures.predictors.base import (
    ChainKey,
    ConfidenceFile,
    ConfidenceRecord,
    ModelDirectory,
    Sample,
)
from foldgauge.structures.predictors.registry import find_predictor
from foldgauge.structures.predictors.tokens import ChainOrder, TokenizedModel
from foldgauge.structures.structure import Origin, Structure

type PairScores = dict[tuple[str, str], float]
"""Values in [0, 1], keyed as `itertools.combinations(structure.chain_rows, 2)`."""

_NOTE_SEPARATOR = " is not used: "
# Any field of a well-formed file can still have the wrong type or shape.
_FIELD_ERRORS = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError)


@dataclass(eq=False)
class SampleConfidence:
    """A predictor's confidence in one model, apart from pLDDT."""

    iptm: float | None = None
    """The whole model's, with any ligands and nucleic acids."""
    pair_iptm: PairScores = field(default_factory=dict)
    """The higher of each pair's two directions."""
    pae: np.ndarray | None = None
    """(n, n) Å: the error of the structure's residue j when it is aligned on residue i."""
    pair_ipsae: PairScores = field(default_factory=dict)
    """The ipSAE that the model's own file states."""
    notes: list[str] = field(default_factory=list)
    """One line per confidence file that is missing, corrupt or mismatched, or lacks ipTM."""


def read_confidence(structure: Structure) -> SampleConfidence:
    r"""Read ipTM and PAE from the file that `structure` was read from, and from those beside it.

    An invalid confidence file yields a note, never an exception.

    Examples
    --------
    >>> from pathlib import Path
    >>> from foldgauge.structures.read import read_structure
    >>> _ = Path("job_model_0.pdb").write_text(
    ...     "ATOM      1  CA  GLY A   1       1.000   0.000   0.000\n"
    ...     "ATOM      2  CA  GLY B   1       6.000   0.000   0.000\n"
    ... )
    >>> _ = Path("confidence_job_model_0.json").write_text('{"iptm": 0.8}')
    >>> read_confidence(read_structure("job_model_0.pdb")).pair_iptm
    {('A', 'B'): 0.8}
    """
    origin, indices = structure.origin, structure.places
    confidence = SampleConfidence()
    if not origin or indices is None or not len(structure):
        return confidence
    if origin.side_files:
        directory = ModelDirectory(origin.side_files, origin.file)
        if match := find_predictor(directory):
            predictor, sample = match
            model = TokenizedModel(structure, origin, indices, predictor)
            records, notes = _read_records(sample, directory)
            confidence = _match_records(records, model)
            confidence.notes[:0] = notes
        elif not origin.experimental and directory.has_confidence_files():
            confidence.notes.append(
                "the confidence files beside it are not used: none has its name"
            )
        if directory.errors:  # They explain why the files seem to be missing.
            confidence.notes = list(dict.fromkeys(directory.errors))
    _add_global_scores(confidence, structure, origin)
    pairs = list(combinations(structure.chain_rows, 2))
    is_dimer = len(pairs) == 1 and len(set(origin.chains.tolist())) <= 2
    if is_dimer and confidence.iptm is not None and not confidence.pair_iptm:
        confidence.pair_iptm = {pairs[0]: confidence.iptm}
    return confidence


def _format_note(name: str, cause: object) -> str:
    return f"{name}{_NOTE_SEPARATOR}{cause}"


def get_note_cause(note: str) -> str:
    """Return a note without the name of its confidence file, so that equal causes are counted."""
    return note.partition(_NOTE_SEPARATOR)[2] or note


def _read_records(
    sample: Sample, directory: ModelDirectory
) -> tuple[dict[str, ConfidenceRecord], list[str]]:
    """Return the records by file name, and a note for each file that has none."""
    records, notes = {}, []
    for file in sample.files:
        if file.is_required or file.name in directory.paths:
            try:
                records[file.name] = _read_record(file, directory)
            except InputError as error:
                notes.append(_format_note(file.name, error))
    return records, notes


def _read_record(file: ConfidenceFile, directory: ModelDirectory) -> ConfidenceRecord:
    fields = directory.read_fields(file.name)
    try:
        with np.errstate(all="raise", under="ignore"):
            return file.decode(fields)
    except InputError:
        raise
    except _FIELD_ERRORS:
        raise InputError("a field is missing, or has an unexpected type or shape") from None


def _match_records(
    records: Mapping[str, ConfidenceRecord], model: TokenizedModel
) -> SampleConfidence:
    """Apply `records` in the likeliest of the chain orders that the most of them fit."""
    declared = max((record.chain_names for record in records.values()), key=len, default=())
    attempts = []
    for order in model.list_chain_orders(declared):
        attempts.append(_MatchAttempt(model, order, declared))
        attempts[-1].add_records(records)
        if not attempts[-1].mismatch_count:
            break
    best = min(attempts, key=lambda attempt: attempt.mismatch_count)
    is_assumed = best.order != model.file_order and not (declared or best.is_order_confirmed)
    if is_assumed and best.depends_on_order:
        best.confidence.notes.append(
            f"the confidence files name no chains: assuming the order {', '.join(best.order)}"
        )
    return best.confidence


class _MatchAttempt:
    """Accumulates the records that fit a model in one chain order."""

    def __init__(self, model: TokenizedModel, order: ChainOrder, declared: Sequence[str]) -> None:
        self._model, self.order = model, order
        self._names: dict[ChainKey, str] = dict(enumerate(order))
        if len(declared) == len(order):  # The model's chains may have been renamed.
            self._names.update(zip(declared, order, strict=True))
        self.confidence = SampleConfidence()
        self.mismatch_count = 0
        self.depends_on_order = self.is_order_confirmed = False

    def add_records(self, records: Mapping[str, ConfidenceRecord]) -> None:
        for name, record in records.items():
            try:
                self._add_record(record)
            except InputError as error:
                self.mismatch_count += 1
                if record.validates_sample:
                    self.mismatch_count = len(records)
                    self.confidence = SampleConfidence(notes=[_format_note(name, error)])
                    self.depends_on_order = False
                    return
                self.confidence.notes.append(_format_note(name, error))

    def _add_record(self, record: ConfidenceRecord) -> None:
        pair_iptm, pae = self._select_pairs(record), self._model.select_pae(record, self.order)
        self.is_order_confirmed |= self._model.validate_plddt(record, self.order)
        is_plddt_file = record.token_plddt is not None and record.iptm is None
        is_empty = record.iptm is None and not pair_iptm and pae is None
        confidence = self.confidence
        if is_empty and not is_plddt_file and len(self._model.chain_names) > 1:
            raise InputError("it holds neither ipTM nor aligned errors")
        confidence.iptm = confidence.iptm if record.iptm is None else record.iptm
        confidence.pair_iptm |= pair_iptm
        confidence.pae = confidence.pae if pae is None else pae
        confidence.notes += filter(None, [record.note])
        self.depends_on_order |= pae is not None or (record.chain_count or 0) > 2

    def _select_pairs(self, record: ConfidenceRecord) -> PairScores:
        if record.chain_count not in (None, len(self.order)):
            raise InputError(f"it has {record.chain_count} chains, and the model {len(self.order)}")
        values: dict[frozenset[ChainKey], float] = {}
        for keys, iptm in record.pair_iptm.items():
            pair = frozenset(self._names.get(key, key) for key in keys)
            values[pair] = max(iptm, values.get(pair, 0))
        names = self._model.chain_names
        if (
            values
            and (absent := set(names.values()).difference(*values))
            and not record.chain_count
        ):
            raise InputError(f"it has no ipTM for the model's chain {min(absent)}")
        return {
            (first, second): values[pair]
            for first, second in combinations(names, 2)
            if (pair := frozenset((names[first], names[second]))) in values
        }


def _add_global_scores(confidence: SampleConfidence, structure: Structure, origin: Origin) -> None:
    """Add ModelCIF's `ipTM`, and `ipsae_AB` for each pair, which any file name may have."""
    scores = {name: value for name, value in origin.global_scores.items() if 0 <= value <= 1}
    if confidence.iptm is None:
        confidence.iptm = next((scores[name] for name in scores if name.lower() == "iptm"), None)
    for first, second in combinations(structure.chain_rows, 2) if scores else ():
        names = scores.keys() & {f"ipsae_{first}{second}", f"ipsae_{second}{first}"}
        if names:
            confidence.pair_ipsae[first, second] = max(scores[name] for name in names)
