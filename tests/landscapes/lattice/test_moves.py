import numpy as np
import pytest

from foldgauge.landscapes.lattice.chain import ROW, SITE_COUNT, create_chain, decode_sites
from foldgauge.landscapes.lattice.exchange import create_replicas, run_replica_exchange

MOVE_PROBABILITIES = {"pull": (1.0, 0.0), "rebridge": (0.0, 1.0), "pivot": (0.0, 0.0)}


@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.parametrize("move", MOVE_PROBABILITIES)
@pytest.mark.parametrize("sequence", ["HPPH", "HHPHHHPPHHHHPHHHHPHHHHHPHH"])
def test_move_preserves_chain_validity_and_energy(sequence, move, dim, compute_reference_energy):
    chain = create_chain(sequence, dim, seed=1)
    mixed = create_replicas(chain)
    pull_probability, rebridge_probability = MOVE_PROBABILITIES[move]
    # Hot enough to accept nearly every proposal.
    single = mixed._replace(
        pull_probability=pull_probability,
        rebridge_probability=rebridge_probability,
        temperatures=np.array([5.0, 6, 7]),
    )
    changes = 0
    for _ in range(15):
        run_replica_exchange(chain, mixed, 1, 1000)  # Moves must also work on compact folds.
        for _ in range(25):
            before = set(map(tuple, single.sites[:-1]))
            run_replica_exchange(chain, single, 1, 1)
            for sites, energy in zip(single.sites[:-1], single.energies, strict=False):
                assert compute_reference_energy(sequence, decode_sites(sites, dim)) == energy
                changes += tuple(sites) not in before
    assert changes > 20
    assert not chain.grid.any()


def test_rebridge_permutes_occupied_sites():
    chain = create_chain("H" * 30, 2, seed=0)
    replicas = create_replicas(chain)
    run_replica_exchange(chain, replicas, 10, 1000)
    replicas.sites[:] = start = replicas.sites[-1].copy()
    run_replica_exchange(
        chain, replicas._replace(pull_probability=0.0, rebridge_probability=1.0), 1, 1000
    )
    for sites in replicas.sites[:-1]:
        assert sorted(sites) == sorted(start) != list(sites) != list(start)


def test_decode_sites_handles_grid_wraparound():
    sites = np.array([1, 0, SITE_COUNT - 1, SITE_COUNT - 1 - ROW])
    assert decode_sites(sites, 2).tolist() == [[0, 0], [-1, 0], [-2, 0], [-2, -1]]
