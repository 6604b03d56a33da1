"""The trained scorer, and the validation of the options that select it."""

import os
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from foldgauge.errors import InputError, require_choice
from foldgauge.networks.layers import Weights
from foldgauge.scoring import storage
from foldgauge.scoring.assessment import Assessment
from foldgauge.scoring.confidence.plddt import CONFIDENCE_MODES, ConfidenceMode, find_plddt
from foldgauge.scoring.ensemble import NetworkEnsemble
from foldgauge.scoring.features.esm import embed_chains, extract_esm_features
from foldgauge.scoring.features.geometry import ModelGeometry
from foldgauge.scoring.features.geometry_validation import require_protein
from foldgauge.scoring.heads import residues as residue_head
from foldgauge.scoring.heads.chains import assess_chain
from foldgauge.scoring.heads.complexes import assess_complex
from foldgauge.scoring.heads.residues import ESM, GEOMETRY, PLDDT
from foldgauge.structures.structure import Structure

if TYPE_CHECKING:
    from foldgauge.migrations.format1.scorer import Format1Scorer
    from foldgauge.scoring.features.language_model import LanguageModel

# Outside scoring/, so that replacing the file does not change the training stages' fingerprints.
SHIPPED_SCORER_PATH = Path(__file__).parents[1] / "scorer.npz"
type ScorerOption = AnyScorer | str | os.PathLike[str] | None
type EsmOption = bool | str | os.PathLike[str] | None


class ResiduePrediction(NamedTuple):
    """A model's features, with the predicted quality of its residues."""

    geometry: ModelGeometry
    quality: np.ndarray
    """(n, `OUTPUT_COUNT`)"""
    evidence: tuple[str, ...]
    plddt: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Scorer:
    """Predicts a model's quality. `shipped_scorer` and `Scorer.load` return one.

    The optional parts are absent if the training data had no examples for them.
    """

    potentials: Weights
    residues: NetworkEnsemble
    chains: NetworkEnsemble
    consensus: NetworkEnsemble | None = None
    interfaces: NetworkEnsemble | None = None
    probe: Weights = field(default_factory=dict)
    """Maps the embeddings of one language model, which its `fingerprint` identifies."""

    def predict(
        self,
        structure: Structure,
        confidence: ConfidenceMode = "auto",
        language: LanguageModel | None = None,
    ) -> Assessment:
        """Predict the quality of a chain or a complex.

        `confidence` is as in `foldgauge.score`, and `language` adds the ESM-2 features. An
        incomplete or physically impossible structure raises `InputError`.
        """
        require_protein(structure)
        geometry = ModelGeometry(self.potentials, structure)
        return self.assess_model(self.predict_residues(geometry, confidence, language), confidence)

    def predict_residues(
        self, geometry: ModelGeometry, confidence: ConfidenceMode, language: LanguageModel | None
    ) -> ResiduePrediction:
        """Run the residue networks on all available evidence."""
        structure, evidence = geometry.structure, {GEOMETRY: geometry.features}
        plddt = find_plddt(structure, confidence) if PLDDT in self.residues.scalers else None
        if plddt is not None:
            evidence[PLDDT] = residue_head.extract_plddt_features(plddt)
        if language:
            esm_output = embed_chains(language, structure)
            evidence[ESM] = extract_esm_features(self.potentials, self.probe, geometry, esm_output)
        features = residue_head.prepare_inputs(self.residues, geometry, evidence)
        logits = residue_head.predict_residue_logits(
            self.residues.members, structure.types, features
        )
        residue_quality = residue_head.average_with_penalty(logits, geometry.penalty)
        return ResiduePrediction(geometry, residue_quality, tuple(evidence), plddt)

    def assess_model(
        self, residues: ResiduePrediction, confidence: ConfidenceMode = "auto"
    ) -> Assessment:
        """Aggregate the residue predictions to the scores of the chain or the complex."""
        geometry, residue_quality, evidence, plddt = residues
        points = geometry.structure.ca
        parts = [
            assess_chain(
                self.chains,
                points[rows],
                residue_quality[rows],
                evidence,
                plddt=None if plddt is None else plddt[rows],
            )
            for rows in geometry.chain_rows
        ]
        if len(parts) == 1:
            return parts[0]
        if not self.interfaces:
            raise InputError(
                f"the model has {len(parts)} chains, but this scorer was trained without complexes"
            )
        return assess_complex(self.potentials, self.interfaces, geometry, parts, plddt, confidence)

    def save(self, path: Path) -> None:
        """Write the scorer as plain arrays. The keys are part of the file format."""
        ensembles = {
            "residues": self.residues,
            "chains": self.chains,
            "consensus": self.consensus,
            "interfaces": self.interfaces,
        }
        parts = {
            key: storage.serialize_ensemble(ensemble)
            for key, ensemble in ensembles.items()
            if ensemble
        }
        storage.write_parts(path, {"potentials": self.potentials, "probe": self.probe, **parts})

    @classmethod
    def load(cls, path: Path | str = SHIPPED_SCORER_PATH) -> Scorer | Format1Scorer:
        """Load a scorer of this or an earlier format, without executing code from the file."""
        format_version, parts = storage.read_parts(Path(path))
        if format_version == 1:
            from foldgauge.migrations.format1.scorer import Format1Scorer

            return Format1Scorer(parts)
        return cls(
            potentials=parts["potentials"],
            residues=storage.deserialize_ensemble(parts["residues"]),
            chains=storage.deserialize_ensemble(parts["chains"]),
            consensus=storage.deserialize_ensemble(parts["consensus"])
            if "consensus" in parts
            else None,
            interfaces=storage.deserialize_ensemble(parts["interfaces"])
            if "interfaces" in parts
            else None,
            probe=parts.get("probe", {}),
        )


type AnyScorer = Scorer | Format1Scorer


@cache
def shipped_scorer() -> AnyScorer:
    """Load the scorer that is distributed with foldgauge.

    Returns
    -------
    Scorer
        A cached instance, whose `predict(structure)` returns an `Assessment`.

    Examples
    --------
    >>> from importlib.resources import files
    >>> from foldgauge import read_structure
    >>> crystal = read_structure(files("foldgauge") / "web/5eep.pdb.gz")
    >>> shipped_scorer().predict(crystal).predicted_rmsd < 2  # Å
    True
    """
    return Scorer.load()


def resolve_scorer(scorer: ScorerOption) -> AnyScorer | None:
    """Load `scorer` if it is a path. None means the shipped scorer, which each worker loads."""
    return Scorer.load(os.fspath(scorer)) if isinstance(scorer, str | os.PathLike) else scorer


def resolve_language_model(
    scorer: AnyScorer | None, confidence: ConfidenceMode, esm: EsmOption
) -> LanguageModel | None:
    """Validate `confidence` and `esm` for `scorer`, and open the language model if requested."""
    require_choice("confidence", confidence, CONFIDENCE_MODES)
    if not esm and confidence != PLDDT:
        return None
    scorer = scorer or shipped_scorer()
    if not isinstance(scorer, Scorer):
        raise InputError("this scorer was trained on geometry alone; train it again")
    if confidence == PLDDT and PLDDT not in scorer.residues.scalers:
        raise InputError("this scorer was trained on models without pLDDT")
    if not esm:
        return None
    if not scorer.probe:
        raise InputError("this scorer was trained without a language model")
    from foldgauge.scoring.features.language_model import HUB_MODEL, LanguageModel

    language = LanguageModel.open(HUB_MODEL if esm is True else os.fspath(esm))
    if scorer.probe["fingerprint"] != language.fingerprint:
        raise InputError(f"{esm} is not the language model that this scorer was trained with")
    return language
