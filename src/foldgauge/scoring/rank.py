"""Scores the input models, and ranks the models of each protein."""

from __future__ import annotations  # `inspect.signature` must not evaluate lazy imports.

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from foldgauge.errors import InputError, InputWarning, require_choice
from foldgauge.scoring.assessment import NEAR_NATIVE_RMSD, SCORE_NAMES, Assessment, InterfaceScore
from foldgauge.scoring.confidence.plddt import ConfidenceMode
from foldgauge.scoring.grouping import assign_target_ids
from foldgauge.scoring.samples import SampleIdentity, identify_sample
from foldgauge.scoring.scorer import (
    AnyScorer,
    EsmOption,
    ScorerOption,
    resolve_language_model,
    resolve_scorer,
    shipped_scorer,
)
from foldgauge.scoring.target_ranking import IdentifiedModel, ScoredModel, rank_target
from foldgauge.structures.batch import ModelResult, build_table, map_models, require_rows
from foldgauge.structures.predictors.confidence import get_note_cause
from foldgauge.structures.read import Inputs
from foldgauge.structures.sources import LIMITS, InputProblem, Limits
from foldgauge.structures.structure import Structure
from foldgauge.tables.rows import RowTable, convert_to_frame

__all__ = ["Ranking", "ScoredModel", "score", "score_files"]

if TYPE_CHECKING:
    import pandas as pd

    from foldgauge.scoring.features.language_model import LanguageModel

_COMPLEX_COLUMNS = ("predicted_dockq", "iptm", "ipsae")


@dataclass(frozen=True, eq=False)
class Ranking:
    """The results of one run of `score`."""

    rows: RowTable
    """One row per sample, sorted by target and then by rank."""
    problems: list[InputProblem]
    """The skipped files and models, each with its cause."""
    models: dict[str, dict[int, ScoredModel]]
    """By file, then by the model's number in it."""

    @cached_property
    def table(self) -> pd.DataFrame:
        """`rows` as a DataFrame."""
        return convert_to_frame(self.rows)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.table, self.problems, self.models))

    def residues(self, file: str, model: int = 1) -> pd.DataFrame:
        """Return the predicted lDDT, and error in Å, of each residue of one model."""
        import pandas as pd  # slow to import

        trace, prediction = self.models[file][model]
        return pd.DataFrame(
            {
                "chain": trace.chains,
                "number": trace.numbers,
                "insertion": trace.insertions,
                "residue": list(trace.sequence),
                "predicted_lddt": prediction.residue_lddt.astype(float),
                "predicted_error": prediction.residue_error.astype(float),
            }
        )

    def by_residue(self) -> pd.DataFrame:
        """Concatenate `residues` of all models, with the columns `file` and `model`."""
        import pandas as pd

        keys = [(file, model) for file, model, _ in self._list_ranked()]
        tables = pd.concat(
            [self.residues(*key) for key in keys], keys=keys, names=["file", "model"]
        )
        return tables.reset_index(["file", "model"]).reset_index(drop=True)

    def by_interface(self) -> pd.DataFrame:
        """Return one row per chain pair in contact, and per chain without contacts."""
        rows = [
            ModelResult(file, model, interface._asdict())
            for file, model, prediction in self._list_ranked()
            for interface in prediction.interfaces
        ]
        return build_table(rows, InterfaceScore._fields)

    def notes(self) -> list[str]:
        """Return each distinct warning, with its first model and a count of the others."""
        subjects = defaultdict(list)
        first_notes: dict[tuple[str, int], str] = {}
        for file, model, prediction in self._list_ranked():
            causes = list(map(get_note_cause, prediction.notes))
            for index, (note, cause) in enumerate(zip(prediction.notes, causes, strict=True)):
                # One model's files with the same cause stay separate.
                first_note = first_notes.setdefault((cause, causes[:index].count(cause)), note)
                subjects[first_note].append(
                    f"{file}, model {model}" if len(self.models[file]) > 1 else file
                )
        return [
            f"{first} and {len(others):,} more: {note}" if others else f"{first}: {note}"
            for note, (first, *others) in subjects.items()
        ]

    def _list_ranked(self) -> list[ModelResult[Assessment]]:
        keys = (row[:2] for row in self.rows.rows)
        return [
            ModelResult(file, model, self.models[file][model].prediction) for file, model in keys
        ]


def score(
    models: Inputs,
    *,
    by: Literal["model", "residue", "interface"] = "model",
    consensus: bool = False,
    confidence: ConfidenceMode = "auto",
    esm: EsmOption = False,
    threshold: float = NEAR_NATIVE_RMSD,
    scorer: ScorerOption = None,
    limits: Limits = LIMITS,
    workers: int | None = None,
) -> pd.DataFrame:
    """Predict each model's deviation from its unknown native, as `foldgauge score` does.

    Parameters
    ----------
    models
        A path (file, directory or archive), an open file, a gemmi, Biopython, biotite or foldgauge
        structure, or a list of these.
    by
        What a row represents: "model", "residue" or "interface".
    consensus
        Whether to use the agreement among the models of each target.
    confidence
        "auto" detects pLDDT, ipTM and PAE, "plddt" reads the B-factor column as pLDDT, and "none"
        ignores them.
    esm
        True adds the language model ESM-2 from the model hub; a path names a local copy.
    threshold
        The RMSD in Å that `probability_below` refers to.
    scorer
        A scorer, or its file, to use instead of the shipped one.
    limits
        The maximal numbers of bytes and atoms to read.
    workers
        The number of processes; by default, one per core.

    Returns
    -------
    pandas.DataFrame
        RMSDs and errors are in Å; GDT_TS, lDDT and DockQ are in [0, 1]. Skipped models are listed
        in an `InputWarning` and in `attrs["problems"]`.

    Raises
    ------
    InputError
        If a parameter is invalid, or no model can be scored.

    Examples
    --------
    >>> from importlib.resources import files
    >>> table = score(files("foldgauge") / "web/5eep.pdb.gz")
    >>> table[["rank", "target", "residues", "evidence"]]
       rank  target  residues  evidence
    0     1       1       140  geometry
    """
    views = {"residue": Ranking.by_residue, "interface": Ranking.by_interface}
    require_choice("row type", by, ["model", *views])
    ranking = score_files(
        models,
        consensus=consensus,
        confidence=confidence,
        esm=esm,
        threshold=threshold,
        scorer=scorer,
        limits=limits,
        workers=workers,
    )
    table = require_rows(ranking.table, ranking.problems)
    if notes := ranking.notes():
        warnings.warn("; ".join(notes), InputWarning, stacklevel=2)
    if by in views:
        table = views[by](ranking)
        table.attrs = ranking.table.attrs
    return table


def score_files(
    paths: Inputs,
    *,
    consensus: bool = False,
    confidence: ConfidenceMode = "auto",
    esm: EsmOption = False,
    threshold: float = NEAR_NATIVE_RMSD,
    scorer: ScorerOption = None,
    limits: Limits = LIMITS,
    workers: int | None = None,
    watch: Callable[[int], None] | None = None,
) -> Ranking:
    """Score models as `score` does, and return all tables and the skipped inputs.

    Parameters
    ----------
    paths
        As `models` of `score`.
    consensus, confidence, esm, threshold, scorer, limits, workers
        As in `score`.
    watch
        Called with the number of scored models. It may raise to cancel the run.

    Returns
    -------
    Ranking
        A skipped model is listed in `problems`, without a warning or an exception.

    Raises
    ------
    InputError
        If a parameter is invalid.

    Examples
    --------
    >>> from importlib.resources import files
    >>> ranking = score_files([files("foldgauge") / "web/5eep.pdb.gz", "absent.pdb"])
    >>> len(ranking.table), len(ranking.by_residue()), ranking.problems[0].file
    (1, 140, 'absent.pdb')
    """
    if not 0 < threshold < np.inf:
        raise InputError(f"threshold must be a positive number of Å, got {threshold}")
    loaded_scorer = resolve_scorer(scorer)
    measure = partial(
        _score_structure,
        loaded_scorer,
        confidence,
        resolve_language_model(loaded_scorer, confidence, esm),
        consensus,
    )
    scored, problems = map_models(measure, paths, limits, workers, watch)
    targets: dict[int, list[IdentifiedModel]] = defaultdict(list)
    target_ids = assign_target_ids([model.trace for _, _, (model, _) in scored])
    for target_id, (file, number, (model, identity)) in zip(target_ids, scored, strict=True):
        targets[target_id].append((ModelResult(file, number, model), identity))
    consensus_scorer = (loaded_scorer or shipped_scorer()) if consensus else None
    ranked = {
        target_id: rank_target(members, consensus_scorer, workers)
        for target_id, members in targets.items()
    }
    # In the order of the inputs.
    selected = {result[:2]: result.value for members in ranked.values() for result, _ in members}
    models: dict[str, dict[int, ScoredModel]] = {}
    for file, number, _ in scored:
        if (file, number) in selected:
            models.setdefault(file, {})[number] = selected[file, number]
    return Ranking(_build_table(ranked, consensus, threshold), problems, models)


def _score_structure(
    scorer: AnyScorer | None,
    confidence: ConfidenceMode,
    language: LanguageModel | None,
    consensus: bool,
    structure: Structure,
) -> tuple[ScoredModel, SampleIdentity]:
    prediction = (scorer or shipped_scorer()).predict(structure, confidence, language)
    # Interfaces are compared atom by atom.
    has_atoms = consensus and prediction.interfaces
    trace = structure.drop_model_atoms() if has_atoms else structure.trace()
    return ScoredModel(trace, prediction), identify_sample(structure)


def _build_table(
    targets: Mapping[int, Sequence[IdentifiedModel]], consensus: bool, threshold: float
) -> RowTable:
    rows = []
    for target_id, members in targets.items():
        for rank, ((file, number, (trace, prediction)), identity) in enumerate(members, start=1):
            values = prediction.get_scores() | {
                "rank": rank,
                "probability_below": prediction.probability_below(threshold),
                "target": target_id,
                "residues": len(trace),
                "evidence": "+".join(prediction.evidence),
                **{name: getattr(prediction, name) for name in ("consensus", *_COMPLEX_COLUMNS)},
                "job": identity.job,
            }
            rows.append(ModelResult(file, number, values))
    columns = ["rank", *SCORE_NAMES, *(["consensus"] if consensus else []), "probability_below"]
    columns += ["target", "residues", "evidence", *_COMPLEX_COLUMNS, "job"]
    cells = [[file, number, *map(values.get, columns)] for file, number, values in rows]
    return RowTable(["file", "model", *columns], cells)
