"""The parameters and paths of the scorer's pipeline. Paths are relative to the project root."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from foldgauge.pipeline.params import Section, load_params

PARAMS = Path("pipelines/scorer/params.yaml")
REPORTS = Path("reports/scorer")

_DATA = Path("data/scorer")
NATIVES = _DATA / "natives.joblib"
TRAIN_SETS = _DATA / "train.joblib"
TEST_SETS = _DATA / "test.joblib"
POTENTIALS = _DATA / "potentials.npz"
PROBE = _DATA / "probe.npz"
POSES = _DATA / "poses.parquet"
SCORER = _DATA / "scorer.npz"
POTENTIALS_RECORD = _DATA / "potentials.json"
PREDICTIONS = _DATA / "predictions"
RECORDS = _DATA / "records"


def _wrap_in_list(value: object) -> object:
    return value if isinstance(value, list) else [] if value is None else [value]


PathList = Annotated[list[Path], BeforeValidator(_wrap_in_list)]
"""One path, several, or null."""


class ScorerDataParams(Section):
    """`data`: the training and test structures."""

    natives: Annotated[PathList, Field(min_length=1)]
    decoys: Annotated[PathList, Field(min_length=1)]
    complexes: PathList = Field(default_factory=list)
    index: Path | None = None


class PotentialParams(Section):
    """`potentials`: the training of the statistical potentials."""

    epochs: PositiveFloat


class LanguageModelParams(Section):
    """`language`: the language model, and the number of natives to fit its probe to."""

    model: str | None = None
    chains: PositiveInt = 400


class DockingParams(Section):
    """`docking`: the number of poses to generate per complex."""

    poses: Annotated[int, Field(ge=6)] = 24


class InterfaceParams(Section):
    """`interfaces`: the training of the interface classifiers."""

    steps: PositiveInt = 1500
    confidence: Path | None = None
    confidence_without: list[str] = Field(default_factory=list)


class QualityParams(Section):
    """`quality`: the training of the residue and RMSD networks."""

    folds: Annotated[int, Field(ge=3)]
    networks: PositiveInt
    steps: PositiveInt
    eras: dict[str, list[str]]


class ScorerReportParams(Section):
    """`report`: the baselines and the bootstrap."""

    least_decoys: Annotated[int, Field(ge=3)]
    bootstrap: PositiveInt
    baselines: list[Path]
    also_without: list[str] = Field(default_factory=list)


class ScorerParams(Section):
    """The contents of pipelines/scorer/params.yaml."""

    seed: NonNegativeInt
    dask: str | None = None
    data: ScorerDataParams
    potentials: PotentialParams
    language: LanguageModelParams = LanguageModelParams()
    docking: DockingParams = DockingParams()
    quality: QualityParams
    interfaces: InterfaceParams = InterfaceParams()
    report: ScorerReportParams


def load_scorer_params() -> ScorerParams:
    """Read and validate the pipeline's parameters."""
    return load_params(PARAMS, ScorerParams)
