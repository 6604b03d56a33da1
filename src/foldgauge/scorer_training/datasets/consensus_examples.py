"""Adds agreement features to the summaries of training models, for `--consensus`."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from foldgauge.scoring.assessment import from_log_rmsd
from foldgauge.scoring.heads.chains import ANCHOR
from foldgauge.scoring.heads.consensus import (
    compare_chain_models,
    extract_agreement_features,
    select_references,
)
from foldgauge.scoring.heads.residues import ESM, PLDDT
from foldgauge.structures.structure import Structure

# One predictor's samples agree even when they are incorrect, and training has few such sets. So
# each model is also compared with synthetic copies that deviate by a fraction of its predicted
# error.
_COPY_COUNT_RANGE, _COPY_DEVIATION_RANGE, _COPY_WEIGHT = (2, 25), (0.02, 0.8), 0.3


def build_consensus_examples(
    table: pd.DataFrame, models: Sequence[Structure], rng: np.random.Generator
) -> Iterator[pd.DataFrame]:
    """Yield examples with agreement features, from one protein's `summarize_out_of_fold` rows."""
    table = table[table["decoy"].notna()]
    copies = [
        _simulate_agreement(gdt, anchor, rng) for gdt, anchor in table[["gdt", ANCHOR]].to_numpy()
    ]
    yield table.assign(**pd.DataFrame(copies, table.index), weight=_COPY_WEIGHT * table["weight"])
    if len(models) < 2:
        return
    gdt, rmsd = compare_chain_models(models, models)
    for _, rows in table.groupby(["view", ESM]):
        # First without pLDDT, then with pLDDT for the models that have it.
        for keep in ("first", "last") if rows[PLDDT].any() else ("first",):
            pool = rows.sort_values(["decoy", PLDDT]).drop_duplicates("decoy", keep=keep)
            predicted = pool["gdt"].to_numpy()
            references = select_references(predicted)
            yield pool.assign(
                **extract_agreement_features(
                    gdt[:, references], rmsd[:, references], predicted, references
                )
            )


def _simulate_agreement(gdt: float, anchor: float, rng: np.random.Generator) -> dict[str, float]:
    count, deviation = (
        np.exp(rng.uniform(*np.log(bounds)))
        for bounds in (_COPY_COUNT_RANGE, _COPY_DEVIATION_RANGE)
    )
    off_diagonal = 1 - np.eye(round(count))
    features = extract_agreement_features(
        1 - off_diagonal * deviation * (1 - gdt),
        off_diagonal * deviation * from_log_rmsd(np.array(anchor)),
        gdt + rng.normal(0, 0.01, len(off_diagonal)),
        np.arange(len(off_diagonal)),
    )
    return {name: values[0] for name, values in features.items()}
