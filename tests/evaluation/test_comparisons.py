import numpy as np
import pytest
from scipy import stats

from foldgauge.evaluation.comparisons import compare_over_folds, compare_with_best


def test_compare_over_folds_matches_corrected_paired_t_test():
    errors = dict(
        zip("abc", np.random.default_rng(0).normal([[3], [3.4], [5]], 0.2, (3, 10)), strict=True)
    )
    pair = compare_over_folds(errors, folds=5)[0]
    # Bouckaert & Frank (2004): the variance grows by 1 + repeats × folds / (folds − 1).
    t = stats.ttest_rel(errors["a"], errors["b"]).statistic / np.sqrt(1 + 2 * 5 / 4)
    assert (pair.model, pair.other) == ("a", "b")
    assert pair.p_value == pytest.approx(3 * 2 * stats.t.sf(abs(t), 9))


@pytest.mark.parametrize("seed", range(5))
def test_compare_over_folds_interval_excludes_zero_iff_significant(seed):
    rng = np.random.default_rng(seed)
    errors = {str(model): rng.normal(3 + model / 4, 0.1, 6) for model in range(6)}
    pairs = compare_over_folds(errors, folds=3)
    assert [pair.high < 0 for pair in pairs] == [pair.p_value < 0.05 for pair in pairs]


def test_compare_with_best_matches_welch_test_without_row_variance():
    seeds = {"best": [3.0, 3.2, 3.1], "other": [3.5, 3.1, 3.9, 3.6]}
    losses = {"best": np.full(50, 3.0), "other": np.full(50, 3.9)}
    (pair,) = compare_with_best(
        losses, "best", np.arange(50), root=False, resamples=20, seed=0, seed_errors=seeds
    )
    # SciPy tests means, and one fit's standard deviation is √n times that of the mean of n.
    best, other = (
        (np.std(values, ddof=1) * len(values) ** 0.5, len(values)) for values in seeds.values()
    )
    expected = stats.ttest_ind_from_stats(3.9, *other, 3.0, *best, equal_var=False)
    assert pair.p_value == pytest.approx(expected.pvalue)


def test_compare_with_best_limits_false_positives_with_seed_errors():
    """A seed's effect is common to all rows, so more test rows do not average it out."""
    rng, rows = np.random.default_rng(0), np.arange(400)

    def estimate_rejection_rate(effect, seeds):
        p_values = []
        for _ in range(200):
            fits = {
                name: level + rng.normal(0, 0.1, (4, 1)) + rng.normal(0, 1, (4, len(rows)))
                for name, level in {"best": 5, "other": 5 + effect}.items()
            }
            losses = {name: values[0] for name, values in fits.items()}
            errors = (
                {name: values[1:].mean(axis=1) for name, values in fits.items()} if seeds else {}
            )
            (pair,) = compare_with_best(
                losses, "best", rows, root=False, resamples=40, seed=0, seed_errors=errors
            )
            p_values.append(pair.p_value)
        return np.mean(np.array(p_values) < 0.05)

    assert estimate_rejection_rate(0, seeds=False) > 0.3
    assert estimate_rejection_rate(0, seeds=True) < 0.07
    assert estimate_rejection_rate(0.8, seeds=True) > 0.9


def test_compare_over_folds_ignores_rounding_differences():
    errors = np.array([5.1, 5.3, 5.2])
    (pair,) = compare_over_folds({"a": errors, "b": errors + 1e-12}, folds=3)
    assert pair[2:] == (0, 0, 0, 1)


@pytest.mark.parametrize("copies", [1, 5])
def test_compare_with_best_matches_paired_t_test_despite_duplicate_rows(copies):
    best, other = np.random.default_rng(0).exponential([[1], [1.1]], (2, 500))
    losses = {"best": best.repeat(copies), "other": other.repeat(copies)}
    blocks = np.arange(500).repeat(copies)
    (pair,) = compare_with_best(losses, "best", blocks, root=False, resamples=2000, seed=0)
    expected = stats.ttest_rel(other, best).confidence_interval()
    assert (pair.low, pair.high) == pytest.approx(tuple(expected), abs=0.008)
