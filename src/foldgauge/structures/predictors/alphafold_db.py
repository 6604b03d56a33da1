"""AlphaFold DB entries, as PDBeurope/AFDB-Integration-Kit writes.

An entry is `AF-ID-model_vN` in several formats. The ipTM of a complex is only in its mmCIF file.
"""

import re

import numpy as np

from foldgauge.structures.predictors import alphafold2
from foldgauge.structures.predictors.base import (
    ConfidenceFile,
    ConfidenceRecord,
    ModelDirectory,
    PredictorLayout,
    Sample,
)
from foldgauge.structures.predictors.parse import Fields

_STEM = re.compile(r"(?P<entry>.*AF-.+)-model_(?P<version>v\d+)")


def _decode_pae(fields: Fields) -> ConfidenceRecord:
    record, chains = alphafold2.decode_pae(fields), fields.get("chains")
    if not chains or record.pae is None:
        return record
    lengths = [chain["sequenceEnd"] - chain["sequenceStart"] + 1 for chain in chains]
    if min(lengths) < 1 or sum(lengths) != len(record.pae):
        return record  # The ranges are not those of the modeled residues.
    return record._replace(
        chain_names=[str(chain["label_asym_id"]) for chain in chains],
        token_chains=np.repeat(np.arange(len(chains)), lengths),
    )


def _find_sample(stem: str, directory: ModelDirectory) -> Sample | None:
    if not (match := _STEM.fullmatch(stem)):
        return None
    entry, version = match.groups()
    files = (
        ConfidenceFile(f"{entry}-predicted_aligned_error_{version}.json", _decode_pae),
        ConfidenceFile(
            f"{entry}-confidence_{version}.json", alphafold2.decode_plddt, is_required=False
        ),
    )
    return Sample(entry, version, directory.path, files)


PREDICTOR = PredictorLayout("AlphaFold DB", _find_sample, ("residue",), "name")
