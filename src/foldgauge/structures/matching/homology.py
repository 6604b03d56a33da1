"""Detects close homologs, which must be on the same side of a data split."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from foldgauge.structures.structure import Structure

_KMER_LENGTH = 5
_MIN_SHARED_KMER_FRACTION = 0.1  # of the shorter sequence; unrelated proteins share almost none
_MIN_CHAIN_LENGTH = 20  # residues; shorter chains reach that fraction at random
# A chain with homologs in this many complexes, such as an antibody chain, carries no information on
# its binding partner.
_COMMON_FAMILY_SIZE = 30


def find_homologous_sequences(first: Sequence[str], second: Sequence[str]) -> np.ndarray:
    """Return the (first, second) mask of sequence pairs that share enough 5-mers."""
    columns: dict[str, int] = {}
    kmers = [
        {
            columns.setdefault(sequence[i : i + _KMER_LENGTH], len(columns))
            for i in range(len(sequence) - _KMER_LENGTH + 1)
        }
        for sequence in (*first, *second)
    ]
    sizes = np.array([len(row) for row in kmers])
    indices = [kmer for row in kmers for kmer in row]
    row_starts = np.r_[0, np.cumsum(sizes)]
    occurrences = sparse.csr_array((np.ones(len(indices), np.float32), indices, row_starts))
    count = len(first)
    shorter = np.minimum.outer(sizes[:count], sizes[count:])
    shared_counts = (occurrences[:count] @ occurrences[count:].T).toarray()
    return shared_counts > _MIN_SHARED_KMER_FRACTION * shorter


def find_homologous_structures(
    first: Sequence[Structure], second: Sequence[Structure]
) -> np.ndarray:
    """Return the (first, second) mask of structure pairs that have any homologous chains."""
    (chains, membership), (others, other_membership) = _index_chains(first), _index_chains(second)
    return membership.T @ find_homologous_sequences(chains, others) @ other_membership > 0


def find_homologous_complexes(complexes: Sequence[Structure]) -> np.ndarray:
    """Return the mask of complex pairs (i, j) where training on j could leak the interface of i.

    That requires a homolog of any chain of i. Chains of common families, such as antibodies, count
    only if all chains of i have a homolog in j.
    """
    chains, membership = _index_chains(complexes)
    has_homolog = find_homologous_sequences(chains, chains) @ membership > 0  # (chains, complexes)
    rare = has_homolog.sum(axis=1) < _COMMON_FAMILY_SIZE
    by_rare_chain = membership.T @ (has_homolog & rare[:, None]) > 0
    by_every_chain = membership.T @ ~has_homolog == 0
    return by_rare_chain | by_every_chain


def assign_homology_groups(
    links: np.ndarray, target_ids: Sequence[str], declared: Mapping[str, str]
) -> list[str]:
    """Label each connected component of `links` and equal `declared` labels by its first target."""
    labels = np.array([declared.get(target_id, target_id) for target_id in target_ids])
    _, components = connected_components(links | (labels[:, None] == labels), directed=False)
    first_indices = np.unique(components, return_index=True)[1]
    return [target_ids[index] for index in first_indices[components]]


def _index_chains(structures: Sequence[Structure]) -> tuple[list[str], sparse.csr_array]:
    """Return the chain sequences, and the (chains, structures) membership matrix."""
    chains = [
        (structure[rows].sequence, index)
        for index, structure in enumerate(structures)
        for rows in structure.chain_rows.values()
        if len(rows) >= min(_MIN_CHAIN_LENGTH, len(structure) / 4)
    ]
    indices = [index for _, index in chains]
    membership = sparse.eye_array(len(structures), format="csr")[indices]
    return [sequence for sequence, _ in chains], membership
