"""Oracles that share no code with the searches."""

import itertools
from functools import cache

import numpy as np
import pytest


def _compute_reference_energy(sequence, coordinates):
    points = np.asarray(coordinates)
    distances = np.abs(points[:, None] - points).sum(axis=2)
    assert len(points) == len(sequence)
    assert (np.diag(distances, 1) == 1).all(), "the chain is broken"
    assert (distances == 0).sum() == len(points), "the chain intersects itself"
    is_h = np.array([letter == "H" for letter in sequence])
    return -np.triu((distances == 1) & np.outer(is_h, is_h), 2).sum()


@cache
def _enumerate_contact_maps(length, dim):
    """Return the contacts of every self-avoiding walk."""
    steps = [step for step in itertools.product((-1, 0, 1), repeat=dim) if sum(map(abs, step)) == 1]
    maps = set()

    def extend_walk(walk, contacts):
        if len(walk) == length:
            maps.add(contacts)
            return
        for point in list_neighbors(walk[-1]):
            if point not in walk:
                neighbors = list_neighbors(point)
                new_contacts = tuple(
                    (index, len(walk))
                    for index, visited in enumerate(walk[:-1])
                    if visited in neighbors
                )
                extend_walk([*walk, point], contacts + new_contacts)

    @cache
    def list_neighbors(point):
        return [tuple(a + b for a, b in zip(point, step, strict=True)) for step in steps]

    extend_walk([(0,) * dim, steps[0]][:length], ())
    return maps


def _enumerate_minimum(sequence, dim):
    maps = _enumerate_contact_maps(len(sequence), dim)
    return -max(sum(sequence[i] == sequence[j] == "H" for i, j in pairs) for pairs in maps)


@pytest.fixture
def compute_reference_energy():
    """Return a function that validates a conformation and computes its energy."""
    return _compute_reference_energy


@pytest.fixture
def enumerate_minimum():
    return _enumerate_minimum
