"""`foldgauge.compare` and `foldgauge.describe`, which return the commands' tables."""

import os
from pathlib import Path

import pandas as pd

from foldgauge.errors import InputError
from foldgauge.structures.batch import require_rows
from foldgauge.structures.comparison_tables import ComparisonOptions, compare_all
from foldgauge.structures.describe import describe_files
from foldgauge.structures.matching.pairing import AlignmentMode
from foldgauge.structures.native import Groups
from foldgauge.structures.read import Inputs
from foldgauge.structures.sources import LIMITS, Limits
from foldgauge.structures.targets import NativeInputs
from foldgauge.tables.rows import convert_to_frame


def compare(
    native: NativeInputs,
    models: Inputs,
    *,
    groups: Groups = (),
    alignment: AlignmentMode = "sequence",
    interfaces: bool = False,
    residues: bool = False,
    ligands: bool = False,
    superposed: str | os.PathLike[str] | None = None,
    limits: Limits = LIMITS,
    workers: int | None = None,
) -> pd.DataFrame:
    """Measure models against their native, as `foldgauge compare` does.

    Parameters
    ----------
    native : path, file, structure or mapping
        One structure; a directory or archive with `TARGET.pdb` or `TARGET/native.pdb` for each
        target; or a mapping from target ID to structure.
    models : path, file, structure or iterable
        A file, directory or archive, an open file, a gemmi, Biopython, biotite or foldgauge
        structure, or a list of these.
    groups : str or iterable
        Native chains that form one body in DockQ, such as `["H,L"]`.
    alignment : {"sequence", "structure"}
        What pairs the residues: their sequences, or their coordinates alone, as in TM-align.
    interfaces, residues, ligands : bool
        Return one row for each interface, residue or native ligand of each model. At most one of
        these may be true.
    superposed : path, optional
        A directory for copies of the models, superposed on their natives.
    limits : Limits
        The maximum numbers of files, bytes and atoms.
    workers : int, optional
        The number of processes for a large input; by default one for each core.

    Returns
    -------
    DataFrame
        One row for each model. RMSDs are in Å, and the other metrics in [0, 1]. Skipped models
        are listed in an `InputWarning` and in `attrs["problems"]`.

    Raises
    ------
    InputError
        If no model is usable, a native is unreadable, `superposed` holds other structures, or a
        limit on the whole call is exceeded.

    Examples
    --------
    >>> from foldgauge.structures.example import helices
    >>> table = compare(helices(2), [helices(2), helices(2, apart=100)])
    >>> table[["matched", "dockq"]].round(2).to_numpy().tolist()
    [[40.0, 1.0], [40.0, 0.0]]
    """
    details = {"interfaces": interfaces, "residues": residues, "ligands": ligands}
    requested = [name for name, is_requested in details.items() if is_requested]
    if len(requested) > 1:
        raise InputError(f"{' and '.join(requested)} are mutually exclusive")
    directory = None if superposed is None else Path(superposed)
    options = ComparisonOptions(groups, alignment, residues, ligands, directory)
    tables = compare_all(native, models, options, limits, workers)
    table = require_rows(convert_to_frame(tables.models), tables.problems)
    if not requested:
        return table
    detailed = convert_to_frame(getattr(tables, requested[0]))
    detailed.attrs = table.attrs
    return detailed


def describe(
    models: Inputs,
    native: NativeInputs | None = None,
    *,
    limits: Limits = LIMITS,
    workers: int | None = None,
) -> pd.DataFrame:
    """Compute physicochemical descriptors, as `foldgauge describe` does.

    Parameters
    ----------
    models, native, limits, workers
        As for `compare`. `native` is optional, and adds the columns `target` and `RMSD`.

    Returns
    -------
    DataFrame
        One row for each usable model. Areas are in Å², and distances in Å.

    Raises
    ------
    InputError
        As for `compare`.

    Examples
    --------
    >>> from foldgauge.structures.example import helices
    >>> int(describe(helices())["residues"][0])
    20
    """
    return require_rows(*describe_files(models, native, limits=limits, workers=workers))
