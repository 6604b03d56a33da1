"""The types in which each predictor's module describes its output."""

import os
import re
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import PurePath
from typing import Any, Literal, NamedTuple

import numpy as np

from foldgauge.errors import InputError
from foldgauge.structures.io.archives import strip_archive_suffix
from foldgauge.structures.predictors.parse import Fields, parse_fields
from foldgauge.structures.side_files import SideFiles

type ChainKey = str | int
"""A chain's name in a confidence file, or its index in the predictor's order."""
type TokenRule = Literal["residue", "atomize_nonstandard", "atomize_ligands"]
"""One token per residue; or per atom of ligands and modified residues; or per atom of ligands."""


_CONFIDENCE_NAME = re.compile(r"confidence|scores[._]|(^|[._])pae[._]|aligned_error|ranking_debug")
_MAX_INSPECTED_NAMES = 200  # keeps the time linear in a directory of many models


class ConfidenceRecord(NamedTuple):
    """The content of one confidence file, before it is matched to a model."""

    iptm: float | None = None
    pair_iptm: Mapping[tuple[ChainKey, ChainKey], float] = {}
    chain_count: int | None = None
    """The number of chains, including ligands, if `pair_iptm` has indices as keys."""
    chain_names: Sequence[str] = ()
    """The chains in the predictor's order, if the file names them."""
    pae: np.ndarray | None = None
    """(tokens, tokens) Å."""
    token_chains: np.ndarray | None = None
    """(tokens,) each token's chain index."""
    token_plddt: np.ndarray | None = None
    atom_plddt: np.ndarray | None = None
    mean_plddt: float | None = None
    """The mean over the tokens, in [0, 1]."""
    validates_sample: bool = False
    """Whether a pLDDT mismatch in this file also invalidates the sample's other files."""
    note: str = ""


class ConfidenceFile(NamedTuple):
    """A file that a predictor writes for a sample."""

    name: str
    decode: Callable[[Fields], ConfidenceRecord]
    is_required: bool = True
    """False if it depends on an option or on the predictor's version."""


class Sample(NamedTuple):
    """The prediction that a model file holds. Several files may hold the same one."""

    job: str
    name: str | None
    """Unique in the job; None for a file that repeats an unspecified sample, such as the best."""
    directory: PurePath
    """The job's directory."""
    files: tuple[ConfidenceFile, ...]
    is_certain: bool = True
    """Whether the model's file name alone identifies the predictor."""
    priority: int = 0
    """Among the files of one sample, the one with the highest priority represents it."""


class ModelDirectory:
    """Lazy access to the confidence files around one model file, which results name `file`."""

    def __init__(self, side_files: SideFiles, file: str) -> None:
        self._side_files = side_files
        # An archive may be a temporary file, whose own path means nothing to the user.
        model_path = file.replace("\\", "/") if side_files.member else side_files.path
        self.path = PurePath(os.path.normpath(model_path)).parent
        self.model_name = side_files.model
        self.errors: list[str] = []
        """A line for each directory that could not be listed."""

    @cached_property
    def paths(self) -> ChainMap[str, str]:
        """The path of each confidence file, by its name without a compression suffix."""
        directories = [".", "confidence", "../confidence"]
        # AlphaFold 3.0.0 names every sample `model`, so only its directory identifies it.
        if self.model_name.startswith("model."):
            directories.pop()
        listings = []
        for directory in directories:
            try:
                listings.append(self._side_files.list_paths(directory))
            except InputError as error:
                self.errors.append(f"the confidence files are not used: {error}")
        return ChainMap(*listings)

    def has_confidence_files(self) -> bool:
        """Return whether any file is named like some model's confidence file."""
        listings = (islice(listing, _MAX_INSPECTED_NAMES) for listing in self.paths.maps)
        return any(_CONFIDENCE_NAME.search(name) for names in listings for name in names)

    def read_fields(self, name: str) -> Fields:
        """Parse a confidence file, or raise InputError."""
        if name not in self.paths:
            raise InputError("it is missing")
        try:
            content = self._side_files.read(self.paths[name])
        except InputError as error:
            raise type(error)(str(error).removeprefix(f"{self.paths[name]}: ")) from None
        return parse_fields(name, content)

    def peek_fields(self, name: str) -> Fields:
        """Return the fields of a file, or none if it is unreadable, to recognize a job."""
        try:
            return self.read_fields(name)
        except InputError:
            return {}


class PredictorLayout(NamedTuple):
    """A predictor's conventions."""

    name: str
    find_sample: Callable[[str, ModelDirectory], Sample | None]
    """Takes a model's file name without extensions. None means that the name is not its own."""
    token_rules: tuple[TokenRule, ...]
    """Alternatives, if its versions differ."""
    chain_order: Literal["name", "file", "ligands_last"]
    """How to index chains that no file lists: as A, B, C; as in the model's file; or as there,
    except that the file moves the ligands to the end."""
    template_pattern: str = ""
    """Matches the path, within a job, of a template structure."""
    auxiliary_pattern: str = ""
    """Matches the path of another file that is named like a model or an archive of models."""
    is_writer: Callable[[Sample, ModelDirectory], bool] | None = None
    """Tells its jobs by their content from those of a later predictor with the same file names."""


def get_job_name(prefix: str, directory: PurePath) -> str:
    """Return the job name in a file name's `prefix`, or else the name of the job's directory."""
    return prefix.rstrip("_.-") or strip_archive_suffix(directory.name)


def parse_fraction(value: Any) -> float | None:
    """Return a scalar in [0, 1], or None for a null or NaN."""
    number = float(np.asarray(value, float).item())
    if np.isnan(number):
        return None
    if not 0 <= number <= 1:
        raise InputError(f"confidence must be between 0 and 1, got {number:g}")
    return number


def parse_pae(value: Any) -> np.ndarray | None:
    """Return a PAE matrix, or None for an absent field."""
    if value is None:
        return None
    pae = np.asarray(value, np.float32)
    if pae.ndim != 2 or not 0 < len(pae) == pae.shape[1] or not 0 <= pae.min() <= pae.max() < 1e3:
        raise InputError("its PAE is not a square matrix of values from 0 to 1,000 Å")
    return pae


def parse_plddt(value: Any) -> np.ndarray | None:
    """Return a vector of pLDDT on the file's scale, or None for an absent field."""
    if value is None:
        return None
    plddt = np.asarray(value, float)
    if plddt.ndim != 1 or not len(plddt) or not 0 <= plddt.min() <= plddt.max() <= 100:
        raise InputError("its pLDDT is not a list of values from 0 to 100")
    return plddt


def parse_pairs(
    values: Mapping[tuple[ChainKey, ChainKey], Any],
) -> dict[tuple[ChainKey, ChainKey], float]:
    """Validate the ipTM of each pair of different chains, and drop the nulls."""
    parsed = {pair: parse_fraction(value) for pair, value in values.items() if pair[0] != pair[1]}
    return {pair: value for pair, value in parsed.items() if value is not None}


def decode_iptm_matrix(iptm: Any, matrix: Any, chain_names: Sequence[str] = ()) -> ConfidenceRecord:
    """Decode the overall ipTM and a (chains, chains) matrix, either of which may be None."""
    if matrix is None:
        return ConfidenceRecord(parse_fraction(iptm))
    values = np.asarray(matrix, float)
    count = values.shape[-1]
    values = values.reshape(count, count)  # Chai-1 adds an axis for the batch.
    keys: Sequence[ChainKey] = chain_names or range(count)
    if len(keys) != count:
        raise InputError(f"it names {len(keys)} chains, and has ipTM for {count}")
    pairs = {(keys[i], keys[j]): value for (i, j), value in np.ndenumerate(values)}
    return ConfidenceRecord(
        parse_fraction(iptm), parse_pairs(pairs), None if chain_names else count, chain_names
    )


def factorize_chains(labels: Any) -> tuple[list[str], np.ndarray | None]:
    """Return the chain names in order of appearance and each token's index, or ([], None)."""
    if labels is None:
        return [], None
    indices: dict[str, int] = {}
    labels = labels if isinstance(labels, list) else np.asarray(labels).tolist()
    inverse = [indices.setdefault(str(label), len(indices)) for label in labels]
    return list(indices), np.array(inverse, int)
