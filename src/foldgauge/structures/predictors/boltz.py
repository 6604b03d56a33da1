"""Boltz-1 and Boltz-2, as jwohlwend/boltz's `data/write/writer.py` writes.

Chains are indexed in the model's order. Only Boltz-1 has a token per atom of a modified residue.
"""

import re

from foldgauge.structures.predictors.base import (
    ConfidenceFile,
    ConfidenceRecord,
    ModelDirectory,
    PredictorLayout,
    Sample,
    decode_iptm_matrix,
    parse_fraction,
    parse_pae,
    parse_plddt,
)
from foldgauge.structures.predictors.parse import Fields

_STEM = re.compile(r"(?P<job>.*)_model_(?P<number>\d+)")


def _decode_summary(fields: Fields) -> ConfidenceRecord:
    pairs = fields.get("pair_chains_iptm", {})  # {"0": {"0": 0.9, "1": 0.8}, ...}
    keys = sorted(pairs, key=int)
    matrix = [[pairs[first][second] for second in keys] for first in keys]
    record = decode_iptm_matrix(fields.get("iptm"), matrix or None)
    return record._replace(mean_plddt=parse_fraction(fields.get("complex_plddt")))


def _decode_pae(fields: Fields) -> ConfidenceRecord:
    return ConfidenceRecord(pae=parse_pae(fields["pae"]))


def _decode_plddt(fields: Fields) -> ConfidenceRecord:
    return ConfidenceRecord(token_plddt=parse_plddt(fields["plddt"]))


def _find_sample(stem: str, directory: ModelDirectory) -> Sample | None:
    if not (match := _STEM.fullmatch(stem)):
        return None
    files = (
        ConfidenceFile(f"confidence_{stem}.json", _decode_summary),
        ConfidenceFile(f"pae_{stem}.npz", _decode_pae, is_required=False),
        ConfidenceFile(f"plddt_{stem}.npz", _decode_plddt, is_required=False),
    )
    job = match["job"]
    is_certain = ".cif" in directory.model_name or directory.path.match("predictions/*")
    return Sample(job, match["number"], directory.path, files, is_certain)


PREDICTOR = PredictorLayout(
    "Boltz",
    _find_sample,
    ("atomize_nonstandard", "atomize_ligands"),
    "file",
    template_pattern=r"(^|/)templates/",
)
