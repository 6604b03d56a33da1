import tarfile

import numpy as np
import pytest

from foldgauge.scoring.confidence.ipsae import compute_ipsae
from foldgauge.structures.read import read_structure

from ..structures.predictors.jobs import read_interface_confidence


def compute_directed_ipsae(pae, aligned, scored):
    best = 0.0
    for i in aligned:
        if errors := [pae[i, j] for j in scored if pae[i, j] < 10]:
            scale = 1.24 * (len(errors) - 15) ** (1 / 3) - 1.8 if len(errors) >= 27 else 1
            best = max(best, sum(1 / (1 + (error / scale) ** 2) for error in errors) / len(errors))
    return best


def test_compute_ipsae_matches_definition_for_long_and_short_chains():
    rng = np.random.default_rng(0)
    pae = rng.uniform(0, 20, (170, 170)).round()
    chains = dict(zip("CAB", np.split(rng.permutation(170)[:160], [100, 108]), strict=True))
    scores = compute_ipsae(pae, chains)
    assert list(scores) == [("C", "A"), ("C", "B"), ("A", "B")]
    for (first, second), score in scores.items():
        rows = chains[first], chains[second]
        assert score == pytest.approx(
            max(compute_directed_ipsae(pae, *rows), compute_directed_ipsae(pae, *rows[::-1]))
        )


def test_compute_ipsae_is_zero_when_no_pae_is_below_cutoff():
    assert compute_ipsae(np.full((4, 4), 10.0), {"A": np.arange(2), "B": np.arange(2, 4)}) == {
        ("A", "B"): 0
    }


def test_compute_ipsae_matches_reference_implementation(shared_directory, tmp_path):
    """A kinase with phosphothreonines and ligands. DunbrackLab/IPSAE gives 0.866498."""
    with tarfile.open(shared_directory / "cases/aligned-errors/alphafold3.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    confidence = read_interface_confidence(read_structure(next(tmp_path.glob("*.cif"))))
    assert confidence.pair_ipsae == {("A", "B"): pytest.approx(0.866498, abs=1e-5)}
