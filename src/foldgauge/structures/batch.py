"""Maps a function over all models in the inputs, and collects the failures."""

import logging
import warnings
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from foldgauge.errors import InputError, InputWarning, format_user_error
from foldgauge.parallel import can_fork, iterate_parallel_map, track_progress
from foldgauge.structures.checkpoint import Checkpoint, ResultKey, claim_checkpoint
from foldgauge.structures.read import InputEntry, Inputs, find_entries
from foldgauge.structures.sources import DroppedCounts, InputProblem, Limits
from foldgauge.structures.structure import Structure
from foldgauge.text import escape_controls

if TYPE_CHECKING:
    import pandas as pd

logger = logging.getLogger(__name__)

DECIMALS = 4  # in displayed and written tables
_TASK_BYTES = 10**6  # about 0.1 s of work
_MIN_PARALLEL_BYTES = 24 * 10**6  # Smaller inputs do not amortise the workers' startup.
_FORK_SPEEDUP = 6  # Forked workers start faster, so they pay off for smaller inputs.
_MIN_SPLIT_BYTES = 4 * 10**6  # A larger file is distributed to the workers by model.
_MODEL_BYTES = 200_000  # The nominal size of an in-memory model: 300 residues as text.
_MAX_LISTED_NAMES = 5


class ModelResult[Value](NamedTuple):
    """The mapped function's value for one model."""

    file: str
    model: int
    """The 1-based index of the model in its file."""
    value: Value


class BatchResult(NamedTuple):
    """One row for each usable model, and the reason for each skipped one."""

    table: pd.DataFrame
    problems: list[InputProblem]


class _WorkItem(NamedTuple):
    """A whole file, or one model of a large file."""

    function: Callable[[Structure], object]
    entry: InputEntry
    size: int
    digest: str | None = None
    """The checkpoint's hash of the file."""
    number: int | None = None
    has_successor: bool = False
    """Whether the file has another model after this one."""

    def get_key(self) -> ResultKey | None:
        return (self.entry.name, self.number, self.digest) if self.digest else None


type _Item = _WorkItem | InputProblem
type _ItemResult = tuple[ModelResult | InputProblem, DroppedCounts]


def map_models[Value](
    function: Callable[[Structure], Value],
    paths: Inputs,
    limits: Limits,
    workers: int | None = None,
    progress_callback: Callable[[int], None] | None = None,
    dropped: DroppedCounts | None = None,
) -> tuple[list[ModelResult[Value]], list[InputProblem]]:
    """Apply `function` to each model. An exception skips that model only.

    `progress_callback` receives the number of completed models, and may raise to cancel the call.
    Non-protein components are added to `dropped`, or logged if that is None.
    """
    return map_models_by_file(
        lambda _: function, paths, limits, workers, progress_callback, dropped
    )


def map_models_by_file[Value](
    select_function: Callable[[str], Callable[[Structure], Value] | None],
    paths: Inputs,
    limits: Limits,
    workers: int | None = None,
    progress_callback: Callable[[int], None] | None = None,
    dropped: DroppedCounts | None = None,
    *,
    require_protein: bool = True,
) -> tuple[list[ModelResult[Value]], list[InputProblem]]:
    """Run `map_models` with the function that `select_function` returns for each file name.

    None skips the file. A worker receives only the data for its own files, such as their natives.
    """
    results: list[ModelResult[Value]] = []
    problems: list[InputProblem] = []
    outcomes = iterate_model_results(
        select_function, paths, limits, workers, dropped, require_protein=require_protein
    )
    with closing(outcomes):
        for outcome in outcomes:
            if isinstance(outcome, InputProblem):
                problems.append(outcome)
            else:
                results.append(outcome)
            if progress_callback:
                progress_callback(len(results))
    return results, problems


def iterate_model_results[Value](
    select_function: Callable[[str], Callable[[Structure], Value] | None],
    paths: Inputs,
    limits: Limits,
    workers: int | None = None,
    dropped: DroppedCounts | None = None,
    *,
    require_protein: bool = True,
) -> Generator[ModelResult[Value] | InputProblem]:
    """Yield the outcomes of `map_models_by_file` in input order. Close it to stop early."""
    if (checkpoint := claim_checkpoint()) and checkpoint.is_replaying:
        yield from checkpoint.completed
        return
    counts: DroppedCounts = Counter() if dropped is None else dropped
    entries = find_entries(paths, limits, counts)
    items = _iterate_work_items(select_function, entries, limits, checkpoint)
    run_task = partial(_run_task, limits, require_protein)
    model_counts: DroppedCounts = Counter()  # Separate, since another thread may update `counts`.
    with closing(_execute_items(run_task, items, workers, checkpoint)) as results:
        for result, model_dropped in track_progress(results, "Models"):
            model_counts.update(model_dropped)
            if checkpoint and isinstance(result, ModelResult):
                checkpoint.completed.append(result)
            yield result
    counts.update(model_counts)
    if dropped is None:
        log_dropped(counts)


def _execute_items(
    run_task: Callable[[list[_Item]], list[list[_ItemResult]]],
    items: Iterator[_Item],
    workers: int | None,
    checkpoint: Checkpoint | None,
) -> Generator[_ItemResult]:
    """Yield each item's results in order: from `checkpoint` if it has them, else computed."""
    queue: deque[tuple[ResultKey | None, list[_ItemResult] | None]] = deque()
    restored_count = 0

    def is_pending(item: _Item) -> bool:
        key = item.get_key() if isinstance(item, _WorkItem) else None
        queue.append((key, saved := checkpoint.get_result(key) if checkpoint and key else None))
        return saved is None

    def pop_restored() -> Iterator[_ItemResult]:
        nonlocal restored_count
        while queue and (saved := queue[0][1]) is not None:
            restored_count += len(saved)
            queue.popleft()
            yield from saved

    remaining = filter(is_pending, items)
    min_bytes = _MIN_PARALLEL_BYTES // (_FORK_SPEEDUP if can_fork() else 1)
    prefetched = _take_items(remaining, min_bytes)
    if sum(map(_get_item_size, prefetched)) < min_bytes:
        workers = 1
    # Forked workers inherit these items, so take all models of the last file.
    while prefetched and isinstance(last := prefetched[-1], _WorkItem) and last.has_successor:
        if (item := next(remaining, None)) is None:
            break
        prefetched.append(item)
    functions = [item.function for item in prefetched if isinstance(item, _WorkItem)]
    tasks = iter(partial(_take_items, chain(prefetched, remaining), _TASK_BYTES), [])
    inherited = [*prefetched, *functions]
    yield from pop_restored()
    with closing(
        iterate_parallel_map(run_task, tasks, workers=workers, inherited=inherited)
    ) as outputs:
        for results in chain.from_iterable(outputs):
            yield from pop_restored()
            key, _ = queue.popleft()
            # A failure may be transient, as when memory runs out.
            if checkpoint and key and all(isinstance(value, ModelResult) for value, _ in results):
                checkpoint.add_result(key, results)
            yield from results
    yield from pop_restored()
    if restored_count:
        logger.info("Restored %s models from an interrupted run", f"{restored_count:,}")


def log_dropped(dropped: DroppedCounts) -> None:
    """Log the counts of dropped components, if there are any."""
    if line := format_dropped(dropped):
        logger.info("Dropped %s", escape_controls(line))


def format_dropped(dropped: DroppedCounts) -> str:
    """Format the counts of dropped components by category.

    Examples
    --------
    >>> format_dropped(Counter({("water", ""): 1200, ("ligand", "ZN"): 2, ("ligand", "ADP"): 1}))
    '3 ligands (ZN, ADP), 1,200 waters'
    """
    parts = []
    for category in sorted({category for category, _ in +dropped}):
        names = Counter({key[1]: count for key, count in dropped.items() if key[0] == category})
        shown = [name for name, _ in names.most_common(_MAX_LISTED_NAMES) if name]
        if len(names) > _MAX_LISTED_NAMES:
            shown.append("…")
        label = category if names.total() == 1 else f"{category}s"
        parts.append(f"{names.total():,} {label}" + (f" ({', '.join(shown)})" if shown else ""))
    return ", ".join(parts)


def build_table(results: Iterable[ModelResult], columns: Iterable[str]) -> pd.DataFrame:
    """Build a table of `file`, `model`, and the `columns` of each result's value."""
    import pandas as pd  # slow to import

    rows = [{"file": file, "model": model, **values} for file, model, values in results]
    return pd.DataFrame(rows, columns=["file", "model", *columns])


def require_rows(table: pd.DataFrame, problems: list[InputProblem]) -> pd.DataFrame:
    """Return `table` with a warning that lists `problems`; raise InputError if it is empty."""
    listed = "; ".join(map(str, problems[:_MAX_LISTED_NAMES]))
    if len(problems) > _MAX_LISTED_NAMES:
        listed += f"; and {len(problems) - _MAX_LISTED_NAMES:,} more"
    listed = escape_controls(listed)
    if table.empty:
        raise InputError(listed or "no models were given")
    if problems:
        warnings.warn(f"Skipped {listed}", InputWarning, stacklevel=3)
    table.attrs["problems"] = [str(problem) for problem in problems]
    return table


def _iterate_work_items(
    select_function: Callable[[str], Callable[[Structure], object] | None],
    entries: Iterator[InputEntry | InputProblem],
    limits: Limits,
    checkpoint: Checkpoint | None,
) -> Iterator[_Item]:
    for entry in entries:
        if isinstance(entry, InputProblem):
            yield entry
            continue
        try:
            function = select_function(entry.name)
        except InputError as error:
            yield InputProblem(entry.name, str(error))
            continue
        if function is None:
            continue
        is_parsed = not isinstance(entry.content, bytes)
        size = len(entry.content) * (_MODEL_BYTES if is_parsed else 1)
        digest = checkpoint.hash_entry(entry) if checkpoint and not is_parsed else None
        item = _WorkItem(function, entry, size, digest)
        if is_parsed or item.size > _MIN_SPLIT_BYTES:
            yield from _split_by_model(item, limits)
        else:
            yield item


def _split_by_model(item: _WorkItem, limits: Limits) -> Iterator[_Item]:
    entry = item.entry
    try:
        models = entry.load_models(limits)
    except Exception as error:  # noqa: BLE001 - one input must not abort the batch
        yield InputProblem(entry.name, format_failure(error))
        return
    for number, model in enumerate(models, start=1):
        yield item._replace(
            entry=entry._replace(content=[model]),
            size=item.size // len(models),
            number=number if len(models) > 1 else None,
            has_successor=number < len(models),
        )


def _get_item_size(item: _Item) -> int:
    return item.size if isinstance(item, _WorkItem) else 0


def _take_items(items: Iterator[_Item], min_bytes: int) -> list[_Item]:
    task, size = [], 0
    while size < min_bytes and (item := next(items, None)):
        task.append(item)
        size += _get_item_size(item)
    return task


def _run_task(limits: Limits, require_protein: bool, task: list[_Item]) -> list[list[_ItemResult]]:
    results = []
    for item in task:
        models: Iterable[_Item] = [item]
        if isinstance(item, _WorkItem) and isinstance(item.entry.content, bytes):
            models = _split_by_model(item, limits)
        results.append([_process_item(model, limits, require_protein) for model in models])
    return results


def _process_item(item: _Item, limits: Limits, require_protein: bool) -> _ItemResult:
    if isinstance(item, InputProblem):
        return item, Counter()
    entry = item.entry
    try:
        structure = entry.extract_structure(entry.load_models(limits)[0], limits, require_protein)
        dropped = structure.origin.dropped if structure.origin else Counter()
        return ModelResult(entry.name, item.number or 1, item.function(structure)), dropped
    except Exception as error:  # noqa: BLE001 - one input must not abort the batch
        return InputProblem(entry.name, format_failure(error), item.number), Counter()


def format_failure(error: Exception) -> str:
    """Format the reason for skipping a file or model as one line."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "not enough memory"
    text = format_user_error(error) or f"internal error, {type(error).__name__}: {error}"
    return " ".join(text.split())
