"""Downloads or opens ESM-2, and caches its output for each sequence."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path
from safetensors import SafetensorError, safe_open

from foldgauge.errors import FileFormatError, InputError, LimitExceededError
from foldgauge.scoring.features.esm import MIN_CONTACT_SEPARATION, SequenceEmbedding
from foldgauge.scoring.features.transformer import run_esm
from foldgauge.scoring.storage import write_arrays

HUB_MODEL = "facebook/esm2_t30_150M_UR50D"
MAX_SEQUENCE_LENGTH = 5000
_CONFIG_FILE, _WEIGHTS_FILE = "config.json", "model.safetensors"
_WINDOW_LENGTH = 1022  # residues: ESM-2's maximal training length
_MIN_CONTACT_PROBABILITY = 0.02  # Less probable contacts are not stored.
_CACHE_FORMAT = 1


class _TransformerShape(NamedTuple):
    layers: int
    heads: int


@dataclass(frozen=True)
class LanguageModel:
    """A handle to ESM-2's files. It holds no weights, so it is cheap to pickle for a worker."""

    directory: Path
    shape: _TransformerShape
    fingerprint: str
    """A checksum that identifies the weights."""

    @classmethod
    def open(cls, source: Path | str = HUB_MODEL) -> LanguageModel:
        """Open `HUB_MODEL`, or a directory with an ESM-2 model in the hub's layout."""
        directory = _download_model() if source == HUB_MODEL else Path(source).resolve()
        try:
            config = json.loads((directory / _CONFIG_FILE).read_bytes())
            shape = _TransformerShape(config["num_hidden_layers"], config["num_attention_heads"])
            with safe_open(directory / _WEIGHTS_FILE, "numpy") as file:
                final_norm = file.get_tensor("esm.encoder.emb_layer_norm_after.weight")
                contact_head = file.get_tensor("esm.contact_head.regression.weight")
        except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
            raise FileFormatError(
                f"{source} holds no ESM-2 model as {_CONFIG_FILE} and {_WEIGHTS_FILE}: {error}"
            ) from None
        digest = hashlib.sha256(final_norm.tobytes() + contact_head.tobytes())
        return cls(directory, shape, digest.hexdigest()[:16])

    def embed_sequence(self, sequence: str) -> SequenceEmbedding:
        """Return the output for one chain, from the user's cache directory if it is there."""
        if len(sequence) > MAX_SEQUENCE_LENGTH:
            raise LimitExceededError(
                f"a chain of {len(sequence):,} residues is over the language model's limit of "
                f"{MAX_SEQUENCE_LENGTH:,}"
            )
        directory = user_cache_path("foldgauge") / f"esm-{_CACHE_FORMAT}-{self.fingerprint}"
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)  # Sequences may be unpublished.
        path = directory / f"{hashlib.sha256(sequence.encode()).hexdigest()[:32]}.npz"
        if not path.exists():
            with FileLock(path.with_suffix(".lock")):  # Workers often request the same sequence.
                if not path.exists():
                    embedding, pairs, probabilities = self._run_windows(sequence)
                    write_arrays(
                        path, {"embedding": embedding, "pairs": pairs, "chances": probabilities}
                    )
        with np.load(path) as arrays:
            return SequenceEmbedding(arrays["embedding"], arrays["pairs"], arrays["chances"])

    def _run_windows(self, sequence: str) -> SequenceEmbedding:
        """Average overlapping windows, with triangular weights."""
        residue_count, width = len(sequence), min(len(sequence), _WINDOW_LENGTH)
        starts = np.linspace(
            0,
            residue_count - width,
            1 - (width - residue_count) // (_WINDOW_LENGTH // 2),
            dtype=int,
        )
        weight = np.minimum(np.arange(width), np.arange(width)[::-1])[:, None] + 1.0
        sums: np.ndarray | float = 0.0
        weights = np.zeros((residue_count, 1))
        probabilities = np.zeros((residue_count, residue_count), np.float32)
        with safe_open(self.directory / _WEIGHTS_FILE, "numpy") as file:

            def load_tensor(name: str) -> np.ndarray:
                return file.get_tensor(f"esm.{name}").astype(np.float32, copy=False)

            for start in starts:
                rows = slice(start, start + width)
                embedding, contacts = run_esm(
                    load_tensor, sequence[rows], layers=self.shape.layers, heads=self.shape.heads
                )
                sums += np.pad(embedding * weight, ((start, residue_count - rows.stop), (0, 0)))
                weights[rows] += weight
                probabilities[rows, rows] = np.maximum(probabilities[rows, rows], contacts)
        first, second = np.nonzero(
            np.triu(probabilities, MIN_CONTACT_SEPARATION) > _MIN_CONTACT_PROBABILITY
        )
        pairs = np.column_stack([first, second]).astype(np.int32)
        return SequenceEmbedding(
            (sums / weights).astype(np.float16), pairs, probabilities[first, second]
        )


def _download_model() -> Path:
    """Return the model's directory in the hub's cache, after downloading any missing file."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # It is read on import.
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        paths = [
            cached if isinstance(cached, str) else hf_hub_download(HUB_MODEL, name)
            for name in (_CONFIG_FILE, _WEIGHTS_FILE)
            for cached in [try_to_load_from_cache(HUB_MODEL, name)]
        ]
    except Exception as error:  # The hub's HTTP and Xet clients share no narrower base class.
        raise InputError(
            f"cannot download {HUB_MODEL} ({type(error).__name__}); retry, or pass a directory "
            f"with its {_CONFIG_FILE} and {_WEIGHTS_FILE} to --esm"
        ) from error
    return Path(paths[0]).parent
