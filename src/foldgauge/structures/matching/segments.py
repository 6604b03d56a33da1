"""Chains as segments, and the splitting of a chain that contains several others."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise, permutations
from typing import NamedTuple

import numpy as np

from foldgauge.structures.matching.alignment import (
    MIN_SEGMENT_LENGTH,
    SequenceAlignment,
    align_sequences,
)
from foldgauge.structures.matching.sequence import ChainSequence
from foldgauge.structures.structure import Structure

COPY_IDENTITY_TOLERANCE = 0.05
"""Chains whose identities differ by less than this are copies, as in OpenStructure's mapping."""
MIN_COVERAGE = 0.7

_MAX_DOMAIN_COUNT = 26
_LENGTH_WEIGHT = 0.1  # the identity that doubling the aligned length is worth


class ChainSegment(NamedTuple):
    """A chain, or a segment of one that corresponds to a whole chain of the other structure."""

    name: str
    """The name of the whole chain."""
    rows: np.ndarray
    chain: ChainSequence
    whole: bool = True

    def slice_residues(self, start: int, stop: int) -> ChainSegment:
        """Return the residues in [start, stop)."""
        chain = self.chain.slice_residues(start, stop)
        return ChainSegment(self.name, self.rows[start:stop], chain, whole=False)

    def format_label(self, structure: Structure) -> str:
        """Return `A` for a whole chain, and `A[1-70]` for a segment."""
        first, last = structure.numbers[self.rows[[0, -1]]]
        return self.name if self.whole else f"{self.name}[{first}-{last}]"


def list_chain_segments(structure: Structure) -> list[ChainSegment]:
    """Return one segment for each whole chain."""
    chains = structure.chain_rows.items()
    return [
        ChainSegment(name, rows, ChainSequence.from_structure(structure, rows))
        for name, rows in chains
    ]


def split_merged_chains(
    model: list[ChainSegment], native: list[ChainSegment]
) -> tuple[list[ChainSegment], list[ChainSegment]]:
    """Split each chain that contains several chains of the other structure."""
    a, b = _split_like_copies(model, native), _split_like_copies(native, model)
    a, b = _split_interleaved(a, b), _split_interleaved(b, a)
    return _split_chains(a, b, a), _split_chains(b, a, b)


def _split_interleaved(
    chains: list[ChainSegment], others: list[ChainSegment]
) -> list[ChainSegment]:
    """Split a discontinuous domain where another chain continues it within one of `others`."""
    has_breaks = any(any(segment.chain.breaks) for segment in chains)
    if not has_breaks or not len(others) < len(chains) <= _MAX_DOMAIN_COUNT:
        return chains
    cuts: list[set[int]] = [set() for _ in chains]
    for other in dict.fromkeys(segment.chain for segment in others):
        alignments = [align_sequences(segment.chain, other) for segment in chains]
        domains = {
            index: alignment.pairs
            for index, alignment in enumerate(alignments)
            if alignment and alignment.identity > 1 - COPY_IDENTITY_TOLERANCE
        }
        for (index, pairs), (_, inserted) in permutations(domains.items(), 2):
            # Two copies of a chain would overlap.
            if np.isin(inserted[:, 1], pairs[:, 1]).mean() < COPY_IDENTITY_TOLERANCE:
                counts = np.searchsorted(np.sort(inserted[:, 1]), pairs[:, 1])
                cuts[index].update(pairs[1:, 0][np.diff(counts) >= MIN_SEGMENT_LENGTH].tolist())
    return [
        segment.slice_residues(*span) if starts else segment
        for segment, starts in zip(chains, cuts, strict=True)
        for span in pairwise([0, *sorted(starts), len(segment.rows)])
    ]


def _split_like_copies(
    chains: list[ChainSegment], others: list[ChainSegment]
) -> list[ChainSegment]:
    """Split a whole chain like its split copy, so that both compete for the same partners."""
    if len(chains) <= len(others):
        return chains
    segments = []
    for segment in chains:
        max_length = len(segment.rows) - MIN_SEGMENT_LENGTH
        shorter = [copy for copy in chains if len(copy.rows) <= max_length]
        segments += _split_chains([segment], shorter, competitors=chains)
    return segments


def score_alignment(alignment: SequenceAlignment | None) -> float:
    """Return the identity, plus a bonus for the aligned length."""
    if alignment is None:
        return -np.inf
    return alignment.identity + _LENGTH_WEIGHT * np.log2(len(alignment.pairs))


def _split_chains(
    chains: list[ChainSegment], others: list[ChainSegment], competitors: list[ChainSegment]
) -> list[ChainSegment]:
    """Split each chain that contains several of `others`, unless `competitors` match better."""
    if len(others) < 2:
        return chains
    siblings, queries = (
        tuple(dict.fromkeys(segment.chain for segment in group)) for group in (competitors, others)
    )
    segments = []
    for segment in chains:
        spans = _find_segment_spans(segment.chain, queries, siblings)
        segments += [segment.slice_residues(*span) for span in spans] if spans[1:] else [segment]
    return segments


@lru_cache(1024)
def _find_segment_spans(
    chain: ChainSequence, others: tuple[ChainSequence, ...], siblings: tuple[ChainSequence, ...]
) -> Sequence[tuple[int, int]]:
    """Return each segment's (start, stop). `siblings` compete with `chain` for `others`."""
    size = len(chain.letters)
    others = tuple(other for other in others if other.is_nucleic == chain.is_nucleic)
    if chain in others:
        return [(0, size)]
    breaks = np.flatnonzero(np.frombuffer(chain.breaks, bool)) + 1
    if chain.is_placeholder and (tiles := _tile_by_length(size, breaks, others)):
        return tiles
    spans: list[tuple[int, int]] = []
    pending = [(0, size)]
    while pending:
        start, stop = pending.pop()
        remainder = chain.slice_residues(start, stop)
        if stop - start >= 3 and (span := _locate_chain(remainder, others, siblings)):
            spans.append((start + span[0], start + span[1]))
            pending += [(start, spans[-1][0]), (spans[-1][1], stop)]
        elif {start, stop} <= {0, size, *breaks.tolist()}:
            # A fully redesigned chain is identified by its length between chain breaks.
            inner = breaks[(breaks > start) & (breaks < stop)] - start
            tiles = _tile_by_length(stop - start, inner, others)
            spans += [(start + a, start + b) for a, b in tiles]
    spans.sort()
    cuts = [0]
    for (_, stop), (start, _) in pairwise(spans):
        between = breaks[(breaks >= stop) & (breaks <= start)]
        cuts.append(int(between[0]) if len(between) else (stop + start) // 2)
    return list(zip(cuts, [*cuts[1:], size], strict=True))


def _tile_by_length(
    size: int, breaks: np.ndarray, others: tuple[ChainSequence, ...]
) -> list[tuple[int, int]]:
    """Tile [0, size) at `breaks` with the lengths of `others`; return [] if that is impossible."""
    lengths = {len(other.letters) for other in others}
    tilings = {0: [0]}
    for stop in [*breaks.tolist(), size]:
        if starts := [start for start in tilings if stop - start in lengths]:
            tilings[stop] = [*tilings[min(starts)], stop]
    return list(pairwise(tilings.get(size, [])))


def _align_within_copy(chain: ChainSequence, other: ChainSequence) -> SequenceAlignment | None:
    """Align within one tandem copy in `chain`, although a gap in `other` could span two."""
    alignment = align_sequences(chain, other)
    if alignment is None:
        return None
    first, last = int(alignment.pairs[:, 0].min()), int(alignment.pairs[:, 0].max()) + 1
    window_length = int(other.positions[-1]) + 1 + MIN_SEGMENT_LENGTH
    if last - first <= window_length + MIN_COVERAGE * len(other.letters):
        return alignment
    options = [
        windowed._replace(pairs=windowed.pairs + np.array([start, 0]))
        for start in (first, last - window_length)
        if (windowed := align_sequences(chain.slice_residues(start, start + window_length), other))
    ]
    best = max(options, key=score_alignment, default=alignment)
    min_score = score_alignment(alignment) - COPY_IDENTITY_TOLERANCE / 2
    return best if score_alignment(best) > min_score else alignment


def _find_span(indices: np.ndarray) -> tuple[int, int]:
    """Return the (start, stop) of `indices`, ignoring distant runs of under three residues."""
    indices = np.sort(indices)
    runs = np.split(indices, np.flatnonzero(np.diff(indices) > MIN_SEGMENT_LENGTH) + 1)
    runs = [run for run in runs if len(run) >= 3] or runs
    return int(runs[0][0]), int(runs[-1][-1]) + 1


def _locate_chain(
    chain: ChainSequence, others: tuple[ChainSequence, ...], siblings: tuple[ChainSequence, ...]
) -> tuple[int, int] | None:
    """Return the span in `chain` of the best well-covered chain of `others`, if there is one."""
    best, span = -np.inf, None
    for other in others:
        if len(chain.letters) < MIN_COVERAGE * len(other.letters):
            continue
        alignment = _align_within_copy(chain, other)
        if not alignment or len(alignment.pairs) < MIN_COVERAGE * len(other.letters):
            continue
        sibling_alignments = (align_sequences(sibling, other) for sibling in siblings)
        max_identity = alignment.identity + COPY_IDENTITY_TOLERANCE
        if any(hit and hit.identity >= max_identity for hit in sibling_alignments):
            continue
        if score_alignment(alignment) > best:
            best, span = score_alignment(alignment), _find_span(alignment.pairs[:, 0])
    if span is None and any(
        len(other.letters) == len(chain.letters) and (other.is_placeholder or chain.is_placeholder)
        for other in others
    ):
        return 0, len(chain.letters)
    return span
