"""The training loop of every network: optax's AdamW (Loshchilov & Hutter 2019)."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

import jax
import numpy as np
import optax
from jaxlib.xla_client import make_cpu_client
from numpy.typing import NDArray

from foldgauge.networks.layers import Array, Weights
from foldgauge.parallel import track_progress

type Loss[Batch] = Callable[[Weights, Batch], Array]

_WARMUP_FRACTION = 0.1
_ADAM_BETA2 = 0.99  # The default 0.999 averages over more steps than our shortest runs have.

_idle_devices: list[jax.Device] = []
_device_lock = threading.Lock()


class AdamWTrainer[Batch]:
    """Minimises `loss` over `total_steps` batches, which calls of `run_batches` supply.

    The rate rises towards `learning_rate` over the first tenth of the steps, and then falls
    linearly to zero. `weight_decay` applies only to matrices. Each `loss` is compiled once, so pass
    a module-level function rather than a new closure. A batch is an array or a tuple of arrays.

    A trainer computes on one thread, so that its result does not depend on the number of cores.
    Trainers in different threads run in parallel.

    Examples
    --------
    >>> def compute_loss(weights, batch):
    ...     return ((weights["mean"] - batch) ** 2).mean()
    >>> trainer = AdamWTrainer(compute_loss, {"mean": np.float32(0)}, 200, 0.1, weight_decay=0)
    >>> losses = trainer.run_batches([np.float32([2, 4])] * 200)
    >>> round(float(trainer.weights["mean"]), 2)
    3.0
    """

    def __init__(
        self,
        loss: Loss[Batch],
        weights: Weights,
        total_steps: int,
        learning_rate: float,
        weight_decay: float,
    ) -> None:
        self.weights: dict[str, np.ndarray] = jax.tree.map(np.asarray, dict(weights))
        self._loss, self._total_steps, self._step_count = loss, total_steps, 0
        self._learning_rate, self._weight_decay = learning_rate, weight_decay
        shapes = jax.eval_shape(_create_optimizer(self.weights, 0, 0).init, self.weights)
        self._state = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)

    def run_batches(
        self, batches: Iterable[Batch], label: str | None = None
    ) -> NDArray[np.float64]:
        """Train until the batches or the steps run out, and return the loss before each step.

        With a `label`, a long run shows a progress bar.
        """
        remaining_steps, losses = self._total_steps - self._step_count, []
        with _acquire_device() as device:
            weights, state = jax.device_put((self.weights, self._state), device)
            for batch in track_progress(islice(batches, remaining_steps), label, remaining_steps):
                self._step_count += 1
                progress = self._step_count / (self._total_steps + 1)
                rate = self._learning_rate * min(progress / _WARMUP_FRACTION, 1 - progress)
                weights, state, loss = _update_weights(
                    self._loss, weights, state, rate, self._weight_decay, batch
                )
                losses.append(loss)  # Reading it now would block the next batch's preparation.
            self.weights, self._state = jax.tree.map(np.asarray, (weights, state))
        return np.array(losses, dtype=float)


@contextmanager
def _acquire_device() -> Iterator[jax.Device]:
    """Reserve a single-threaded CPU device, and reuse it afterwards with its compiled code.

    XLA splits a reduction among its client's threads, whose number it reads from PJRT_NPROC when
    the client is created. A private client leaves the caller's own use of JAX unchanged.
    """
    with _device_lock:
        if not _idle_devices:
            previous_value = os.environ.get("PJRT_NPROC")
            os.environ["PJRT_NPROC"] = "1"
            try:
                client: Any = make_cpu_client(num_devices=1)
                _idle_devices.append(client.devices()[0])
            finally:
                if previous_value is None:
                    del os.environ["PJRT_NPROC"]
                else:
                    os.environ["PJRT_NPROC"] = previous_value
        device = _idle_devices.pop()
    try:
        yield device
    finally:
        _idle_devices.append(device)


def _create_optimizer(weights: Weights, rate: float, decay: float) -> optax.GradientTransformation:
    is_matrix = jax.tree.map(lambda weight: weight.ndim > 1, weights)
    return optax.adamw(rate, b2=_ADAM_BETA2, weight_decay=decay, mask=is_matrix)


@partial(jax.jit, static_argnums=0)
def _update_weights[Batch](
    loss: Loss[Batch],
    weights: Weights,
    state: optax.OptState,
    rate: float,
    decay: float,
    batch: Batch,
) -> tuple[optax.Params, optax.OptState, Array]:
    value, gradients = jax.value_and_grad(loss)(weights, batch)
    updates, state = _create_optimizer(weights, rate, decay).update(gradients, state, weights)
    return optax.apply_updates(weights, updates), state, value
