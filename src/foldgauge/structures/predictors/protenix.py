"""Protenix, as bytedance/Protenix's `runner/dumper.py` writes.

A sample is `JOB/seed_S/predictions/JOB_sample_N`; early versions repeat the seed in its name.
"""

import re

from foldgauge.structures.predictors.base import (
    ConfidenceFile,
    ConfidenceRecord,
    ModelDirectory,
    PredictorLayout,
    Sample,
    decode_iptm_matrix,
    factorize_chains,
    parse_pae,
    parse_plddt,
)
from foldgauge.structures.predictors.parse import Fields

_STEM = re.compile(r"(?P<prefix>(?P<job>.*?)(?P<seed>_seed_\d+)?)_(?P<sample>sample_\d+)")


def _decode_summary(fields: Fields) -> ConfidenceRecord:
    return decode_iptm_matrix(fields.get("iptm"), fields.get("chain_pair_iptm"))


def _decode_full_data(fields: Fields) -> ConfidenceRecord:
    return ConfidenceRecord(
        pae=parse_pae(fields.get("token_pair_pae")),
        token_chains=factorize_chains(fields.get("token_asym_id"))[1],
        atom_plddt=parse_plddt(fields.get("atom_plddt")),
    )


def _find_sample(stem: str, directory: ModelDirectory) -> Sample | None:
    if not (match := _STEM.fullmatch(stem)):
        return None
    prefix, sample = match["prefix"], match["sample"]
    files = (
        ConfidenceFile(f"{prefix}_summary_confidence_{sample}.json", _decode_summary),
        ConfidenceFile(f"{prefix}_full_data_{sample}.json", _decode_full_data, is_required=False),
    )
    name = stem.removeprefix(f"{match['job']}_")
    return Sample(match["job"], name, directory.path, files, ".cif" in directory.model_name)


PREDICTOR = PredictorLayout("Protenix", _find_sample, ("atomize_nonstandard",), "file")
