"""The API's request and response models, which generate /openapi.json."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidatorFunctionWrapHandler, WrapValidator

Number = Annotated[float, Field(gt=-1e18, lt=1e18, strict=True)]
MODEL_HELP = "A name from /api/models, or * for all. By default the best on validation rows."


def _validate_cell(value: object, validate_number: ValidatorFunctionWrapHandler) -> object:
    """Accept text, null or a number. A union would add its member types to the error path."""
    if isinstance(value, str):
        return value.encode().decode()  # rejects the lone surrogates that JSON allows
    return None if value is None else validate_number(value)


Cell = Annotated[Number, WrapValidator(_validate_cell, Number | str | None)]


class ErrorResponse(BaseModel):
    """A one-line error message."""

    detail: str


class FeatureResponse(BaseModel):
    """An input feature of the study's models."""

    name: str
    meaning: str
    low: float | None = Field(None, description="The 5th percentile of the training rows.")
    high: float | None = Field(None, description="Their 95th percentile.")
    categories: list[str] | None = Field(None, description="Its values, if it is categorical.")


class ModelsResponse(BaseModel):
    """The study's trained models and their features."""

    data: str = Field(description="What the models were trained on: casp, synthetic or a file.")
    target: str
    default: str
    classes: list[str] | None = Field(None, description="If the target holds names.")
    test_rmse: dict[str, float] | None = Field(None, description="Every trained model, by name.")
    test_accuracy: dict[str, float] | None = Field(None, description="Or with `classes`, in %.")
    takes_gaps: bool = Field(description="Whether a feature's value may be null.")
    features: list[FeatureResponse]


class PredictionRequest(BaseModel):
    """Rows of feature values."""

    model_config = ConfigDict(extra="forbid")

    rows: list[dict[str, Cell]] = Field(min_length=1, max_length=1000)
    model: str | None = Field(None, description=MODEL_HELP)


class RowFormRequest(BaseModel):
    """The text of the page's form, by feature name."""

    values: dict[str, str]
    model: str | None = None


class HistogramResponse(BaseModel):
    """A predicted distribution."""

    edges: list[float]
    probabilities: list[float]


class PredictionResponse(BaseModel):
    """For a target other than RMSD, `predicted_TARGET` replaces `predicted_rmsd`.

    Named classes add `probability_CLASS` for each, where the model gives probabilities.
    """

    model_config = ConfigDict(extra="allow")

    model: str
    row: int = Field(description="Counts from 1.")
    predicted: float | str | None = Field(description="The prediction, for any target name.")
    predicted_rmsd: float | str | None = None
    predicted_class: int | str | None = None
    lower_90: float | None = None
    upper_90: float | None = None
    outside_training: bool
    outside_reason: str = Field(description="The feature, its value and its usual range; or empty.")
    distribution: HistogramResponse | None = None


class TableResponse(BaseModel):
    """The uploaded table with its predictions."""

    model: str = Field(description="The model that made the predictions, or * for all.")
    columns: list[str]
    data: list[list[Any]]
    problems: list[str] = Field(description="A message for each skipped structure.")
    notes: list[str] = Field(description="What the table's reader dropped or interpreted.")


class TraceResponse(BaseModel):
    """A model's per-residue values."""

    sequence: str
    labels: list[str] = Field(description="Chain and residue number.")
    ca: list[list[float]] = Field(description="Cα coordinates, in Å.")
    lddt: list[float] = Field(description="Predicted, from 0 to 1.")


class ScoredModelResponse(BaseModel):
    """One row of the ranking."""

    file: str
    model: int
    rank: int
    predicted_rmsd: float
    lower_90: float
    upper_90: float
    predicted_gdt: float
    predicted_lddt: float
    consensus: float | None = None
    probability_below: float = Field(description="The probability that the RMSD is under 2 Å.")
    target: int = Field(description="Models of one sequence share it; `rank` counts within it.")
    residue_count: int = Field(description="The CSV's column `residues`.")
    evidence: str
    predicted_dockq: float | None = None
    iptm: float | None = None
    ipsae: float | None = None
    job: str | None = Field(None, description="The name of the predictor's job.")
    residues: TraceResponse | None = None


class RankingResponse(BaseModel):
    """The ranked models, with errors and notes."""

    models: list[ScoredModelResponse] = Field(description="Target by target, and best first.")
    problems: list[str] = Field(description="A message for each skipped file.")
    notes: list[str] = Field(description="Warnings about models that were scored.")
