"""Reads models from paths, open files and other libraries' structures."""

import codecs
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple, cast

from foldgauge.errors import FileFormatError, InputError
from foldgauge.structures import sources
from foldgauge.structures.io import binary_cif, mmcif, pdb
from foldgauge.structures.io.adapters import ForeignStructure, convert_models
from foldgauge.structures.io.assembly import AnyModel, merge_assembly, resolve_structure
from foldgauge.structures.io.atom_table import LazyModel
from foldgauge.structures.side_files import SideFiles
from foldgauge.structures.sources import LIMITS, DroppedCounts, InputProblem, Limits, SourceFile
from foldgauge.structures.structure import Structure
from foldgauge.text import escape_controls

type _File = str | os.PathLike[str] | IO[str] | IO[bytes]
type Inputs = _File | Structure | ForeignStructure | InputEntry | Iterable[Inputs]

_ACCEPTED = (
    "expected a path, an open file, a gemmi, Biopython, biotite or foldgauge structure, "
    "or a list of them"
)
_MAX_PATH_LENGTH = 4096
_ASSEMBLY_NAME = re.compile(r"\.pdb\d+(\.(gz|zst|bz2|xz))?$", re.IGNORECASE)


class InputEntry(NamedTuple):
    """One input: a file's content, or parsed models."""

    name: str
    content: bytes | Sequence[AnyModel]
    side_files: SideFiles | None = None

    def load_models(self, limits: Limits) -> Sequence[AnyModel]:
        """Return the models. Those of a PDB assembly file (`.pdb1`, …) are merged into one."""
        models = parse_models(self.content) if isinstance(self.content, bytes) else self.content
        is_named = _ASSEMBLY_NAME.search(sources.strip_duplicate_suffix(self.name))
        if is_named and (assembly := merge_assembly(models, limits, named=True)) is not None:
            return [assembly]
        return models

    def extract_structure(
        self, model: AnyModel, limits: Limits, require_protein: bool = True
    ) -> Structure:
        """Extract the protein of `model`, and record this entry as its origin."""
        structure = resolve_structure(model, limits, require_protein)
        if structure.origin is None or structure.origin.file:
            return structure
        origin = replace(structure.origin, file=self.name, side_files=self.side_files)
        return replace(structure, origin=origin)

    def read_first_structure(self, limits: Limits, require_protein: bool = True) -> Structure:
        """Return the first model, or all models merged if they are packed against each other."""
        try:
            models = self.load_models(limits)
            assembly = merge_assembly(models, limits, named=False)
            return self.extract_structure(
                models[0] if assembly is None else assembly, limits, require_protein
            )
        except InputError as error:
            raise type(error)(escape_controls(f"{self.name}: {error}")) from None


def read_structure(
    path: Inputs, limits: Limits = LIMITS, *, require_protein: bool = True
) -> Structure:
    """Read the first model of a file, or all models if they are the parts of an assembly.

    Parameters
    ----------
    path : path, file or structure
        A PDB, mmCIF or BinaryCIF file, or a gemmi, Biopython or biotite structure.
    limits : Limits
        The maximum numbers of bytes and atoms.
    require_protein : bool
        If False, a model with nucleic acids and no protein yields a structure of length 0.

    Returns
    -------
    Structure

    Raises
    ------
    InputError
        If `path` is not exactly one readable structure within `limits`. Invalid content raises
        the subclass `FileFormatError`.

    Examples
    --------
    >>> import io
    >>> line = "ATOM      1  CA  GLY A   7      11.000  12.500  -3.000"
    >>> structure = read_structure(io.StringIO(line))
    >>> structure.sequence, structure.ca.tolist()
    ('G', [[11.0, 12.5, -3.0]])
    """
    entries = list(islice(find_entries(path, limits), 2))
    if not entries:
        raise InputError(f"no structure was given: {_ACCEPTED}")
    if isinstance(entries[0], InputProblem):
        raise InputError(escape_controls(str(entries[0])))
    if len(entries) > 1:
        single = path[0] if isinstance(path, list | tuple) and len(path) == 1 else path
        name = single if isinstance(single, str | os.PathLike) else "the input"
        raise InputError(f"{name}: contains several files; expected one structure")
    return entries[0].read_first_structure(limits, require_protein)


def read_first_model(source: SourceFile, limits: Limits = LIMITS) -> Structure:
    """Run `read_structure` on a file in memory."""
    return InputEntry(*source).read_first_structure(limits)


def find_entries(
    inputs: Inputs, limits: Limits = LIMITS, dropped: DroppedCounts | None = None
) -> Iterator[InputEntry | InputProblem]:
    """Yield each file or structure in `inputs` under a unique name, without parsing it.

    An unnamed input is named `structure N` by its position.
    """
    finder = sources.FileFinder(limits, dropped)
    for position, (item, models) in enumerate(_flatten_inputs(inputs), start=1):
        if isinstance(item, InputEntry):
            yield item._replace(name=finder.names.reserve(item.name))
            continue
        if isinstance(item, str | os.PathLike):
            yield from map(_create_entry, finder.scan_path(Path(item)))
            continue
        name = _get_input_name(item) or f"structure {position}"
        if models is None:
            yield from map(_create_entry, finder.scan_stream(cast("IO[bytes]", item), name))
        else:
            name = finder.names.reserve(name)
            yield InputEntry(name, models) if models else InputProblem(name, "no atoms")


def _flatten_inputs(inputs: Inputs) -> Iterator[tuple[object, Sequence[AnyModel] | None]]:
    """Yield each single input with its models, or with None if it is a file."""
    if isinstance(inputs, str) and "\n" in inputs and _is_file_content(inputs):
        raise InputError("this is a file's text, not its path: wrap it in io.StringIO")
    is_stream = callable(getattr(inputs, "read", None))
    if isinstance(inputs, str | os.PathLike | InputEntry) or is_stream:
        yield inputs, None
    elif isinstance(inputs, Structure):
        yield inputs, [inputs]
    elif (models := convert_models(inputs)) is not None:
        yield inputs, models
    elif isinstance(inputs, Iterable) and not _is_non_sequence(inputs):
        for item in inputs:
            yield from _flatten_inputs(cast("Inputs", item))
    else:
        raise InputError(f"can't read a structure from {type(inputs).__name__}: {_ACCEPTED}")


def _is_file_content(text: str) -> bool:
    return len(text) > _MAX_PATH_LENGTH or sources.contains_atoms(text.encode(errors="replace"))


def _is_non_sequence(item: Iterable) -> bool:
    """Return whether iteration would yield bytes, keys or column names."""
    return isinstance(item, bytes | bytearray | Mapping) or getattr(item, "ndim", 1) != 1


def _get_input_name(item: object) -> str | None:
    if isinstance(item, Structure):
        return item.origin.file if item.origin else None
    name = getattr(item, "name", None) if hasattr(item, "read") else None
    return os.fspath(name) if isinstance(name, str | os.PathLike) else None


def _create_entry(located: sources.LocatedFile | InputProblem) -> InputEntry | InputProblem:
    if isinstance(located, InputProblem):
        return located
    return InputEntry(*located.source, located.side_files)


def parse_models(content: bytes) -> list[LazyModel]:
    """Split PDB text, mmCIF text or BinaryCIF into models."""
    content = binary_cif.convert_to_text(content).removeprefix(codecs.BOM_UTF8)
    if b"\0" in content[:1000]:
        raise FileFormatError("not PDB or mmCIF text: it is binary, or saved as UTF-16")
    if not (models := (mmcif if mmcif.is_mmcif(content) else pdb).read_models(content)):
        reason = "no atoms: not a PDB or mmCIF file" if content else "the file is empty"
        raise FileFormatError(reason)
    return models
