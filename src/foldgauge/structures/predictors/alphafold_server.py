"""AlphaFold Server's download: AlphaFold 3's formats, with five numbered samples in one directory.

The server names the chains itself, in the order of the confidence files.
"""

import re

from foldgauge.structures.predictors import alphafold3
from foldgauge.structures.predictors.base import (
    ConfidenceFile,
    ModelDirectory,
    PredictorLayout,
    Sample,
)

_STEM = re.compile(r"(?P<job>.*)_model_(?P<number>\d+)")


def _find_sample(stem: str, directory: ModelDirectory) -> Sample | None:
    if not (match := _STEM.fullmatch(stem)):
        return None
    job, number = match.groups()
    files = (
        ConfidenceFile(f"{job}_summary_confidences_{number}.json", alphafold3.decode_summary),
        ConfidenceFile(f"{job}_full_data_{number}.json", alphafold3.decode_full_data),
    )
    return Sample(job, number, directory.path, files, is_certain=job.startswith("fold_"))


PREDICTOR = PredictorLayout(
    "AlphaFold Server",
    _find_sample,
    ("atomize_nonstandard",),
    "name",
    template_pattern=r"(^|/)templates/|_template_hit_\d",
)
