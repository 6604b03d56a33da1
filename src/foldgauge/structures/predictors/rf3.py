"""RF3, as RosettaCommons/foundry's `rf3/inference_engines/rf3.py` writes.

It has AlphaFold 3's file names, and repeats its best sample too. It has no ipTM by chain pair,
and a token's chain has a suffix for its symmetry copy: `A_1`.
"""

from foldgauge.structures.predictors import alphafold3
from foldgauge.structures.predictors.base import (
    ConfidenceRecord,
    ModelDirectory,
    PredictorLayout,
    Sample,
)
from foldgauge.structures.predictors.parse import Fields


def _decode_full_data(fields: Fields) -> ConfidenceRecord:
    record = alphafold3.decode_full_data(fields)
    return record._replace(chain_names=[name.removesuffix("_1") for name in record.chain_names])


def _find_sample(stem: str, directory: ModelDirectory) -> Sample | None:
    if not (sample := alphafold3.find_sample(stem, directory)):
        return None
    summary, full_data = sample.files
    return sample._replace(files=(summary, full_data._replace(decode=_decode_full_data)))


def _has_own_summary(sample: Sample, directory: ModelDirectory) -> bool:
    return "overall_plddt" in directory.peek_fields(sample.files[0].name)


PREDICTOR = PredictorLayout(
    "RF3", _find_sample, ("atomize_nonstandard",), "file", is_writer=_has_own_summary
)
