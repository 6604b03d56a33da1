"""Particle swarm optimisation with an inertia weight and one global best.

Kennedy & Eberhart, "Particle swarm optimization" (1995); Shi & Eberhart, "A modified particle
swarm optimizer" (1998).
"""

from collections.abc import Iterator

import numpy as np

from foldgauge.optimize.operators import select_survivors
from foldgauge.optimize.search import Population, Search


def evolve_population(
    search: Search,
    size: int = 50,
    *,
    inertia: float = 0.8,
    cognitive: float = 1.5,
    social: float = 1.5,
) -> Iterator[Population]:
    """Yield the swarm after each velocity update."""
    swarm = search.sample_population(size)
    personal_best = Population(swarm.points.copy(), swarm.values.copy())
    velocities = np.zeros_like(swarm.points)
    while True:
        yield swarm
        cognitive_factors, social_factors = search.rng.random((2, *velocities.shape))
        velocities *= inertia
        velocities += cognitive * cognitive_factors * (personal_best.points - swarm.points)
        global_best = personal_best.points[personal_best.values.argmin()]
        velocities += social * social_factors * (global_best - swarm.points)
        unclipped = swarm.points + velocities
        swarm = search.evaluate_clipped(unclipped)
        # Reversing the velocity at a bound prevents spurious convergence there.
        velocities[swarm.points != unclipped] *= -0.5
        select_survivors(personal_best.points, personal_best.values, swarm.points, swarm.values)
