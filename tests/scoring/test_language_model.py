from http.client import IncompleteRead
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from click.testing import CliRunner

from foldgauge import score
from foldgauge.cli import main
from foldgauge.errors import InputError
from foldgauge.scoring.features import language_model
from foldgauge.scoring.features.language_model import HUB_MODEL, LanguageModel
from foldgauge.scoring.features.transformer import run_esm

from ..tiny_esm import HEADS, LAYERS, create_tiny_weights, write_tiny_esm

# The outputs of `EsmModel` in transformers 5.27.1 for ubiquitin, with the tiny and the hub's
# weights: the first 32 columns of the last hidden state, and `predict_contacts`.
with np.load(Path(__file__).with_name("transformers_outputs.npz")) as stored:
    EXPECTED = dict(stored)
UBIQUITIN = str(EXPECTED["sequence"])


@pytest.fixture(autouse=True)
def isolate_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(language_model, "user_cache_path", lambda name: tmp_path / "cache" / name)


@pytest.fixture
def tiny_model(tmp_path):
    return LanguageModel.open(write_tiny_esm(tmp_path / "tiny"))


@pytest.fixture(scope="module")
def hub_model():
    from huggingface_hub import try_to_load_from_cache

    if not isinstance(try_to_load_from_cache(HUB_MODEL, "model.safetensors"), str):
        pytest.skip("needs ESM-2, which `foldgauge score --esm` downloads")
    return LanguageModel.open()


def test_run_esm_matches_transformers():
    weights = create_tiny_weights()
    embedding, contacts = run_esm(
        lambda name: weights[f"esm.{name}"], UBIQUITIN, layers=LAYERS, heads=HEADS
    )
    assert embedding == pytest.approx(EXPECTED["tiny_embedding"], abs=2e-4)
    assert contacts == pytest.approx(EXPECTED["tiny_contacts"], abs=1e-5)


def test_embed_sequence_matches_transformers_for_hub_model(hub_model):
    output = hub_model.embed_sequence(UBIQUITIN)
    assert output.embedding[:, :32] == pytest.approx(EXPECTED["hub_embedding"], abs=3e-3)
    assert output.probabilities == pytest.approx(
        EXPECTED["hub_contacts"][*output.pairs.T], abs=5e-3
    )
    assert (output.probabilities > 0.5).sum() == (np.triu(EXPECTED["hub_contacts"], 6) > 0.5).sum()


def test_score_with_esm_gives_low_gdt_for_misthreaded_sequence(hub_model, crystal):
    from foldgauge.scorer_training.datasets.distortions import misthread_sequence

    decoy = misthread_sequence(crystal, np.random.default_rng(0))
    table = score([crystal, decoy], esm=True).sort_values("file")
    assert set(table["evidence"]) == {"geometry+esm"}
    native_gdt, decoy_gdt = table["predicted_gdt"]
    assert decoy_gdt < 0.4 < 0.8 < native_gdt


def test_embed_sequence_caches_by_sequence_and_weights(tiny_model, tmp_path, monkeypatch):
    first = tiny_model.embed_sequence(UBIQUITIN)
    other = LanguageModel.open(write_tiny_esm(tmp_path / "other", seed=1))
    assert (other.embed_sequence(UBIQUITIN).embedding != first.embedding).any()
    monkeypatch.setattr(language_model, "run_esm", None)
    assert (
        LanguageModel.open(tiny_model.directory).embed_sequence(UBIQUITIN).embedding
        == first.embedding
    ).all()


def test_embed_sequence_uses_windows_and_enforces_length_limit(tiny_model, monkeypatch):
    monkeypatch.setattr(language_model, "_WINDOW_LENGTH", 30)
    whole, start, end = (
        tiny_model.embed_sequence(sequence)
        for sequence in (UBIQUITIN, UBIQUITIN[:30], UBIQUITIN[-30:])
    )
    assert whole.embedding[:10] == pytest.approx(start.embedding[:10], abs=0.01)
    assert whole.embedding[-10:] == pytest.approx(end.embedding[-10:], abs=0.01)
    with pytest.raises(InputError, match="limit of 5,000"):
        tiny_model.embed_sequence("AG" * 2501)


@pytest.mark.parametrize(
    "error",
    [
        ConnectionRefusedError("refused"),
        IncompleteRead(b"partial", 600_000_000),
        RuntimeError("CAS service error"),
    ],
    ids=["refused", "truncated", "xet"],
)
def test_score_prints_one_line_when_download_fails(error, monkeypatch):
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", Mock(return_value=None))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", Mock(side_effect=error))
    result = CliRunner().invoke(main, ["score", "model.pdb", "--esm"], catch_exceptions=False)
    (line,) = result.stderr.splitlines()
    assert result.exit_code == 1
    assert f"cannot download {HUB_MODEL} ({type(error).__name__}); retry" in line


def test_open_rejects_truncated_weights(tiny_model):
    path = tiny_model.directory / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="holds no ESM-2 model"):
        LanguageModel.open(tiny_model.directory)


def test_score_rejects_missing_or_mismatched_language_model(tiny_model, tmp_path, crystal):
    with pytest.raises(InputError, match="holds no ESM-2 model"):
        score(crystal, esm=tmp_path)
    with pytest.raises(InputError, match="not the language model that this scorer was trained"):
        score(crystal, esm=tiny_model.directory)
