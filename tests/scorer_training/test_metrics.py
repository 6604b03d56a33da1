import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from foldgauge.scorer_training.report import global_metrics
from foldgauge.scorer_training.report.metrics import (
    _compute_calibration_error,
    bootstrap_mean,
    evaluate_docking,
    evaluate_ranking,
)
from foldgauge.structures.matching.homology import (
    assign_homology_groups,
    find_homologous_complexes,
    find_homologous_structures,
)

from ..proteins import join_chains, make_protein


def test_homology_groups_merges_homologues_and_declared_pairs():
    chains = {
        "a": make_protein(0),
        "cut": make_protein(0)[10:30],
        "b": make_protein(1),
        "c": make_protein(2),
    }
    links = find_homologous_structures(list(chains.values()), list(chains.values()))
    assert assign_homology_groups(links, list(chains), {}) == ["a", "a", "b", "c"]
    assert assign_homology_groups(links, list(chains), {"cut": "x", "c": "x"}) == [
        "a",
        "a",
        "b",
        "a",
    ]


def test_related_complexes_ignores_ubiquitous_chain():
    antibody = make_protein(0)
    complexes = [join_chains(antibody, make_protein(seed)) for seed in range(1, 41)]
    links = find_homologous_complexes(
        [
            *complexes,
            join_chains(make_protein(99), make_protein(1)),
            join_chains(antibody, antibody),
        ]
    )
    assert (links[:40, :40] == np.eye(40, dtype=bool)).all()
    assert np.flatnonzero(links[40]).tolist() == [0, 40]
    assert links[41, :40].all()


def test_evaluate_ranking_matches_worked_example():
    decoys = pd.DataFrame({"gdt_ts": [0.2, 0.4, 0.6], "rmsd": [9, 6, 3], "score": [1, 3, 2]})
    metrics = evaluate_ranking(decoys.assign(group="g", target="t"), "score")
    assert metrics.iloc[0].tolist() == pytest.approx([0.5, 0.5, 0.2])


def test_evaluate_docking_auc_matches_worked_example():
    poses = pd.DataFrame({"dockq": [0.1, 0.2, 0.23, 0.9], "score": [1, 3, 2, 4], "target": "t"})
    weights = global_metrics.sample_bootstrap_weights(poses["target"], 5, seed=0)
    metrics = evaluate_docking(poses.assign(predicted_dockq=poses["dockq"]), "score", weights)
    assert (metrics["auc"], metrics["lead_auc"]) == (0.75, 0.25)


def test_weighted_metrics_match_explicit_resampling():
    rng = np.random.default_rng(0)
    target_ids, y_true = pd.Series(rng.integers(8, size=60)), rng.random(60)
    scores = (y_true + rng.normal(0, 0.3, 60)).round(1)  # with ties
    weights = global_metrics.sample_bootstrap_weights(target_ids, 5, seed=0)
    assert (weights[0] == 1).all()
    assert (pd.DataFrame(weights.T).groupby(target_ids).nunique() == 1).all(axis=None)
    resamples = [np.repeat(np.arange(60), counts) for counts in weights.astype(int)]
    assert global_metrics.compute_weighted_auc(y_true > 0.5, scores, weights) == pytest.approx(
        [roc_auc_score(y_true[rows] > 0.5, scores[rows]) for rows in resamples]
    )
    assert global_metrics.compute_weighted_pearson(y_true, scores, weights) == pytest.approx(
        [np.corrcoef(y_true[rows], scores[rows])[0, 1] for rows in resamples]
    )
    assert np.isnan(
        global_metrics.compute_weighted_pearson(y_true, np.full(60, 0.1), weights)
    ).all()


def test_evaluate_docking_pairs_bootstrap_differences():
    """The difference of two correlated methods varies far less than either method does."""
    rng = np.random.default_rng(0)
    dockq, noise = rng.random(40), rng.normal(0, 0.3, 40)
    poses = pd.DataFrame({"dockq": dockq, "predicted_dockq": dockq + noise, "target": range(40)})
    poses["baseline"] = dockq + 1.1 * noise
    metrics = evaluate_docking(
        poses, "baseline", global_metrics.sample_bootstrap_weights(poses["target"], 500, seed=0)
    )
    assert 0 < metrics["lead_pearson_dockq_lower"] < metrics["lead_pearson_dockq_upper"] < 0.06
    assert metrics["pearson_dockq_upper"] - metrics["pearson_dockq_lower"] > 0.2


def test_calibration_error_detects_miscalibrated_probabilities():
    rng = np.random.default_rng(0)
    probabilities = rng.random(20_000)
    decoys = pd.DataFrame({"rmsd": np.where(rng.random(20_000) < probabilities, 1, 3)})
    assert _compute_calibration_error(decoys.assign(probability_below=probabilities)) < 0.02
    miscalibrated = _compute_calibration_error(decoys.assign(probability_below=probabilities**2))
    assert miscalibrated == pytest.approx(1 / 6, abs=0.02)  # the integral of p − p²


def test_bootstrap_mean_resamples_groups():
    values = np.random.default_rng(0).normal(size=100)
    copies = pd.Series(np.repeat(values, 4), pd.Index(np.repeat(range(100), 4), name="group"))
    _, lower, upper = bootstrap_mean(copies, 2000, seed=0)
    assert upper - lower == pytest.approx(2 * 1.96 * values.std() / 10, rel=0.1)
