"""AlphaFold 3, as google-deepmind/alphafold3's `model/post_processing.py` writes.

Each sample has a directory `seed-S_sample-N/`, and the best is repeated in the job's directory.
The confidence files list the chains in the input's order, but the model lists ligands last.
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
    get_job_name,
    parse_pae,
    parse_plddt,
)
from foldgauge.structures.predictors.parse import Fields

_SAMPLE_NAME = r"seed-\d+_sample-\d+"
_STEM = re.compile(rf"(?:(?P<job>.*?)_)??(?:(?P<name>{_SAMPLE_NAME})_)?model")


def decode_summary(fields: Fields) -> ConfidenceRecord:
    """Decode a summary file. Only recent versions name the chains in it."""
    chain_names, _ = factorize_chains(fields.get("chain_ids"))
    return decode_iptm_matrix(fields.get("iptm"), fields.get("chain_pair_iptm"), chain_names)


def decode_full_data(fields: Fields) -> ConfidenceRecord:
    """Decode the file of per-token and per-atom confidence."""
    chain_names, token_chains = factorize_chains(fields.get("token_chain_ids"))
    return ConfidenceRecord(
        chain_names=chain_names,
        pae=parse_pae(fields.get("pae")),
        token_chains=token_chains,
        atom_plddt=parse_plddt(fields.get("atom_plddts")),
    )


def find_sample(stem: str, directory: ModelDirectory) -> Sample | None:
    """Return the sample of a model file. Version 3.0.0 names it only by its directory."""
    if not (match := _STEM.fullmatch(stem)):
        return None
    name, root = match["name"], directory.path
    if re.fullmatch(_SAMPLE_NAME, root.name):
        name, root = name or root.name, root.parent
    prefix = stem.removesuffix("model")
    files = (
        ConfidenceFile(f"{prefix}summary_confidences.json", decode_summary),
        ConfidenceFile(f"{prefix}confidences.json", decode_full_data),
    )
    is_certain = bool(name) or "_model.cif" in directory.model_name
    return Sample(get_job_name(match["job"] or "", root), name, root, files, is_certain)


PREDICTOR = PredictorLayout("AlphaFold 3", find_sample, ("atomize_nonstandard",), "ligands_last")
