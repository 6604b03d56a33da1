"""OpenFold3, as aqlaboratory/openfold-3's `core/runners/writer.py` writes.

A sample is `JOB/seed_S/JOB_seed_S_sample_N_model`. Its full confidence file is JSON or NPZ.
"""

import re

from foldgauge.structures.predictors.base import (
    ChainKey,
    ConfidenceFile,
    ConfidenceRecord,
    ModelDirectory,
    PredictorLayout,
    Sample,
    parse_fraction,
    parse_pae,
    parse_pairs,
    parse_plddt,
)
from foldgauge.structures.predictors.parse import Fields

_STEM = re.compile(r"(?P<job>.*)_(?P<name>seed_\d+_sample_\d+)_model")


def _decode_summary(fields: Fields) -> ConfidenceRecord:
    pairs: dict[tuple[ChainKey, ChainKey], float] = {}
    for key, iptm in fields.get("chain_pair_iptm", {}).items():  # {"(A, B)": 0.8, ...}
        first, second = map(str.strip, key.strip("()").split(","))
        pairs[first, second] = iptm
    return ConfidenceRecord(parse_fraction(fields.get("iptm")), parse_pairs(pairs))


def _decode_full_data(fields: Fields) -> ConfidenceRecord:
    return ConfidenceRecord(
        pae=parse_pae(fields.get("pae")), atom_plddt=parse_plddt(fields.get("plddt"))
    )


def _find_sample(stem: str, directory: ModelDirectory) -> Sample | None:
    if not (match := _STEM.fullmatch(stem)):
        return None
    prefix = stem.removesuffix("model")
    files = (
        ConfidenceFile(f"{prefix}confidences_aggregated.json", _decode_summary),
        ConfidenceFile(f"{prefix}confidences.json", _decode_full_data, is_required=False),
        ConfidenceFile(f"{prefix}confidences.npz", _decode_full_data, is_required=False),
    )
    return Sample(match["job"], match["name"], directory.path, files)


PREDICTOR = PredictorLayout(
    "OpenFold3",
    _find_sample,
    ("atomize_nonstandard",),
    "file",
    template_pattern=r"(^|/)(template_structures|(\w+_)?template_data)/",
)
