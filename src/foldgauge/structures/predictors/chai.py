"""Chai-1, as chaidiscovery/chai-lab's `chai1.py` writes, and its server's download.

The library returns the PAE without saving it; scripts and the server save it as `pae.SAMPLE`.
"""

import re

from foldgauge.structures.predictors.base import (
    ConfidenceFile,
    ConfidenceRecord,
    ModelDirectory,
    PredictorLayout,
    Sample,
    decode_iptm_matrix,
    get_job_name,
    parse_pae,
)
from foldgauge.structures.predictors.parse import Fields

_STEM = re.compile(r"(?P<prefix>.*)pred\.(?P<name>model_idx_\d+|(?P<server>rank_\d+))")


def _decode_scores(fields: Fields) -> ConfidenceRecord:
    return decode_iptm_matrix(fields.get("iptm"), fields.get("per_chain_pair_iptm"))


def _decode_pae(fields: Fields) -> ConfidenceRecord:
    return ConfidenceRecord(pae=parse_pae(fields["array" if "array" in fields else "pae"]))


def _find_sample(stem: str, directory: ModelDirectory) -> Sample | None:
    if not (match := _STEM.fullmatch(stem)):
        return None
    prefix, name, root = match["prefix"], match["name"], directory.path
    extension = "json" if match["server"] else "npz"
    files = (
        ConfidenceFile(f"{prefix}scores.{name}.{extension}", _decode_scores),
        ConfidenceFile(f"{prefix}pae.{name}.npz", _decode_pae, is_required=False),
        ConfidenceFile(f"{prefix}pae.{name}.npy", _decode_pae, is_required=False),
    )
    if re.fullmatch(r"trunk_\d+", root.name):  # with several trunk samples
        name, root = f"{root.name}/{name}", root.parent
    return Sample(get_job_name(prefix, root), name, root, files)


PREDICTOR = PredictorLayout(
    "Chai-1", _find_sample, ("atomize_nonstandard",), "name", template_pattern=r"(^|/)templates/"
)
