"""Measures the validation error of the top-ranked features, and tests whether to drop the rest."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import ExtraTreeRegressor
from sklearn.utils import check_random_state

from foldgauge.evaluation.comparisons import compare_with_best
from foldgauge.parallel import parallel_map

_MAX_ABLATIONS = 16
_TREE_COUNT, _MIN_SAMPLES_LEAF, _SMOOTH_MIN_SAMPLES_LEAF = 30, 3, 25
_LARGE_TABLE_TREE_COUNT, _LARGE_TABLE_ROWS = 12, 10_000  # Large tables need fewer trees.
_MAX_FITTING_ROWS = 50_000  # Extra trees take 25 times as long on ten times the rows.
_RESAMPLES = 500


@dataclass(frozen=True)
class Ablation:
    """Fits quick models to subsets of the columns, and returns each holdout row's squared error."""

    X: np.ndarray
    y: np.ndarray  # from `encode_target`
    groups: np.ndarray  # Rows of one group are dependent.
    fitting: np.ndarray
    holdout: np.ndarray
    seed: int

    def compute_prefix_losses(
        self, ranking: np.ndarray, required_count: int = 1
    ) -> dict[int, np.ndarray]:
        """Return the extra-trees losses by number of top-ranked features.

        For many features the counts are subsampled, and include `required_count`.
        """
        counts = list(range(1, len(ranking) + 1))
        if len(counts) > _MAX_ABLATIONS:
            counts = sorted(
                {required_count, *map(round, np.geomspace(1, len(ranking), _MAX_ABLATIONS))}
            )
        subsets = [ranking[:count] for count in counts]
        losses = parallel_map(self.compute_tree_losses, subsets, threads=True, label="ablation")
        return dict(zip(counts, losses, strict=True))

    def select_count(self, ranking: np.ndarray, losses: Mapping[int, np.ndarray]) -> int:
        """Return the number of top-ranked features to keep: all, unless fewer are shown better.

        Trees overfit a noisy target less with fewer columns, even if those are uninformative. So
        a subset must also be significantly better than smoother trees on all columns and than a
        constant, and must not make a linear model significantly worse.
        """
        total = len(ranking)
        subsets = {count: values for count, values in losses.items() if count < total}
        if not (counts := self._find_better(subsets, losses[total])):
            return total
        counts &= self._find_better(subsets, self._sum_squares(self.y[self.fitting].mean(axis=0)))
        counts &= self._find_better(
            subsets, self.compute_tree_losses(ranking, _SMOOTH_MIN_SAMPLES_LEAF)
        )
        linear = {total: self._compute_linear_losses(ranking)}
        for count in sorted(counts, key=lambda count: (losses[count].mean(), -count)):
            if not self._find_better(linear, self._compute_linear_losses(ranking[:count])):
                return count
        return total

    def compute_tree_losses(
        self, columns: np.ndarray, min_samples_leaf: int = _MIN_SAMPLES_LEAF
    ) -> np.ndarray:
        """Return the losses of extra trees that are fitted to `columns`."""
        rows = self.fitting
        if len(rows) > _MAX_FITTING_ROWS:
            rows = np.random.default_rng(self.seed).choice(rows, _MAX_FITTING_ROWS, replace=False)
        tree_count = _TREE_COUNT if len(rows) < _LARGE_TABLE_ROWS else _LARGE_TABLE_TREE_COUNT
        X = self.X[:, columns].astype(np.float32)
        X_fit, X_holdout = X[rows], X[self.holdout]
        # ExtraTreesRegressor resets the warning filters, which is not thread-safe.
        trees = (
            ExtraTreeRegressor(min_samples_leaf=min_samples_leaf, random_state=seed)
            for seed in check_random_state(self.seed).randint(2**31 - 1, size=tree_count)
        )
        y_pred = np.mean([tree.fit(X_fit, self.y[rows]).predict(X_holdout) for tree in trees], 0)
        return self._sum_squares(y_pred)

    def _compute_linear_losses(self, columns: np.ndarray) -> np.ndarray:
        X, model = self.X[:, columns], make_pipeline(StandardScaler(), Ridge())
        model.fit(X[self.fitting], self.y[self.fitting])
        return self._sum_squares(model.predict(X[self.holdout]))

    def _sum_squares(self, y_pred: np.ndarray) -> np.ndarray:
        residuals = y_pred.reshape(-1, self.y.shape[1]) - self.y[self.holdout]
        return np.asarray(np.square(residuals).sum(axis=1))

    def _find_better(self, losses: Mapping[int, np.ndarray], baseline: np.ndarray) -> set[int]:
        """Return the keys whose error is below the baseline's, by a corrected paired test."""
        pairs = compare_with_best(
            {"baseline": baseline} | {str(count): values for count, values in losses.items()},
            "baseline",
            self.groups[self.holdout],
            root=True,
            resamples=_RESAMPLES,
            seed=self.seed,
        )
        return {int(pair.model) for pair in pairs if pair.high < 0}
