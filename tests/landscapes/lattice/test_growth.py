import itertools

import numpy as np
import pytest

from foldgauge.landscapes.budget import Budget
from foldgauge.landscapes.lattice.benchmarks import BENCHMARKS
from foldgauge.landscapes.lattice.chain import create_chain, decode_sites
from foldgauge.landscapes.lattice.growth import create_growth_state, grow_chains, run_chain_growth
from foldgauge.landscapes.lattice.search import fold


# The numbers of self-avoiding walks of ten steps: OEIS A001411 and A001412.
@pytest.mark.parametrize(("dim", "walks"), [(2, 44_100), (3, 8_809_878)])
def test_grow_chains_weights_estimate_self_avoiding_walk_count(dim, walks):
    chain = create_chain("P" * 11, dim, seed=0)
    growth = create_growth_state(chain, contact_weight=10)
    grow_chains(chain, growth, 1_000_000)
    estimate = growth.weight_sums[-1] / growth.normalizers.prod() / growth.visits[0]
    assert estimate == pytest.approx(walks, rel=0.03)


@pytest.mark.parametrize("name", ["2D20", "2D36", "2D60", "3D48.1"])
def test_run_chain_growth_reaches_best_known_energy(name, compute_reference_energy):
    case = BENCHMARKS[name]
    for energy, sites in itertools.islice(run_chain_growth(case.sequence, case.dim, seed=0), 500):
        assert compute_reference_energy(case.sequence, decode_sites(sites, case.dim)) == energy
        if energy == case.best_energy:
            break
    assert energy == case.best_energy


@pytest.mark.parametrize("dim", [2, 3])
def test_hybrid_outperforms_exchange_on_long_chain(dim, compute_reference_energy):
    sequence = "".join(np.random.default_rng(0).choice(["H", "P"], 1000))
    budget = Budget(steps=8_000_000)
    outcome = fold(sequence, dim=dim, budget=budget)
    assert compute_reference_energy(sequence, outcome.state) == outcome.energy
    assert outcome.energy < fold(sequence, dim=dim, method="exchange", budget=budget).energy
