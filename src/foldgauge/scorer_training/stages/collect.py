"""Reads the natives and the decoy sets, labels each decoy, and splits by homology."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path, PurePath

import joblib
import numpy as np
import pandas as pd

from foldgauge.atomic_io import replace_atomically
from foldgauge.errors import InputError
from foldgauge.parallel import track_progress
from foldgauge.scorer_training import params as workspace
from foldgauge.scorer_training.datasets.decoy_sets import Decoy, DecoySet
from foldgauge.structures.batch import ModelResult, map_models
from foldgauge.structures.compare import compare
from foldgauge.structures.matching.homology import (
    assign_homology_groups,
    find_homologous_complexes,
    find_homologous_structures,
)
from foldgauge.structures.native import Native
from foldgauge.structures.sources import LIMITS
from foldgauge.structures.structure import Structure
from foldgauge.structures.targets import get_target_id, infer_target_id, is_native
from foldgauge.tables.read import read_file

logger = logging.getLogger(__name__)


def main() -> None:
    """Write the natives, the training sets and the test sets."""
    data = workspace.load_scorer_params().data
    index = _read_index(data.index)
    sets, test_ids = _build_decoy_sets(_read_structures(data.decoys, "data.decoys"), index)
    sets += _build_complex_sets(_read_structures(data.complexes, "data.complexes"))
    train, test = _split_train_test(sets, test_ids, index["group"].dropna().to_dict())

    chains = [chain.value for chain in _read_structures(data.natives, "data.natives")]
    is_homologous = find_homologous_structures(
        chains, [decoy_set.native for decoy_set in sets if decoy_set.decoys]
    )
    natives = [
        replace(chain, origin=None)
        for chain, row in zip(chains, is_homologous, strict=True)
        if not row.any()
    ]
    if not natives:
        raise InputError("every chain of data.natives is a homologue of a target in data.decoys")
    logger.info(
        f"{len(natives)} natives, {len(train)} training targets, {len(test)} test targets. "
        f"Excluded as homologues: {len(chains) - len(natives)} natives and "
        f"{len(sets) - len(train) - len(test)} training targets."
    )
    outputs = {workspace.NATIVES: natives, workspace.TRAIN_SETS: train, workspace.TEST_SETS: test}
    for path, content in outputs.items():
        with replace_atomically(path) as scratch:
            joblib.dump(content, scratch)


def _read_index(path: Path | None) -> pd.DataFrame:
    columns = ["target", "group", "source"]
    if path is None:
        return pd.DataFrame(columns=columns).set_index("target")
    if not path.is_file():
        raise InputError(f"data.index: {path} does not exist; set it to null to use no index")
    index = read_file(path, ["target"]).cells.rename(columns=str.casefold).replace("", None)
    return index.reindex(columns=columns).drop_duplicates("target").set_index("target")


def _validate_structure(structure: Structure) -> Structure:
    structure.require_all_atoms()
    return structure.drop_model_atoms()  # also without its cached arrays


def _read_structures(paths: Sequence[Path], key: str) -> list[ModelResult[Structure]]:
    structures = []
    for path in paths:
        # One worker, so that the stored bytes, and with them later stages, don't depend on cores.
        entries, problems = map_models(_validate_structure, path, LIMITS, workers=1)
        if not entries:
            raise InputError(f"{key}: {problems[0]}; see docs/scorer-training.md")
        for problem in problems:
            logger.warning("Skipped %s", problem)
        structures += sorted(entries, key=lambda entry: (entry.file, entry.model))
    return structures


def _build_decoy_sets(
    entries: list[ModelResult[Structure]], index: pd.DataFrame
) -> tuple[list[DecoySet], set[str]]:
    """Return a set for each protein with decoys, and the target IDs in a directory named `test`."""
    files = [entry for entry in entries if is_native(entry.file) and entry.model == 1]
    natives = {get_target_id(entry.file): entry.value for entry in files}
    if not natives or len(natives) < len(files):
        raise InputError("data.decoys needs one TARGET/native.pdb for each distinct target")
    prepared = {
        target_id: Native(native, nucleic_acids=False) for target_id, native in natives.items()
    }
    decoys_by_id = defaultdict(list)
    for file, model, structure in track_progress(entries, "Labelling"):
        if is_native(file):
            continue
        try:
            target_id = infer_target_id(file, natives)
            comparison = compare(structure, prepared[target_id])
        except InputError as error:
            logger.warning("Skipped %s: %s", file, error)
        else:
            name = PurePath(file).name + (f"#{model}" if model > 1 else "")
            decoys_by_id[target_id].append(Decoy(name, structure, comparison))
    sources = index["source"].dropna().to_dict()
    sets = [
        DecoySet(
            target_id,
            target_id,
            sources.get(target_id, _parse_source(target_id)),
            natives[target_id],
            decoys,
        )
        for target_id, decoys in decoys_by_id.items()
    ]
    return sets, {
        get_target_id(entry.file)
        for entry in files
        if PurePath(entry.file).parent.parent.name == "test"
    }


def _parse_source(target_id: str) -> str:
    source, dot, _ = target_id.partition(".")
    return source if dot else "unknown"


def _build_complex_sets(entries: list[ModelResult[Structure]]) -> list[DecoySet]:
    by_file = {
        PurePath(entry.file).with_suffix(""): entry.value for entry in entries if entry.model == 1
    }
    sets = [
        DecoySet(name, name, "experiment", native, [], by_file.get(file.with_name("unbound")))
        for file, native in by_file.items()
        if file.name != "unbound"
        for name in ["/".join(file.parts[-3:])]
    ]
    return [entry for entry in sets if entry.is_complex]


def _split_train_test(
    sets: list[DecoySet], test_ids: set[str], declared_groups: dict[str, str]
) -> tuple[list[DecoySet], list[DecoySet]]:
    """Return the training and the test sets, without the homologues of test proteins.

    Chains and complexes train different networks, so they are grouped separately.
    """
    natives = [decoy_set.native for decoy_set in sets]
    is_complex = np.array([decoy_set.is_complex for decoy_set in sets])
    is_test = np.array([decoy_set.target_id in test_ids for decoy_set in sets])
    is_homologous = find_homologous_structures(natives, natives)
    if is_complex.any():
        complexes = [decoy_set.native for decoy_set in sets if decoy_set.is_complex]
        is_homologous[is_complex] = False
        is_homologous[np.ix_(is_complex, is_complex)] = find_homologous_complexes(complexes)
    target_ids = [decoy_set.target_id for decoy_set in sets]
    groups = np.array(
        assign_homology_groups(is_homologous & is_homologous.T, target_ids, declared_groups)
    )
    unrelated = ~np.isin(groups, groups[is_test]) & ~is_homologous[:, is_test].any(axis=1)
    sets = [
        decoy_set._replace(group=group)
        for decoy_set, group in zip(sets, groups.tolist(), strict=True)
    ]
    return list(compress(sets, unrelated)), list(compress(sets, is_test))
