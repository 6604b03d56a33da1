"""AlphaFold 2 and AlphaFold-Multimer, as google-deepmind/alphafold's `run_alphafold.py` writes.

A sample is written as `unrelaxed_NAME`, `relaxed_NAME` and `ranked_N`, in PDB and mmCIF format.
The job's `ranking_debug.json` maps N to NAME.
"""

import math
import re
from collections.abc import Callable
from functools import partial

import numpy as np

from foldgauge.errors import InputError
from foldgauge.structures.predictors.base import (
    ConfidenceFile,
    ConfidenceRecord,
    ModelDirectory,
    PredictorLayout,
    Sample,
    get_job_name,
    parse_fraction,
    parse_pae,
    parse_plddt,
)
from foldgauge.structures.predictors.parse import Fields

RANKING_FILE = "ranking_debug.json"

_STEM = re.compile(
    r"(?P<prefix>.*?)(?:ranked_(?P<rank>\d{1,9})|(?P<state>(?:un)?relaxed)_(?P<name>model_\d\w*))"
)
_PRIORITIES = {None: 2, "relaxed": 1, "unrelaxed": 0}


def decode_ranking(name: str | None, fields: Fields) -> ConfidenceRecord:
    """Decode the ranking score of the model `name`. ipTM itself is only in the pickles."""
    if name not in fields["order"]:
        raise InputError("it doesn't list this model")
    if "iptm+ptm" not in fields:
        return ConfidenceRecord()
    note = f"{RANKING_FILE} has no ipTM: using 0.8 ipTM + 0.2 pTM instead"
    return ConfidenceRecord(parse_fraction(fields["iptm+ptm"][name]), note=note)


def decode_plddt(fields: Fields) -> ConfidenceRecord:
    """Decode a pLDDT file, which shows whether the files are from the same run as the model."""
    plddt = parse_plddt(fields["confidenceScore"])
    return ConfidenceRecord(token_plddt=plddt, validates_sample=True)


def decode_pae(fields: Fields) -> ConfidenceRecord:
    """Decode a PAE file: a matrix, or until 2022 a list of residue pairs."""
    if "distance" not in fields:
        return ConfidenceRecord(pae=parse_pae(fields["predicted_aligned_error"]))
    distances = np.asarray(fields["distance"], np.float32)
    pae = np.full((math.isqrt(len(distances)),) * 2, np.nan, np.float32)
    rows, columns = (np.asarray(fields[key], np.int32) - 1 for key in ("residue1", "residue2"))
    pae[rows, columns] = distances
    return ConfidenceRecord(pae=parse_pae(pae))


def find_sample(
    stem: str,
    directory: ModelDirectory,
    decode: Callable[[str | None, Fields], ConfidenceRecord] = decode_ranking,
) -> Sample | None:
    """Return the sample of a model file. `decode` reads the ranking file."""
    if not (match := _STEM.fullmatch(stem)):
        return None
    prefix, name = match["prefix"], match["name"]
    if match["rank"]:
        order = directory.peek_fields(prefix + RANKING_FILE).get("order")
        if isinstance(order, list) and int(match["rank"]) < len(order):
            name = str(order[int(match["rank"])])
    files = [ConfidenceFile(prefix + RANKING_FILE, partial(decode, name))]
    if name:
        files += [
            ConfidenceFile(f"{prefix}confidence_{name}.json", decode_plddt, is_required=False),
            ConfidenceFile(f"{prefix}pae_{name}.json", decode_pae, is_required=False),
        ]
    return Sample(
        get_job_name(prefix, directory.path),
        name,
        directory.path,
        tuple(files),
        is_certain=not prefix or "_multimer" in stem,
        priority=_PRIORITIES[match["state"]],
    )


PREDICTOR = PredictorLayout("AlphaFold 2", find_sample, ("residue",), "name")
