"""Splits a Dataset by one of four protocols, as a holdout split or as cross-validation folds."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import pandas as pd

from foldgauge.errors import InputError
from foldgauge.tables.dataset import Dataset, Split
from foldgauge.tables.features import impute_median

type SplitProtocol = Literal["grouped", "random", "clusters", "tabarena"]

_MIN_CLUSTERS, _MAX_CLUSTERS = 5, 300
_MIN_ROWS_PER_CLUSTER = 20  # on average
_MIN_SUBSET_ROWS = 3
_MIN_BLOCKS_FOR_FOLDS = 4  # With two folds, each side needs fitting and validation rows.
_MIN_SIZE_FRACTION = 0.25  # of a subset's expected size


def split_rows(
    dataset: Dataset,
    protocol: SplitProtocol,
    seed: int,
    *,
    fold: int = 0,
    test_fraction: float = 0.3,
    validation_fraction: float = 0.15,
) -> Split:
    """Hold out test rows by `protocol`, and then validation rows from the remainder.

    If `dataset.stratified`, each subset has the classes' frequencies, as far as whole blocks allow.
    """
    rng = np.random.default_rng(seed)
    rows, blocks = _assign_blocks(dataset, protocol, seed)
    if (n_blocks := len(np.unique(blocks))) < 3:
        raise InputError(f"The {protocol} split needs 3 groups of rows, and there are {n_blocks}")

    by_count, strata = protocol == "clusters", _assign_strata(dataset, rows, blocks)
    if protocol == "tabarena":
        is_test = assign_tabarena_folds(len(rows))[fold // 3] == fold % 3
    else:
        is_test = _sample_holdout(blocks, strata, test_fraction, by_count, rng, min_remaining=2)
    is_validation = _sample_holdout(
        blocks[~is_test], strata[~is_test], validation_fraction, by_count, rng, min_remaining=1
    )
    return _create_split(rows, blocks, is_test, is_validation)


def split_folds(
    dataset: Dataset,
    protocol: SplitProtocol,
    seed: int,
    folds: int,
    repeats: int = 1,
    validation_fraction: float = 0.15,
) -> list[Split]:
    """Return `folds` splits per repeat, in which each row is a test row exactly once.

    A block is never divided among folds. With `tabarena`, 3 folds and 3 repeats give that
    benchmark's nine splits. A repeat's splits don't depend on `repeats`.

    Examples
    --------
    >>> rows = np.arange(12.0)
    >>> dataset = Dataset(np.array(["x"]), rows[:, None], rows, groups=np.arange(12) // 2)
    >>> [len(split.test) for split in split_folds(dataset, "grouped", seed=0, folds=3)]
    [4, 4, 4]
    """
    splits = []
    for repeat in range(repeats):
        rng = np.random.default_rng([seed, repeat])
        rows, blocks = _assign_blocks(dataset, protocol, seed + repeat)
        if (n_blocks := len(np.unique(blocks))) < max(folds, _MIN_BLOCKS_FOR_FOLDS):
            raise InputError(
                f"evaluation.folds is {folds}, and the {protocol} split has only {n_blocks} "
                "groups of rows"
            )
        strata = _assign_strata(dataset, rows, blocks)
        if protocol == "tabarena":
            fold_ids = assign_tabarena_folds(len(rows), folds, repeat + 1)[repeat]
        else:
            fold_ids = _assign_folds(blocks, strata, folds, rng)
        for is_test in (fold_ids == fold for fold in range(folds)):
            training_blocks, by_count = blocks[~is_test], protocol == "clusters"
            if (
                len(np.unique(training_blocks)) < 2
                or min(is_test.sum(), len(training_blocks) // 2) < _MIN_SUBSET_ROWS
            ):
                raise InputError(
                    f"evaluation.folds is {folds}, which leaves a fold with {is_test.sum():,} of "
                    f"{len(rows):,} rows; use fewer folds, or a finer data.group"
                )
            is_validation = _sample_holdout(
                training_blocks,
                strata[~is_test],
                validation_fraction,
                by_count,
                rng,
                min_remaining=1,
            )
            splits.append(_create_split(rows, blocks, is_test, is_validation))
    return splits


def _assign_blocks(
    dataset: Dataset, protocol: SplitProtocol, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the row indices that `protocol` uses, and the ID of each row's indivisible block."""
    rows = np.arange(len(dataset.y)) if protocol == "tabarena" else dataset.list_used_rows()
    if protocol == "clusters":
        groups = None if dataset.targets is None else dataset.groups[rows]
        return rows, _cluster_rows(impute_median(dataset.X[rows]), groups, seed)
    return rows, dataset.groups[rows] if protocol == "grouped" else rows


def _assign_strata(dataset: Dataset, rows: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Return each row's stratum: the class of which its block holds the largest fraction."""
    if not dataset.stratified:
        return np.zeros(len(rows), int)
    classes = pd.Series(pd.factorize(dataset.y[rows], sort=True)[0])
    in_block = classes.groupby([blocks, classes]).transform("size")
    fractions = in_block / classes.groupby(classes).transform("size")
    return classes[fractions.groupby(blocks).transform("idxmax")].to_numpy()


def _create_split(
    rows: np.ndarray, blocks: np.ndarray, is_test: np.ndarray, is_validation: np.ndarray
) -> Split:
    training = rows[~is_test]
    return Split(training[~is_validation], training[is_validation], rows[is_test], blocks[is_test])


def _shuffle_blocks(
    blocks: np.ndarray, strata: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's block index, each block's size and stratum, and an order of the blocks.

    The order is by stratum, and random within one.
    """
    _, first_rows, codes, sizes = np.unique(
        blocks, return_index=True, return_inverse=True, return_counts=True
    )
    order, block_strata = rng.permutation(len(sizes)), strata[first_rows]
    return codes, sizes, block_strata, order[np.argsort(block_strata[order], kind="stable")]


def _assign_folds(
    blocks: np.ndarray, strata: np.ndarray, folds: int, rng: np.random.Generator
) -> np.ndarray:
    """Add each block to the smallest fold: oversized blocks first, then stratum by stratum."""
    codes, sizes, _, order = _shuffle_blocks(blocks, strata, rng)
    order = order[np.argsort(sizes[order] <= len(blocks) / folds / 2, kind="stable")]
    totals, fold_ids = np.zeros(folds), np.empty(len(sizes), int)
    for block in order:
        fold_ids[block] = totals.argmin()
        totals[fold_ids[block]] += sizes[block]
    return fold_ids[codes]


def check_split_sizes(
    split: Split,
    dataset: Dataset,
    protocol: SplitProtocol,
    test_fraction: float,
    validation_fraction: float,
) -> None:
    """Raise InputError if the fitting, validation or test subset is too small."""
    n_training, n_rows = len(split.training), len(split.training) + len(split.test)
    if protocol == "tabarena":
        test_fraction = len(split.test) / n_rows
    expected_training = (1 - test_fraction) * n_rows
    subsets = {
        "validation": (len(split.validation), validation_fraction * expected_training),
        "test": (n_rows - n_training, test_fraction * n_rows),
        "fitting": (len(split.fitting), (1 - validation_fraction) * expected_training),
    }
    for subset, (count, expected_size) in subsets.items():
        if count >= max(_MIN_SUBSET_ROWS, _MIN_SIZE_FRACTION * expected_size):
            continue
        cause = "change split.test_fraction or split.validation_fraction"
        if protocol == "grouped" and expected_size >= _MIN_SUBSET_ROWS:
            largest = np.bincount(dataset.groups[dataset.list_used_rows()]).max()
            cause = f"one group holds {largest:,} rows; use a finer data.group, or another protocol"
        elif protocol == "clusters" and expected_size >= _MIN_SUBSET_ROWS:
            cause = "the clusters are too uneven; use another protocol"
        raise InputError(
            f"The {protocol} split leaves only {count:,} of {n_rows:,} rows for {subset}: {cause}"
        )


def _sample_holdout(
    blocks: np.ndarray,
    strata: np.ndarray,
    fraction: float,
    by_count: bool,
    rng: np.random.Generator,
    min_remaining: int,
) -> np.ndarray:
    """Return a mask of whole blocks with `fraction` of the rows, or of the blocks if `by_count`."""
    codes, sizes, block_strata, order = _shuffle_blocks(blocks, strata, rng)
    sizes = np.ones_like(sizes) if by_count else sizes
    expected_size = fraction * sizes.sum()

    def select_prefix(order: np.ndarray) -> np.ndarray:
        return order[
            : 1 + np.abs(np.cumsum(sizes[order]) - expected_size)[:-min_remaining].argmin()
        ]

    def is_acceptable(holdout: np.ndarray) -> bool:
        has_size = expected_size / 2 <= sizes[holdout].sum() <= 2 * expected_size
        return has_size and len(sizes) - len(holdout) >= min_remaining

    if np.ptp(block_strata) > 0:
        holdout = _sample_systematically(order, sizes, block_strata, fraction)
        if is_acceptable(holdout):
            return np.isin(codes, holdout)
        order = rng.permutation(order)  # The blocks are too few or too uneven to stratify.
    holdout = select_prefix(order)
    if not is_acceptable(holdout):  # Try oversized blocks last.
        holdout = select_prefix(order[np.argsort(sizes[order] > expected_size, kind="stable")])
    return np.isin(codes, holdout)


def _sample_systematically(
    order: np.ndarray, sizes: np.ndarray, strata: np.ndarray, fraction: float
) -> np.ndarray:
    """Select each block that brings the holdout closer to `fraction` of the blocks before it.

    A stratum's first block is never selected, so that every class is left for training.
    """
    is_first = np.diff(strata[order], prepend=-1) != 0
    holdout, deficit = [], 0.0
    for block, size, is_reserved in zip(order, sizes[order].tolist(), is_first, strict=True):
        deficit += fraction * size
        if deficit >= size / 2 and not is_reserved:
            holdout.append(block)
            deficit -= size
    return np.array(holdout, int)


def _cluster_rows(X: np.ndarray, groups: np.ndarray | None, seed: int) -> np.ndarray:
    """Return each row's k-means cluster of feature ranks. A group joins one cluster as a whole."""
    from scipy.stats import rankdata
    from sklearn.cluster import KMeans
    from threadpoolctl import threadpool_limits

    n_clusters = int(np.clip(len(X) // _MIN_ROWS_PER_CLUSTER, _MIN_CLUSTERS, _MAX_CLUSTERS))
    points, point_indices = rankdata(X, axis=0) / len(X), np.arange(len(X))
    if groups is not None:
        point_indices = pd.factorize(groups)[0]
        points = pd.DataFrame(points).groupby(point_indices).mean().to_numpy()
        n_clusters = min(n_clusters, max(len(points) // 2, _MIN_CLUSTERS))
    n_clusters = min(n_clusters, len(np.unique(points, axis=0)))
    with threadpool_limits(1):  # Threads would change the rounding, and so the clusters.
        kmeans = KMeans(n_clusters, n_init=1, max_iter=50, random_state=seed)
        return kmeans.fit_predict(points)[point_indices]


def assign_tabarena_folds(n_rows: int, n_folds: int = 3, repeats: int = 3) -> np.ndarray:
    """Return test fold IDs of shape (repeats, n_rows). The defaults match OpenML task 363693."""
    shuffled = np.random.RandomState(42).permutation(n_rows).tolist()
    draws = _iter_java_random(0)
    folds = np.empty((repeats, n_rows), int)
    for repeat in range(repeats):
        for j in range(n_rows - 1, 0, -1):
            k = _draw_bounded_int(draws, j + 1)
            shuffled[j], shuffled[k] = shuffled[k], shuffled[j]
        for fold, rows in enumerate(np.array_split(shuffled, n_folds)):
            folds[repeat, rows] = fold
    return folds


def _iter_java_random(seed: int) -> Iterator[int]:
    """Yield the 31-bit outputs of java.util.Random."""
    state = seed ^ 0x5DEECE66D
    while True:
        state = (state * 0x5DEECE66D + 11) % 2**48
        yield state >> 17


def _draw_bounded_int(draws: Iterator[int], bound: int) -> int:
    if bound & (bound - 1) == 0:
        return (bound * next(draws)) >> 31
    return next(draw for draw in draws if draw - draw % bound + bound <= 2**31) % bound
