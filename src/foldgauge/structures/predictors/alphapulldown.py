"""AlphaPulldown, as KosinskiLab/AlphaPulldown's `folding_backend/` writes.

Each job is a directory in the layout of its backend. With AlphaFold 2, the ranking file also has
ipTM. With AlphaFold 3, the best sample may be repeated as `ranked_0_model.cif`.
"""

import re

from foldgauge.structures.predictors import alphafold2, alphafold3
from foldgauge.structures.predictors.base import (
    ConfidenceRecord,
    ModelDirectory,
    PredictorLayout,
    Sample,
    get_job_name,
    parse_fraction,
)
from foldgauge.structures.predictors.parse import Fields

_ALPHAFOLD3_STEM = re.compile(r"ranked_\d+_model")


def _decode_ranking(name: str | None, fields: Fields) -> ConfidenceRecord:
    alphafold2.decode_ranking(name, fields)  # validates `name`
    return ConfidenceRecord(parse_fraction(fields["iptm"][name]))


def _find_alphafold2_sample(stem: str, directory: ModelDirectory) -> Sample | None:
    return alphafold2.find_sample(stem, directory, _decode_ranking)


def _has_iptm(sample: Sample, directory: ModelDirectory) -> bool:
    return "iptm" in directory.peek_fields(sample.files[0].name)


def _find_alphafold3_sample(stem: str, directory: ModelDirectory) -> Sample | None:
    if not _ALPHAFOLD3_STEM.fullmatch(stem):
        return None
    sample = alphafold3.find_sample(stem, directory)
    return sample and sample._replace(job=get_job_name("", directory.path), is_certain=True)


ALPHAFOLD2_BACKEND = alphafold2.PREDICTOR._replace(
    name="AlphaPulldown",
    find_sample=_find_alphafold2_sample,
    is_writer=_has_iptm,
    # The ModelCIF export stores the PAE in an mmCIF file without atoms, and zips it.
    auxiliary_pattern=r"_local_pairwise_qa\.cif|(^|/)ranked_\d+\.zip$",
)
ALPHAFOLD3_BACKEND: PredictorLayout = alphafold3.PREDICTOR._replace(
    name="AlphaPulldown", find_sample=_find_alphafold3_sample
)
