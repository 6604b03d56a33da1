"""The forward pass of ESM-2 (Lin et al. 2023, Science 379:1123), in NumPy.

PyTorch would install CUDA, and its import takes longer than this pass. Tensor names follow the
model hub's files.
"""

from collections.abc import Callable

import numpy as np

from foldgauge.parallel import track_progress

type TensorLoader = Callable[[str], np.ndarray]

_TOKENS = {letter: token for token, letter in enumerate("LAGVSERTIDPKQNFYMHWC", start=4)}
_START_TOKEN, _END_TOKEN = 0, 2
# Token dropout zeroed 80% of the 15% masked tokens in training; inference is scaled to match.
_UNMASKED_FRACTION = 1 - 0.15 * 0.8
_ROTARY_BASE = 10_000
_NORM_EPSILON = 1e-5
# erf(x/√2) ≈ tanh(x·(a + b·x² + c·x⁴)), by least squares on [0, 6]. GELU is then accurate to 3e-5,
# and several times faster than with SciPy's erf. Beyond 6, erf is 1 in float32 and the fit
# diverges.
_ERF_TERMS, _ERF_CUTOFF = (0.797458471, 0.0370503449, -0.000358732316), 6.0


def run_esm(
    load_tensor: TensorLoader, sequence: str, *, layers: int, heads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the last layer's (n, width) embedding, and the (n, n) P(Cβ distance < 8 Å)."""
    tokens = [_START_TOKEN, *(_TOKENS[letter] for letter in sequence), _END_TOKEN]
    state = load_tensor("embeddings.word_embeddings.weight")[tokens] * _UNMASKED_FRACTION
    head_weights = load_tensor("contact_head.regression.weight").reshape(layers, heads)
    logits = np.full((len(sequence),) * 2, load_tensor("contact_head.regression.bias")[0])
    for layer in track_progress(range(layers), f"ESM-2, {len(sequence)} residues"):
        name = f"encoder.layer.{layer}"
        normalized = _apply_layer_norm(load_tensor, f"{name}.attention.LayerNorm", state)
        attended, attention = _apply_attention(
            load_tensor, f"{name}.attention.self", normalized, heads
        )
        logits += _predict_contact_logits(attention[:, 1:-1, 1:-1], head_weights[layer])
        state += _apply_linear(load_tensor, f"{name}.attention.output.dense", attended)
        normalized = _apply_layer_norm(load_tensor, f"{name}.LayerNorm", state)
        inner = _apply_gelu(_apply_linear(load_tensor, f"{name}.intermediate.dense", normalized))
        state += _apply_linear(load_tensor, f"{name}.output.dense", inner)
    embedding = _apply_layer_norm(load_tensor, "encoder.emb_layer_norm_after", state)
    return embedding[1:-1], (1 + np.tanh(logits / 2)) / 2


def _apply_linear(load_tensor: TensorLoader, name: str, inputs: np.ndarray) -> np.ndarray:
    outputs = inputs @ load_tensor(f"{name}.weight").T
    outputs += load_tensor(f"{name}.bias")
    return outputs


def _apply_layer_norm(load_tensor: TensorLoader, name: str, state: np.ndarray) -> np.ndarray:
    centered = state - state.mean(axis=1, keepdims=True)
    centered /= np.sqrt(np.square(centered).mean(axis=1, keepdims=True) + _NORM_EPSILON)
    return centered * load_tensor(f"{name}.weight") + load_tensor(f"{name}.bias")


def _apply_attention(
    load_tensor: TensorLoader, name: str, state: np.ndarray, heads: int
) -> tuple[np.ndarray, np.ndarray]:
    queries, keys, values = (
        _apply_linear(load_tensor, f"{name}.{part}", state)
        .reshape(len(state), heads, -1)
        .transpose(1, 0, 2)
        for part in ("query", "key", "value")
    )
    attention = _apply_rotary_embedding(
        queries * queries.shape[2] ** -0.5
    ) @ _apply_rotary_embedding(keys).transpose(0, 2, 1)
    for head in attention:  # One head fits in the CPU cache.
        head -= head.max(axis=1, keepdims=True)
        np.exp(np.maximum(head, -60, out=head), out=head)  # Subnormal numbers are slow.
        head /= head.sum(axis=1, keepdims=True)
    return (attention @ values).transpose(1, 0, 2).reshape(state.shape), attention


def _apply_rotary_embedding(vectors: np.ndarray) -> np.ndarray:
    """Apply the rotary position embedding (Su et al. 2021) to (heads, n, width) vectors."""
    half = vectors.shape[2] // 2
    angles = np.outer(np.arange(vectors.shape[1]), _ROTARY_BASE ** (-np.arange(half) / half))
    cosine, sine = np.cos(angles, dtype=np.float32), np.sin(angles, dtype=np.float32)
    first, second = vectors[:, :, :half], vectors[:, :, half:]
    return np.concatenate([first * cosine - second * sine, second * cosine + first * sine], axis=2)


def _apply_gelu(inputs: np.ndarray) -> np.ndarray:
    constant, second, fourth = _ERF_TERMS
    for block in np.array_split(inputs, 1 + inputs.size // 2**16):  # in place, and in the cache
        squares = np.minimum(block * block, _ERF_CUTOFF**2)
        block *= 0.5 + 0.5 * np.tanh(block * (constant + squares * (second + fourth * squares)))
    return inputs


def _predict_contact_logits(attention: np.ndarray, head_weights: np.ndarray) -> np.ndarray:
    """Sum a layer's symmetrized attention maps, with average product correction (Rao 2021)."""
    total = np.einsum("h,hij->ij", head_weights, attention)
    sums = attention.sum(axis=1) + attention.sum(axis=2)
    return total + total.T - (sums.T * (head_weights / sums.sum(axis=1))) @ sums
