"""Selects a model's reliable residues, and partitions them into rigid domains."""

from collections.abc import Collection, Sequence
from itertools import permutations

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from foldgauge.structures.structure import MAX_CA_DISTANCE

MAX_ERROR = 1.5
"""Å. Residues with a higher error contribute little to molecular replacement."""
MIN_SEGMENT_LENGTH = 5  # residues
_CONTACT_CUTOFF = 10.0  # Å between Cα atoms
_MIN_DOMAIN_SIZE = 30  # residues
# A cut with a lower conductance is a hinge. In the training structures, this splits 99 of 100 Fab
# chains, and 6 of 150 chains of under 160 residues.
_MAX_CUT_CONDUCTANCE = 0.05
# The defaults of cctbx's process_predicted_model (Oeffner et al. 2022).
_PAE_CUTOFF, _MIN_PAE = 5.0, 0.2  # Å
_MODULARITY_RESOLUTION = 0.5
_MIN_PAE_DOMAIN_SIZE = 10  # residues


def select_reliable_residues(
    errors: np.ndarray, chains: np.ndarray, max_error: float
) -> np.ndarray:
    """Return a mask of the segments of `MIN_SEGMENT_LENGTH` or more residues within `max_error`."""
    selected = errors <= max_error
    segment_ids = np.r_[0, np.cumsum((selected[1:] != selected[:-1]) | (chains[1:] != chains[:-1]))]
    return selected & (np.bincount(segment_ids)[segment_ids] >= MIN_SEGMENT_LENGTH)


def find_rigid_domains(points: np.ndarray) -> list[np.ndarray]:
    """Partition one chain's Cα `points` into weakly connected domains, and return their indices."""
    domains = _partition_graph(_build_contact_graph(points), np.arange(len(points)))
    labels = np.empty(len(points), dtype=np.intp)
    for label, rows in enumerate(domains):
        labels[rows] = label
    return _group_by_label(_absorb_short_segments(labels, points))


def find_pae_domains(pae: np.ndarray, points: np.ndarray, selected: np.ndarray) -> list[np.ndarray]:
    """Partition the `selected` residues of one chain by its `pae`, and return their indices.

    As in cctbx's process_predicted_model, domains are the communities of the whole chain's graph
    of residue pairs with a low PAE. A community too small to be a domain is not discarded: it joins
    the domain with which it has most contacts.
    """
    weights = np.where(pae < _PAE_CUTOFF, 1 / np.maximum(pae, _MIN_PAE), 0)
    rows = np.flatnonzero(selected)
    labels = _maximize_modularity(np.maximum(weights, weights.T))[rows]
    sizes, contacts = np.bincount(labels), _build_contact_graph(points[rows])
    is_assigned = sizes[labels] >= _MIN_PAE_DOMAIN_SIZE
    for label in np.unique(labels[~is_assigned]):
        members = labels == label
        counts = np.bincount(labels, (contacts @ members) * is_assigned)
        if counts.any():
            labels[members] = counts.argmax()
    return [
        rows[domain] for domain in _group_by_label(_absorb_short_segments(labels, points[rows]))
    ]


def merge_docked_domains(
    domains: Sequence[np.ndarray],
    points: np.ndarray,
    chains: np.ndarray,
    docked_pairs: Collection[tuple[int, int]],
    pae: np.ndarray | None,
) -> list[np.ndarray]:
    """Merge domains of different chains that form one rigid body, the largest interface first.

    `domains` hold indices into `points`, `chains` and `pae`. A merge needs an interface between
    chains in `docked_pairs` and a low median PAE, and never joins two domains of one chain.
    """
    rows = np.concatenate(domains)
    labels = np.repeat(np.arange(len(domains)), [len(domain) for domain in domains])
    ends = np.sort(labels[KDTree(points[rows]).query_pairs(_CONTACT_CUTOFF, output_type="ndarray")])
    pairs, counts = np.unique(ends[ends[:, 0] != ends[:, 1]], axis=0, return_counts=True)
    bodies = np.arange(len(domains))
    for pair in pairs[np.argsort(-counts, kind="stable")]:
        if tuple(sorted(chains[domains[index][0]] for index in pair)) not in docked_pairs:
            continue
        first, second = (rows[bodies[labels] == body] for body in bodies[pair])
        if np.isin(chains[first], chains[second]).any():
            continue
        if pae is None or _compute_median_pae(pae, first, second) < _PAE_CUTOFF:
            bodies[bodies == bodies[pair[1]]] = bodies[pair[0]]
    return [rows[body] for body in _group_by_label(bodies[labels])]


def _group_by_label(labels: np.ndarray) -> list[np.ndarray]:
    return [np.flatnonzero(labels == label) for label in dict.fromkeys(labels.tolist())]


def _absorb_short_segments(labels: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Relabel each segment shorter than `MIN_SEGMENT_LENGTH` as its longer bonded neighbor."""
    is_bonded = np.linalg.norm(np.diff(points, axis=0), axis=1) < MAX_CA_DISTANCE
    labels = labels.copy()
    while True:
        is_boundary = labels[1:] != labels[:-1]
        segments = np.r_[0, np.cumsum(is_boundary | ~is_bonded)]
        lengths = np.bincount(segments)[segments]
        candidates = [
            (lengths[index], -lengths[neighbor], index, neighbor)
            for boundary in np.flatnonzero(is_boundary & is_bonded).tolist()
            for index, neighbor in permutations((boundary, boundary + 1))
            if lengths[index] < MIN_SEGMENT_LENGTH
        ]
        if not candidates:
            return labels
        *_, index, neighbor = min(candidates)
        labels[segments == segments[index]] = labels[neighbor]


def _compute_median_pae(pae: np.ndarray, first: np.ndarray, second: np.ndarray) -> float:
    """Return the median PAE of the smaller body, when the model is aligned on the larger one."""
    smaller, larger = sorted((first, second), key=len)
    return float(np.median(pae[np.ix_(larger, smaller)]))


def _maximize_modularity(weights: np.ndarray) -> np.ndarray:
    """Label a dense graph's communities by greedy agglomeration (Clauset, Newman & Moore 2004)."""
    degrees, labels = weights.sum(axis=1), np.arange(len(weights))
    gains = weights - _MODULARITY_RESOLUTION * np.outer(degrees, degrees / (degrees.sum() or 1))
    np.fill_diagonal(gains, -np.inf)
    upper_bounds = gains.max(axis=1)  # Each is tightened only when it is the largest.
    while upper_bounds[first := upper_bounds.argmax()] > 0:
        second = gains[first].argmax()
        if gains[first, second] == upper_bounds[first]:
            gains[:, first] = gains[first] = gains[first] + gains[second]
            gains[:, second] = gains[second] = upper_bounds[second] = -np.inf
            upper_bounds = np.maximum(upper_bounds, gains[first])
            labels[labels == second] = first
        upper_bounds[first] = gains[first].max()
    return labels


def _build_contact_graph(points: np.ndarray) -> sparse.csr_array:
    first, second = KDTree(points).query_pairs(_CONTACT_CUTOFF, output_type="ndarray").T
    graph = sparse.csr_array((np.ones(len(first)), (first, second)), shape=(len(points),) * 2)
    return graph + graph.T


def _partition_graph(graph: sparse.csr_array, rows: np.ndarray) -> list[np.ndarray]:
    """Bisect recursively by normalized cuts (Shi & Malik 2000), while the conductance is low."""
    contacts = graph[rows][:, rows]
    count, labels = connected_components(contacts, directed=False)
    if count > 1:
        return [
            part
            for label in range(count)
            for part in _partition_graph(graph, rows[labels == label])
        ]
    if len(rows) < 2 * _MIN_DOMAIN_SIZE:
        return [rows]
    degrees = contacts.sum(axis=1)
    scaling = sparse.diags_array(degrees**-0.5)
    start = np.linspace(1, 2, len(rows))  # ARPACK would otherwise start at random.
    eigenvectors = sparse.linalg.eigsh(scaling @ contacts @ scaling, 2, which="LA", v0=start)[1]
    order = np.argsort(scaling @ eigenvectors[:, 0])
    prefix_edges = sparse.tril(contacts[order][:, order]).sum(axis=1)
    volumes = degrees[order].cumsum()
    conductances = (volumes - 2 * prefix_edges.cumsum()) / np.minimum(
        volumes, volumes[-1] - volumes
    ).clip(1)
    sizes = np.arange(_MIN_DOMAIN_SIZE, len(rows) - _MIN_DOMAIN_SIZE + 1)
    size = sizes[conductances[sizes - 1].argmin()]
    if conductances[size - 1] > _MAX_CUT_CONDUCTANCE:
        return [rows]
    return [
        part
        for side in np.split(order, [size])
        for part in _partition_graph(graph, rows[np.sort(side)])
    ]
