"""Fits the metric, the networks and the calibration, with each row left out of its own context."""

import numpy as np
from threadpoolctl import threadpool_limits

from foldgauge.models.distribution import Distribution
from foldgauge.models.neighbors.bins import TargetBins
from foldgauge.models.neighbors.context import NeighborContext, Reference, find_other_neighbors
from foldgauge.models.neighbors.embedding import Embedding
from foldgauge.models.neighbors.metric import learn_metric
from foldgauge.models.neighbors.network import MIN_PROBABILITY, apply_network, initialize_weights
from foldgauge.models.neighbors.predictor import Predictor, split_into_tasks
from foldgauge.networks.layers import NEGLIGIBLE_LOGIT, Array, Weights
from foldgauge.networks.training import AdamWTrainer
from foldgauge.parallel import parallel_map, track_progress

_MAX_EXAMPLES = 60_000  # Further rows serve as neighbours only, which bounds time and memory.
_VALIDATION_FRACTION, _MAX_VALIDATION_ROWS = 0.2, 4000
_MAX_HOLDOUT_ROWS = 1000  # of the validation rows, by one network; it trains on the others
_LEARNING_RATE = 6e-3
_MAX_BATCH_SIZE = 128
_MIN_STEPS_PER_EPOCH = 16  # A small table gets smaller batches.
_DECAY_ROWS, _DECAY_RANGE = 400, (0.2, 4)  # Weight decay is 400 / rows, within this range.
_DROPOUT_RATE = 0.15  # dropout of neighbours
_OVERFIT_TOLERANCE = 0.03  # nats above the best held-out loss
# The prior's weight rises from 0 at the first distance quantile to 1 at e times the second.
_FALLBACK_QUANTILES = (0.95, 0.999)
_CALIBRATED_TAILS = (0, 0.005, 0.025, 0.05, 0.1, 0.25)  # those of the usual central intervals
_RANKS_PER_ROW = 200  # resolves the smallest tail
_PRIOR_ROWS = 20  # the nominal level's weight in rows, which stabilises a small table


def fit_predictor(
    X: np.ndarray,
    y: np.ndarray,
    bins: TargetBins,
    *,
    n_neighbors: int,
    n_networks: int,
    width: int,
    epochs: int,
    seed: int,
) -> Predictor:
    """Fit a predictor on the target's `bins`. The other parameters are `DecoyRegressor`'s."""
    rng = np.random.default_rng(seed)
    n_neighbors = min(n_neighbors, len(y) // 2)
    order = rng.permutation(len(y))
    rows = order[:_MAX_EXAMPLES]
    # The first rows validate the networks, so the metric must not have been fitted to them.
    n_validation = int(np.clip(_VALIDATION_FRACTION * len(y), 1, _MAX_VALIDATION_ROWS))
    metric_rows = order[n_validation:]
    with threadpool_limits(1, "blas"):
        embedding = Embedding(X)
        learn_metric(embedding, X[metric_rows], y[metric_rows], n_neighbors, rng)
        reference = Reference(embedding, X, y, bins)
        examples = _build_examples(
            reference, X[rows], find_other_neighbors(reference.points, rows, n_neighbors)
        )
        n_holdout = min(n_validation, _MAX_HOLDOUT_ROWS)

        def train_member(job: tuple[int, np.random.Generator]) -> tuple[Weights, np.ndarray]:
            member, member_rng = job
            holdout = (member * n_holdout + np.arange(n_holdout)) % n_validation
            label = f"network {member + 1} of {n_networks}"
            weights, probabilities = _train_network(
                examples, rows, holdout, reference.histograms, width, epochs, member_rng, label
            )
            return weights, _compute_ranks(probabilities, y, bins, rows[holdout])

        members = parallel_map(train_member, enumerate(rng.spawn(n_networks)), threads=True)
    networks, ranks = zip(*members, strict=True)
    n_calibration = min(n_validation, n_networks * n_holdout)
    calibration = _fit_calibration(np.concatenate(ranks), n_calibration, bins.is_tied.mean())
    fallback_start, fallback_end = np.quantile(examples.log_distance, _FALLBACK_QUANTILES)
    return Predictor(
        reference,
        n_neighbors,
        list(networks),
        bins.edges,
        calibration,
        (fallback_start, fallback_end + 1),
    )


def _build_examples(reference: Reference, X: np.ndarray, neighbors: np.ndarray) -> NeighborContext:
    first = reference.build_context(X[:1], neighbors[:1])
    examples = NeighborContext(
        *(np.empty((len(X), *chunk.shape[1:]), chunk.dtype) for chunk in first)
    )

    def fill_chunk(rows: slice) -> None:
        for array, chunk in zip(
            examples, reference.build_context(X[rows], neighbors[rows]), strict=True
        ):
            array[rows] = chunk

    parallel_map(fill_chunk, split_into_tasks(neighbors), threads=True)
    return examples


def _train_network(
    examples: NeighborContext,
    rows: np.ndarray,
    holdout: np.ndarray,
    histograms: np.ndarray,
    width: int,
    epochs: int,
    rng: np.random.Generator,
    label: str,
) -> tuple[Weights, np.ndarray]:
    """Return the last weights that have not overfitted, and their `holdout` predictions."""

    def gather_inputs(batch: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return (
            examples.query[batch],
            examples.tokens[batch],
            histograms.take(examples.neighbors[batch], axis=0),
        )

    def build_batch(batch: np.ndarray) -> tuple[np.ndarray, ...]:
        dropped = rng.random((len(batch), 1, n_neighbors)) < _DROPOUT_RATE
        return (
            histograms[rows[batch]],
            *gather_inputs(batch),
            np.float32(NEGLIGIBLE_LOGIT) * dropped,
        )

    _, n_neighbors, n_token = examples.tokens.shape
    training_indices = np.setdiff1d(np.arange(len(rows)), holdout)
    batch_size = int(np.clip(len(training_indices) // _MIN_STEPS_PER_EPOCH, 1, _MAX_BATCH_SIZE))
    n_batches = len(training_indices) // batch_size
    initial_weights = initialize_weights(
        examples.query.shape[1], n_token, width, histograms.mean(axis=0), rng
    )
    decay = float(np.clip(_DECAY_ROWS / len(rows), *_DECAY_RANGE))
    trainer = AdamWTrainer(
        _compute_loss, initial_weights, epochs * n_batches, _LEARNING_RATE, decay
    )
    min_loss = np.inf
    for _ in track_progress(range(epochs), label):
        batches = rng.permutation(training_indices)[: n_batches * batch_size].reshape(
            n_batches, batch_size
        )
        trainer.run_batches(map(build_batch, batches))
        probabilities = apply_network(trainer.weights, *gather_inputs(holdout))
        loss = float(_compute_cross_entropy(histograms[rows[holdout]], probabilities))
        min_loss = min(min_loss, loss)
        if loss <= min_loss + _OVERFIT_TOLERANCE:
            checkpoint = trainer.weights, probabilities
    return checkpoint


def _compute_loss(weights: Weights, batch: tuple[Array, ...]) -> Array:
    y_true, *inputs = batch
    return _compute_cross_entropy(y_true, apply_network(weights, *inputs))


def _compute_cross_entropy(y_true: Array, probabilities: Array) -> Array:
    xp = probabilities.__array_namespace__()
    return -(y_true * xp.log(probabilities + MIN_PROBABILITY)).sum(axis=1).mean()


def _compute_ranks(
    probabilities: np.ndarray, y: np.ndarray, bins: TargetBins, rows: np.ndarray
) -> np.ndarray:
    """Return the quantile levels of the targets of `rows`. A tied one spans its point mass."""
    below = Distribution(bins.edges, probabilities).probability_below(y[rows])
    mass = (probabilities * bins.histograms[rows]).sum(axis=1) * bins.is_tied[rows]
    fractions = (np.arange(_RANKS_PER_ROW) + 0.5) / _RANKS_PER_ROW
    return np.ravel(below[:, None] + mass[:, None] * fractions)


def _fit_calibration(ranks: np.ndarray, n_rows: int, tied_fraction: float) -> np.ndarray:
    """Map nominal to empirical levels, pooling both tails (Kuleshov et al. 2018).

    The correction shrinks with `tied_fraction`, since its noise would resize the point masses.
    """
    nominal = np.array(_CALIBRATED_TAILS)
    tails = np.minimum(ranks, 1 - ranks).clip(0)
    observed = (tails[:, None] < nominal).mean(axis=0) / 2
    empirical = (n_rows * observed + _PRIOR_ROWS * nominal) / (n_rows + _PRIOR_ROWS)
    empirical += tied_fraction * (nominal - empirical)
    return np.array([[*levels, *(1 - levels[::-1])] for levels in (nominal, empirical)])
