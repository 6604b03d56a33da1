"""Writes structures as PDB text, and copies of files with other values in the B-factor column."""

import codecs
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from foldgauge.errors import InputError
from foldgauge.structures.io import mmcif, pdb
from foldgauge.structures.io.atom_table import LDDT_REMARK
from foldgauge.structures.io.extraction import extract_protein
from foldgauge.structures.read import parse_models
from foldgauge.structures.serialization import (
    MAX_PDB_CHAIN_LENGTH,
    convert_to_gemmi,
    format_pdb,
    generate_chain_names,
)
from foldgauge.structures.sources import LIMITS, Limits
from foldgauge.structures.structure import Structure
from foldgauge.structures.system import build_system


def to_pdb(structure: Structure) -> str:
    """Format a structure as PDB text, with all heavy atoms and B-factors of 0.

    Parameters
    ----------
    structure : Structure
        If any chain name exceeds two characters, all chains are renamed.

    Returns
    -------
    str

    Examples
    --------
    >>> from foldgauge.structures.example import helices
    >>> to_pdb(helices())[:54]
    'ATOM      1  N   ALA A   1       1.390  -0.708  -0.920'
    """
    system = build_system(replace(structure, b_factors=None, origin=None))
    # Chains that share a name stay separate, under that name.
    aliases = {name: str(structure.chains[rows[0]]) for name, rows in structure.chain_rows.items()}
    if max(map(len, aliases.values())) > MAX_PDB_CHAIN_LENGTH:
        renamed = dict(zip(dict.fromkeys(aliases.values()), generate_chain_names(), strict=False))
        aliases = {name: renamed[alias] for name, alias in aliases.items()}
    return format_pdb(convert_to_gemmi(system, np.arange(len(structure)), aliases))


def annotate_b_factors(
    content: bytes, values: Mapping[int, np.ndarray], limits: Limits = LIMITS
) -> bytes:
    """Return `content` with per-residue `values`, by model number, as B-factors, and a remark.

    All other bytes are preserved, including the B-factors of water, ligands and other models.
    """
    text = content.removeprefix(codecs.BOM_UTF8)
    by_atom, remaining = {}, np.empty(0)
    for number, model in enumerate(parse_models(text), start=1):
        # The values of an assembly continue through its subsequent MODEL records.
        remaining = values.get(number, remaining)
        if len(remaining):
            structure, rows = extract_protein(model, limits)
            if len(structure) > len(remaining):
                raise InputError("the file has changed since it was scored")
            by_atom[number] = np.r_[remaining[: len(structure)], np.nan][rows]
            remaining = remaining[len(structure) :]
    file_format = mmcif if mmcif.is_mmcif(text) else pdb
    written = file_format.set_remark(file_format.replace_b_factors(text, by_atom), LDDT_REMARK)
    return content[: len(content) - len(text)] + written


def require_replaceable(path: Path) -> None:
    """Raise InputError if `path` exists and is not an annotated copy."""
    if path.is_dir() or (path.is_file() and LDDT_REMARK not in path.read_bytes()):
        raise InputError(f"{path} exists, and is not an annotated copy: choose another directory")
