"""Groups models by protein, from the sequences of their chains."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from foldgauge.structures.structure import Structure

_KMER_LENGTH = 5
_MIN_COVERAGE = 0.95  # The fraction of the shorter sequence that shared k-mers must cover.
_MAX_OVERHANG = 0.1  # The fraction of it that may extend past the ends of the longer one.
# Frequent k-mers, such as a scaffold's, are uninformative, and skipping them keeps the time linear.
_MAX_INDEX_HITS, _MAX_CANDIDATES = 2000, 3


def assign_target_ids(models: Sequence[Structure]) -> list[int]:
    """Return each model's target ID, numbered from 1 in order of appearance.

    Models of one target have the same chains, in any order and with any names. A chain may lack
    residues, or have up to 5% substitutions.
    """
    chains = [[model[rows].sequence for rows in model.chain_rows.values()] for model in models]
    representative = _find_representatives(
        {sequence for sequences in chains for sequence in sequences}
    )
    target_ids: dict[tuple[str, ...], int] = {}
    keys = (
        tuple(sorted(representative[sequence] for sequence in sequences)) for sequences in chains
    )
    return [target_ids.setdefault(key, len(target_ids) + 1) for key in keys]


def _find_representatives(sequences: Iterable[str]) -> dict[str, str]:
    """Map each sequence to the longest sequence of which it is a fragment."""
    kmer_index: defaultdict[str, list[str]] = defaultdict(list)
    representative: dict[str, str] = {}
    for sequence in sorted(sequences, key=lambda candidate: (-len(candidate), candidate)):
        kmers = [
            sequence[start : start + _KMER_LENGTH]
            for start in range(len(sequence) - _KMER_LENGTH + 1)
        ]
        entries = [kmer_index[kmer] for kmer in dict.fromkeys(kmers)]
        # Any sequence that contains this one is in the entry of its rarest k-mer.
        longer = next(
            (other for other in min(entries, key=len, default=[]) if sequence in other), None
        )
        if longer:
            representative[sequence] = representative[longer]
        else:
            candidates = (representative[other] for other in _list_candidates(entries))
            matches = (other for other in candidates if _is_fragment(kmers, other))
            representative[sequence] = next(matches, sequence)
            for entry in entries:
                entry.append(sequence)
    return representative


def _list_candidates(entries: list[list[str]]) -> list[str]:
    """Return the sequences that occur most often in the shortest of the index `entries`."""
    hits: list[str] = []
    for entry in sorted(filter(None, entries), key=len):
        if len(hits) >= _MAX_INDEX_HITS:
            break
        hits += entry[:_MAX_INDEX_HITS]
    return [sequence for sequence, _ in Counter(hits).most_common(_MAX_CANDIDATES)]


def _is_fragment(kmers: list[str], longer: str) -> bool:
    length = len(kmers) + _KMER_LENGTH - 1
    shared = [start for start, kmer in enumerate(kmers) if kmer in longer]
    covered = {start + offset for start in shared for offset in range(_KMER_LENGTH)}
    overhang = 0  # Two models may lack residues at opposite ends.
    if shared and longer.startswith(kmers[shared[0]]):
        overhang = shared[0]
    elif shared and longer.endswith(kmers[shared[-1]]):
        overhang = len(kmers) - 1 - shared[-1]
    return len(covered) >= _MIN_COVERAGE * (length - min(overhang, _MAX_OVERHANG * length))
