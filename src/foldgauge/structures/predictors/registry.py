"""The table of predictors, and the recognition of their files."""

import re
from collections.abc import Iterator

from foldgauge.structures.io.archives import strip_compression_suffix
from foldgauge.structures.predictors import (
    alphafold2,
    alphafold3,
    alphafold_db,
    alphafold_server,
    alphapulldown,
    boltz,
    chai,
    colabfold,
    openfold3,
    protenix,
    rf3,
)
from foldgauge.structures.predictors.base import ModelDirectory, PredictorLayout, Sample

PREDICTORS = (
    colabfold.PREDICTOR,
    alphapulldown.ALPHAFOLD2_BACKEND,
    alphafold2.PREDICTOR,
    alphafold_db.PREDICTOR,
    openfold3.PREDICTOR,
    alphafold_server.PREDICTOR,
    boltz.PREDICTOR,
    alphapulldown.ALPHAFOLD3_BACKEND,
    rf3.PREDICTOR,
    alphafold3.PREDICTOR,
    chai.PREDICTOR,
    protenix.PREDICTOR,
)
"""Where file names overlap, the more specific predictor comes first."""

_EXTENSION = re.compile(r"\.(pdb|ent|cif|mmcif|bcif)$", re.IGNORECASE)
_TEMPLATE, _AUXILIARY = (
    re.compile("|".join(filter(None, patterns)), re.IGNORECASE)
    for patterns in (
        [predictor.template_pattern for predictor in PREDICTORS],
        [predictor.auxiliary_pattern for predictor in PREDICTORS],
    )
)


def is_template(path: str) -> bool:
    """Return whether a POSIX path within a job is that of a template."""
    return bool(_TEMPLATE.search(path))


def is_auxiliary(path: str) -> bool:
    """Return whether a POSIX path within a job is that of a file known to hold no model."""
    return bool(_AUXILIARY.search(path))


def strip_model_extensions(name: str) -> str:
    """Remove the extensions of a structure format and of a compression."""
    return _EXTENSION.sub("", strip_compression_suffix(name))


def iterate_samples(directory: ModelDirectory) -> Iterator[tuple[PredictorLayout, Sample]]:
    """Yield each predictor that could have written the model's file name, with the sample."""
    stem = strip_model_extensions(directory.model_name)
    for predictor in PREDICTORS:
        if sample := predictor.find_sample(stem, directory):
            yield predictor, sample


def find_predictor(directory: ModelDirectory) -> tuple[PredictorLayout, Sample] | None:
    """Return the first match with a confidence file, or else the first that is certain."""
    fallback = None
    for predictor, sample in iterate_samples(directory):
        if predictor.is_writer and not predictor.is_writer(sample, directory):
            continue
        if any(file.name in directory.paths for file in sample.files):
            return predictor, sample
        if sample.is_certain:
            fallback = fallback or (predictor, sample)
    return fallback
