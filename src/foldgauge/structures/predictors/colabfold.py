"""ColabFold, as sokrypton/ColabFold's `colabfold/batch.py` writes.

A sample is `JOB_unrelaxed_TAG`, and may be repeated as `JOB_relaxed_TAG`. `--save-recycles` adds
its intermediate states as `JOB_unrelaxed_TAG.rN`.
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

_STEM = re.compile(
    r"(?P<job>.*)_(?P<state>(?:un)?relaxed)_"
    r"(?P<tag>\w*model_\d+_seed_\d+|(?P<old_tag>rank_\d+_model_\d+)|rank_\d+)"
    r"(?:\.r(?P<recycle>\d{1,4}))?"
)
_FIRST_RECYCLE_PRIORITY = -(10**4)


def _decode_scores(fields: Fields) -> ConfidenceRecord:
    # `--calc-extra-ptm` adds {"A-B": 0.8, ...}, with the chains lettered in the input's order.
    by_name = {tuple(key.split("-")): iptm for key, iptm in fields.get("pairwise_iptm", {}).items()}
    chains = sorted({chain for pair in by_name for chain in pair})
    pairs: dict[tuple[ChainKey, ChainKey], float] = {
        (chains.index(first), chains.index(second)): iptm
        for (first, second), iptm in by_name.items()
    }
    return ConfidenceRecord(
        parse_fraction(fields.get("iptm")),
        parse_pairs(pairs),
        len(chains) or None,
        pae=parse_pae(fields.get("pae")),
        token_plddt=parse_plddt(fields.get("plddt")),
    )


def _find_sample(stem: str, directory: ModelDirectory) -> Sample | None:
    if not (match := _STEM.fullmatch(stem)):
        return None
    job, tag = match["job"], match["tag"]
    # The name changed in version 1.5.
    name = f"{job}_unrelaxed_{tag}_scores.json" if match["old_tag"] else f"{job}_scores_{tag}.json"
    priority = int(match["state"] == "relaxed")
    if match["recycle"]:
        priority = _FIRST_RECYCLE_PRIORITY + int(match["recycle"])
    files = (ConfidenceFile(name, _decode_scores),)
    return Sample(job, tag, directory.path, files, priority=priority)


PREDICTOR = PredictorLayout(
    "ColabFold",
    _find_sample,
    ("residue",),
    "name",
    template_pattern=r"(^|/)(template|templates_\d+)/",
    auxiliary_pattern=r"(^|/)out\.tar\.gz$",  # the MSA server's response
)
