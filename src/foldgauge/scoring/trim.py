"""Trims models to their reliable parts, for docking or molecular replacement."""

import logging
import os
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from foldgauge.atomic_io import write_bytes
from foldgauge.errors import InputError, InputWarning
from foldgauge.outputs import OutputError, PathLike, require_writable, validate_outputs
from foldgauge.parallel import parallel_map
from foldgauge.scoring.confidence.plddt import ConfidenceMode
from foldgauge.scoring.scorer import EsmOption, ScorerOption, resolve_language_model, resolve_scorer
from foldgauge.scoring.trim_model import TrimmedModel, TrimOptions, trim_structure
from foldgauge.structures.batch import format_failure, iterate_model_results, require_rows
from foldgauge.structures.read import InputEntry, Inputs, find_entries, read_structure
from foldgauge.structures.sources import (
    LIMITS,
    InputProblem,
    is_archive_name,
    strip_duplicate_suffix,
)
from foldgauge.structures.structure import Structure
from foldgauge.text import escape_controls

logger = logging.getLogger(__name__)

_EXTENSION = re.compile(r"\.(?:(pdb\d*|ent|brk)|b?cif|mmcif|pdbx)(?:\.\w+)?$", re.IGNORECASE)
_READ_ONLY_SUFFIXES = ".bcif", ".zst", ".bz2", ".xz", ".zip", ".tar"


class Trimmed(NamedTuple):
    """The result of `trim`."""

    structure: Structure
    """The selected protein residues; of several models, the first one's."""
    errors: NDArray[np.floating]
    """Their predicted errors, in Å."""
    parts: pd.DataFrame
    """For each model, one row for the whole selection, and one per rigid domain."""


class TrimResult(NamedTuple):
    """The result of `trim_files`."""

    models: list[TrimmedModel]
    """The first trimmed model, if there is one."""
    parts: pd.DataFrame
    problems: list[InputProblem]
    notes: list[str]


def trim(
    model: Inputs,
    output: str | os.PathLike[str] | None = None,
    *,
    max_error: float | None = None,
    keep: float | None = None,
    b_factors: bool = True,
    split_domains: bool = False,
    confidence: ConfidenceMode = "auto",
    esm: EsmOption = False,
    scorer: ScorerOption = None,
) -> Trimmed:
    """Select the residues with a low predicted error, as `foldgauge trim` does.

    Parameters
    ----------
    model
        One or many models, as in `foldgauge.score`.
    output
        A PDB or mmCIF file for one model, or a directory for any number. Ligands, ions and nucleic
        acids are written too, if they touch the selected residues.
    max_error
        The maximal predicted error in Å; 1.5 by default.
    keep
        Instead of `max_error`, the fraction of residues to select, in (0, 1].
    b_factors
        Whether to write B-factors in Å², computed from the errors, or else the input's column.
    split_domains
        Whether to write each rigid domain as one chain.
    confidence, esm, scorer
        As in `foldgauge.score`.

    Returns
    -------
    Trimmed
        The selected residues, with their predicted errors and RMSD.

    Raises
    ------
    InputError
        If a parameter is invalid, `output` is an input, or no model has 10 selected residues.
        One unusable model among many is skipped with an `InputWarning`.

    Examples
    --------
    >>> from importlib.resources import files
    >>> trimmed = trim(files("foldgauge") / "web/5eep.pdb.gz", "core.pdb", keep=0.8)
    >>> 112 <= len(trimmed.structure) < 120, trimmed.parts["part"].tolist()
    (True, ['all', 'domain 1'])
    """
    result = trim_files(
        model,
        output,
        max_error=max_error,
        keep=keep,
        b_factors=b_factors,
        split_domains=split_domains,
        confidence=confidence,
        esm=esm,
        scorer=scorer,
    )
    parts = require_rows(result.parts, result.problems)
    if result.notes:
        warnings.warn("; ".join(result.notes), InputWarning, stacklevel=2)
    return Trimmed(result.models[0].structure, result.models[0].errors, parts)


def trim_files(
    model: Inputs,
    output: PathLike | None,
    *,
    confidence: ConfidenceMode,
    esm: EsmOption,
    scorer: ScorerOption,
    **selection: Any,
) -> TrimResult:
    """Run `trim`, and return its notes and the skipped inputs instead of warning."""
    if isinstance(model, Iterator) and not hasattr(model, "read"):
        model = list(cast("Iterator[Inputs]", model))
    if output and not _is_directory_name(output):
        validate_outputs(output, model, scorer, file_type="structure")
        if Path(output).suffix.lower() in _READ_ONLY_SUFFIXES:
            raise OutputError(f"{output} can't be written: use .pdb or .cif, optionally with .gz")
    loaded_scorer = resolve_scorer(scorer)
    language = resolve_language_model(loaded_scorer, confidence, esm)
    options = TrimOptions(
        confidence=confidence, scorer=loaded_scorer, language=language, **selection
    )
    items = model if isinstance(model, list | tuple | set) else [model]
    paths = [Path(item) for item in items if isinstance(item, str | os.PathLike)]
    entries = find_entries(model)
    first_entries = list(islice(entries, 2))
    if not first_entries:
        raise InputError("no models were given")
    entry, is_single = first_entries[0], len(first_entries) == 1
    if output and not _is_directory_name(output) and not Path(output).exists():
        # A new name without an extension is a directory if the input can hold several models.
        is_directory = not Path(output).suffix and (not is_single or any(map(_is_container, paths)))
    else:
        is_directory = _is_directory_name(output) if output else not is_single
    if is_directory:
        directory = _OutputDirectory(Path(output), paths) if output else None
        return _trim_many(chain(first_entries, entries), directory, options)
    if isinstance(entry, InputProblem):
        raise InputError(str(entry))
    if not is_single:
        raise InputError(
            f"the input has several files, so output must be a directory, not {output}"
        )
    return _trim_one(entry, Path(output) if output else None, options)


def _is_directory_name(output: PathLike) -> bool:
    return os.fspath(output).endswith(os.sep) or os.path.isdir(output)  # noqa: PTH112


def _is_container(path: Path) -> bool:
    return path.is_dir() or is_archive_name(path.name)


def _trim_one(entry: InputEntry, output: Path | None, options: TrimOptions) -> TrimResult:
    structure = read_structure(entry)
    # `parallel_map` limits BLAS to one thread, so the result does not depend on the core count.
    function = partial(trim_structure, options, output.name if output else "")
    (trimmed,) = parallel_map(function, [structure], workers=1)
    if output:
        write_bytes(output, trimmed.content)
    models = entry.load_models(LIMITS)
    if len(models) > 1 and len(entry.extract_structure(models[0], LIMITS)) == len(structure):
        trimmed.notes.append(
            f"trimmed the first of {len(models)} models; to trim all, make the output a directory"
        )
    if removed := trimmed.parts[0]["removed"]:
        logger.info("Removed %s", escape_controls(str(removed)))
    return TrimResult([trimmed], pd.DataFrame(trimmed.parts), [], trimmed.notes)


class _OutputDirectory:
    """Assigns each model a path that mirrors its own, relative to the inputs' common parent."""

    def __init__(self, directory: Path, inputs: Sequence[Path]) -> None:
        require_writable(directory, is_directory=True)
        sources = {Path(os.path.realpath(path)) for path in inputs}
        for path in directory.rglob("*.trimmed.*"):
            resolved = path.resolve()
            if not sources.isdisjoint([resolved, *resolved.parents]):
                raise OutputError(f"{path} is also an input: choose another output directory")
        parents = [path if _is_container(path) else path.parent for path in inputs] or [Path()]
        self.root = Path(os.path.commonpath(map(_normalize_path, parents)))
        self.directory = directory
        self.written: set[Path] = set()

    def write_model(self, file: str, number: int, content: bytes) -> Path:
        """Write `content` as NAME.trimmed.pdb or .cif, with the model `number` if it is not 1."""
        source = _normalize_path(Path(strip_duplicate_suffix(file)))
        is_below = self.root in source.parents  # An archive member may be named ../../NAME.
        relative = source.relative_to(self.root) if is_below else Path(source.name)
        stem = _EXTENSION.sub("", relative.name) + (f".{number}" if number > 1 else "")
        while True:
            path = self.directory / relative.with_name(f"{stem}.trimmed{_select_suffix(file)}")
            if _normalize_path(path) not in self.written:
                break
            stem += "_"
        validate_outputs(path, file, file_type="structure")
        self.written.add(_normalize_path(path))
        write_bytes(path, content)
        return path


def _normalize_path(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def _select_suffix(file: str) -> str:
    match = _EXTENSION.search(strip_duplicate_suffix(file))
    return ".pdb" if match and match[1] else ".cif"


def _trim_detached(options: TrimOptions, file_name: str, structure: Structure) -> TrimmedModel:
    trimmed = trim_structure(options, file_name, structure)
    return trimmed._replace(structure=trimmed.structure.drop_model_atoms())


def _trim_many(
    entries: Iterator[InputEntry | InputProblem],
    directory: _OutputDirectory | None,
    options: TrimOptions,
) -> TrimResult:
    problems: list[InputProblem] = []

    def iterate_inputs() -> Iterator[InputEntry]:
        for entry in entries:
            if isinstance(entry, InputProblem):
                problems.append(entry)
            elif not (directory and _normalize_path(Path(entry.name)) in directory.written):
                yield entry

    def select_function(file: str) -> partial[TrimmedModel]:
        return partial(_trim_detached, options, _select_suffix(file) if directory else "")

    models: list[TrimmedModel] = []
    rows, subjects = [], defaultdict(list)
    results = iterate_model_results(select_function, iterate_inputs(), LIMITS, None, Counter())
    with closing(results):
        for result in results:
            if isinstance(result, InputProblem):
                problems.append(result)
                continue
            file, number, trimmed = result
            try:
                path = directory.write_model(file, number, trimmed.content) if directory else ""
            except (InputError, OSError) as error:
                problems.append(InputProblem(file, format_failure(error)))
                continue
            models = models or [trimmed]
            labels = {"file": file, "model": number, "output": str(path)}
            rows += [labels | part for part in trimmed.parts]
            for note in trimmed.notes:
                subjects[note].append(file)
    notes = [
        f"{first} and {len(others):,} more: {note}" if others else f"{first}: {note}"
        for note, (first, *others) in subjects.items()
    ]
    return TrimResult(models, pd.DataFrame(rows), problems, notes)
