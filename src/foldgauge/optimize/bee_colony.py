"""The artificial bee colony.

Karaboga, "An idea based on honey bee swarm for numerical optimization", Technical Report TR06,
Erciyes University (2005).
"""

from collections.abc import Iterator

import numpy as np

from foldgauge.optimize.search import Population, Search


def evolve_population(search: Search, size: int = 50) -> Iterator[Population]:
    """Yield the food sources. Half of the `size` bees are employed, and half are onlookers."""
    sources = search.sample_population(size // 2)
    failures = np.zeros(len(sources), dtype=np.int64)
    trial_limit = len(sources) * search.dimension
    while True:
        yield sources
        _perturb_sources(search, sources, failures, np.arange(len(sources)))
        cumulative_fitness = _compute_fitness(sources.values).cumsum()
        pointers = search.rng.random(size - len(sources)) * cumulative_fitness[-1]
        _perturb_sources(search, sources, failures, cumulative_fitness[:-1].searchsorted(pointers))
        scout = failures.argmax()
        if failures[scout] > trial_limit:
            replacement = search.sample_population(1)
            sources.points[scout] = replacement.points[0]
            sources.values[scout] = replacement.values[0]
            failures[scout] = 0


def _compute_fitness(values: np.ndarray) -> np.ndarray:
    """Return Karaboga's fitness, clamped to be positive and finite so that it can be summed."""
    magnitudes = 1 + np.minimum(np.abs(values), 1e300)
    return np.where(values >= 0, 1 / magnitudes, magnitudes)


def _perturb_sources(
    search: Search, sources: Population, failures: np.ndarray, indices: np.ndarray
) -> None:
    """Perturb one coordinate of each indexed source relative to another; keep improvements."""
    partner_samples, axis_samples, step_samples = search.rng.random((3, len(indices)))
    offsets = 1 + (partner_samples * (len(sources) - 1)).astype(np.int64)
    partners = (indices + offsets) % len(sources)
    axes = (axis_samples * search.dimension).astype(np.int64)
    trials = sources.points[indices]
    differences = sources.points[indices, axes] - sources.points[partners, axes]
    trials[np.arange(len(indices)), axes] += (2 * step_samples - 1) * differences
    candidates = search.evaluate_clipped(trials)
    # Sequential, because `indices` may contain duplicates.
    for bee, source in enumerate(indices.tolist()):
        if candidates.values[bee] < sources.values[source]:
            sources.points[source] = candidates.points[bee]
            sources.values[source] = candidates.values[bee]
            failures[source] = 0
        else:
            failures[source] += 1
