"""jDE: each member carries its own F and CR, which survive when its trial does.

Brest, Greiner, Bošković, Mernik & Žumer, "Self-adapting control parameters in differential
evolution", IEEE Transactions on Evolutionary Computation 10 (2006).
"""

from collections.abc import Iterator

import numpy as np

from foldgauge.optimize import de
from foldgauge.optimize.operators import CLIP
from foldgauge.optimize.search import Population, Search

MIN_SCALE = 0.1


def evolve_population(
    search: Search, size: int = 100, *, redraw: float = 0.1
) -> Iterator[Population]:
    """Yield each generation. `redraw` is τ, the probability of resampling F or CR."""
    population = search.sample_population(size)
    # F in the first row, CR in the second.
    parameters = np.repeat([[de.SCALE], [de.CROSSOVER]], size, axis=1)
    while True:
        yield population
        samples, resampled = search.rng.random((2, 2, size))
        resampled[0] = MIN_SCALE + (1 - MIN_SCALE) * resampled[0]
        trial_parameters = np.where(samples < redraw, resampled, parameters)
        scales, rates = trial_parameters
        improvements = de.step_rand_1_bin(search, population, scales, rates, CLIP)
        parameters = np.where(improvements >= 0, trial_parameters, parameters)
