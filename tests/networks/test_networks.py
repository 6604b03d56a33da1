import os
import subprocess
import sys

import numpy as np
from scipy import special

from foldgauge.networks.layers import log_softmax, sigmoid, softmax
from foldgauge.networks.training import AdamWTrainer


def test_activations_equal_scipy():
    logits = np.random.default_rng(0).normal(0, 8, (50, 7))
    probabilities, log_total = softmax(logits)
    np.testing.assert_allclose(probabilities, special.softmax(logits, axis=1), atol=1e-12)
    np.testing.assert_allclose(log_total[:, 0], special.logsumexp(logits, axis=1))
    np.testing.assert_allclose(log_softmax(logits), special.log_softmax(logits, axis=1), atol=1e-9)
    np.testing.assert_allclose(sigmoid(logits), special.expit(logits), atol=1e-12)


def sum_weights(weights, batch):
    return sum(weight.sum() for weight in weights.values()) + batch


def test_run_batches_follows_schedule_across_calls_and_decays_only_matrices():
    """Under a constant gradient, each of Adam's steps is as long as the learning rate."""
    initial_weights = {"matrix": np.ones((1, 1), np.float32), "bias": np.ones(1, np.float32)}
    trainer = AdamWTrainer(
        sum_weights, initial_weights, total_steps=19, learning_rate=0.1, weight_decay=0.5
    )
    losses = [trainer.run_batches(np.zeros(12, np.float32)) for _ in range(2)]
    assert [len(run_losses) for run_losses in losses] == [12, 7]
    assert losses[0][0] == 2
    matrix, rates = 1.0, 0.1 * np.r_[0.5, np.arange(18, 0, -1) / 20]
    for rate in rates:
        matrix -= rate * (1 + 0.5 * matrix)
    np.testing.assert_allclose(trainer.weights["bias"], 1 - rates.sum(), atol=1e-5)
    np.testing.assert_allclose(trainer.weights["matrix"], matrix, atol=1e-5)


TRAINING_SCRIPT = """
import hashlib, os, jax, numpy as np
from foldgauge.networks.training import AdamWTrainer

jax.devices()  # The caller's own client exists already.
rng = np.random.default_rng(0)
weights = {"matrix": rng.normal(size=(40, 8)).astype("f4"), "scale": np.float32(1)}
compute_loss = lambda weights, X: ((weights["scale"] * X @ weights["matrix"] - 1) ** 2).mean()
trainer = AdamWTrainer(compute_loss, weights, 5, 0.1, 0)
trainer.run_batches(rng.normal(size=(5, 50_000, 40)).astype("f4"))
print(hashlib.sha256(trainer.weights["matrix"]).hexdigest(), os.environ["PJRT_NPROC"])
"""


def test_trainer_is_independent_of_core_count_and_restores_environment():
    """PJRT_NPROC overrides the number of cores that XLA detects."""
    outputs = [
        subprocess.check_output(
            [sys.executable, "-c", TRAINING_SCRIPT], env=os.environ | {"PJRT_NPROC": core_count}
        ).split()
        for core_count in ("1", "4")
    ]
    assert outputs[0][0] == outputs[1][0]
    assert outputs[1][1] == b"4"
