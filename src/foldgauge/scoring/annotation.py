"""Writes copies of scored files, with the predicted lDDT in the B-factor column."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path, PurePath

from foldgauge.atomic_io import write_bytes
from foldgauge.errors import InputError
from foldgauge.outputs import OutputError, require_writable
from foldgauge.scoring.rank import Ranking
from foldgauge.structures.io.archives import strip_compression_suffix
from foldgauge.structures.io.binary_cif import convert_to_text
from foldgauge.structures.sources import (
    LIMITS,
    Limits,
    Paths,
    SourceFile,
    find_sources,
    strip_duplicate_suffix,
)
from foldgauge.structures.write import annotate_b_factors, require_replaceable


def iterate_annotated_copies(
    paths: Paths, ranking: Ranking, limits: Limits = LIMITS
) -> Iterator[tuple[str, bytes]]:
    """Reread `paths`, and yield each scored file's name and content, with 100 × lDDT as B."""
    for source in find_sources(paths, limits):
        if isinstance(source, SourceFile) and (models := ranking.models.get(source.name)):
            values = {
                number: 100 * model.prediction.residue_lddt for number, model in models.items()
            }
            try:
                yield (
                    source.name,
                    annotate_b_factors(convert_to_text(source.content), values, limits),
                )
            except InputError as error:
                raise InputError(
                    f"{source.name}, while rereading it for annotation: {error}"
                ) from None


def validate_annotation(
    paths: Paths,
    output_directory: Path,
    other_outputs: Iterable[Path | None] = (),
    limits: Limits = LIMITS,
) -> None:
    """Raise InputError, before any model is scored, if `write_annotated` would be refused."""
    require_writable(output_directory, is_directory=True)
    directory = output_directory.resolve()
    outputs = {path.resolve() for path in other_outputs if path}
    if clashes := outputs & {directory, *directory.parents}:
        raise OutputError(f"{clashes.pop()} is named for an output and for a directory")
    paths = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    for path in map(Path, paths):
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise InputError(f"{path} is a pipe, which can't be reread to write an annotated copy")
    if directory.is_dir() and any(directory.iterdir()):
        sources = find_sources(paths, limits)
        files = [source.name for source in sources if isinstance(source, SourceFile)]
        _plan_destinations(files, output_directory)


def write_annotated(
    paths: Paths, ranking: Ranking, output_directory: Path, limits: Limits = LIMITS
) -> None:
    """Write the copies to `output_directory`, with paths relative to the inputs' common parent."""
    destinations = _plan_destinations(ranking.models, output_directory)
    for file, content in iterate_annotated_copies(paths, ranking, limits):
        write_bytes(destinations[file], content)


def _plan_destinations(files: Collection[str], output_directory: Path) -> dict[str, Path]:
    destinations = {
        file: output_directory / name for file, name in _assign_copy_paths(files).items()
    }
    originals = {Path(file).resolve() for file in files}
    for destination in destinations.values():
        if destination.resolve() in originals:
            raise OutputError(
                f"a copy would replace {destination}; choose another output directory"
            )
        require_replaceable(destination)
        require_writable(destination)
    return destinations


def _assign_copy_paths(files: Iterable[str]) -> dict[str, PurePath]:
    # After normalization, even an archive member `../../name` is below the common directory.
    absolute_paths = {
        file: PurePath(os.path.normpath(Path(strip_duplicate_suffix(file)).absolute()))
        for file in files
    }
    if not absolute_paths:
        return {}
    common = os.path.commonpath([path.parent for path in absolute_paths.values()])
    names: dict[str, PurePath] = {}
    used_names: set[PurePath] = set()
    for file, path in absolute_paths.items():
        name = PurePath(strip_compression_suffix(str(path.relative_to(common))))
        if name.suffix.lower() == ".bcif":  # Its copy is text.
            name = name.with_suffix(".cif")
        while name in used_names:
            name = name.with_stem(f"{name.stem}_")
        used_names.add(name)
        names[file] = name
    return names
