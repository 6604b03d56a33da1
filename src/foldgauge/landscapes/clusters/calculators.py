"""Relaxes a nickel cluster with any ASE calculator, Quantum ESPRESSO's pw.x in particular."""

import inspect
import pkgutil
import re
import shlex
import shutil
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
from ase import Atoms
from ase.calculators.calculator import BaseCalculator
from ase.calculators.emt import EMT
from ase.calculators.espresso import Espresso, EspressoProfile
from ase.calculators.lj import LennardJones
from ase.calculators.morse import MorsePotential
from ase.io.espresso_namelist.keys import ALL_KEYS
from ase.optimize import BFGS

from foldgauge.errors import InputError, require_choice
from foldgauge.landscapes.clusters.relax import Cluster, align_principal_axes

INITIAL_MOMENT = 1.0  # Bohr magnetons per atom; zero would stay unpolarised
BOND_STIFFNESS = 15.0  # eV/Å², BFGS's initial Hessian; ASE's 70 suits covalent bonds

_NAMELISTS = ALL_KEYS["pw"]
_NAMELIST_BY_KEYWORD = {key: namelist for namelist, keys in _NAMELISTS.items() for key in keys}
_KEYWORD = re.compile(r"(\w+)(\([\d, ]+\))?")  # as in starting_charge(1)
_RESTART_DIRECTORY_REASON = "each relaxation has its own directory for restart files"
_RESERVED = {
    "outdir": _RESTART_DIRECTORY_REASON,
    "wfcdir": _RESTART_DIRECTORY_REASON,
    "pseudo_dir": "it is derived from the pseudopotential path",
    "nat": "it is derived from the cluster",
    "ntyp": "it is derived from the cluster",
    "starting_magnetization": "every atom starts at one Bohr magneton; use tot_magnetization",
    **dict.fromkeys(
        ("hubbard_u", "hubbard_j", "hubbard_j0", "hubbard_v", "lda_plus_u", "lda_plus_u_kind"),
        "pw.x 7.1 moved DFT+U to the HUBBARD card, which foldgauge doesn't write",
    ),
}


class RelaxationError(Exception):
    """The calculator failed or did not converge. The message is one line."""


def relax_with_calculator(
    calculator: BaseCalculator,
    positions: np.ndarray,
    *,
    vacuum: float = 8.0,
    max_force: float = 0.05,
    max_steps: int = 50,
) -> Cluster:
    """Relax `positions` (Å) by BFGS until no force exceeds `max_force` (eV/Å).

    `vacuum` (Å) separates the cluster from its periodic images.
    """
    atom_count = len(positions)
    atoms = Atoms(
        f"Ni{atom_count}", align_principal_axes(positions), magmoms=[INITIAL_MOMENT] * atom_count
    )
    atoms.center(vacuum=vacuum / 2)
    atoms.calc = calculator
    try:
        optimizer = BFGS(atoms, logfile=None, alpha=BOND_STIFFNESS)
        converged = optimizer.run(fmax=max_force, steps=max_steps)
        energy = float(atoms.get_potential_energy())
    # ASE's calculators have no common exception class.
    except Exception as error:
        raise RelaxationError(_describe_failure(calculator, error)) from error
    if not converged:
        raise RelaxationError(f"forces still exceed {max_force:g} eV/Å after {max_steps} steps")
    return Cluster(energy, align_principal_axes(atoms.positions))


def import_calculator(name: str, options: Mapping[str, Any]) -> BaseCalculator:
    """Instantiate a calculator, such as `ase.calculators.emt.EMT`, with `options`."""
    try:
        calculator = pkgutil.resolve_name(name)(**options)
    except Exception as error:
        raise InputError(
            f"cannot instantiate the calculator {name}: {_collapse_whitespace(error)}"
        ) from error
    if not hasattr(calculator, "get_forces"):
        raise InputError(f"{name} is not an ASE calculator.")
    # These silently ignore an option that has no default. Other calculators forward theirs.
    if type(calculator) in (EMT, LennardJones, MorsePotential):
        arguments = inspect.signature(type(calculator)).parameters.keys() - {"kwargs"}
        for option in options:
            require_choice("option", option, sorted({*calculator.default_parameters, *arguments}))
    return calculator


def create_espresso_calculator(
    command: str, pseudopotential: Path, keywords: Mapping[str, Any], directory: Path
) -> BaseCalculator:
    """Return a spin-polarised, Γ-point pw.x calculator that works in `directory`."""
    keywords = validate_keywords(keywords)
    launcher, *arguments = shlex.split(command)  # such as `mpirun -np 4 pw.x`
    for program in [launcher, *(word for word in arguments if word.endswith("pw.x"))]:
        if shutil.which(program) is None:
            raise InputError(
                f"{program} was not found. Install Quantum ESPRESSO (see docs/clusters.md), "
                "or specify its full path."
            )
    if not pseudopotential.is_file():
        raise InputError(f"The pseudopotential {pseudopotential} was not found.")
    # Each relaxation step restarts from the previous step's density and orbitals.
    # Without outdir, pw.x would write those to ESPRESSO_TMPDIR, which all relaxations share.
    restart = {"startingpot": "file", "startingwfc": "file", "outdir": "."}
    return Espresso(
        profile=EspressoProfile(command, pseudopotential.resolve().parent),
        directory=directory,
        pseudopotentials={"Ni": pseudopotential.name},
        input_data={"tprnfor": True, "nspin": 2, **restart, **keywords},
        kpts=None,
    )


def validate_keywords(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Return `keywords` flattened and in lower case; raise InputError for an unsupported one.

    ASE would silently drop or overwrite some of those.

    >>> validate_keywords({"EcutWfc": 35, "electrons": {"mixing_beta": 0.4}})
    {'ecutwfc': 35, 'mixing_beta': 0.4}
    """
    entries = []
    for key, value in keywords.items():
        if not isinstance(value, Mapping):
            entries.append((key, value))
        elif key.lower() in _NAMELISTS:
            entries += value.items()
        else:
            raise InputError(f"pw.x has no namelist {key}; choose from {', '.join(_NAMELISTS)}.")
    validated = {}
    for key, value in entries:
        if (name := _validate_keyword(str(key))) in validated:
            raise InputError(f"pw.x's keyword {key} is given twice.")
        if not isinstance(value, bool | int | float | str):
            raise InputError(f"pw.x's keyword {key} takes one value, not {value!r}.")
        validated[name] = value
    return validated


def _validate_keyword(key: str) -> str:
    name = key.lower()
    stem = match[1] if (match := _KEYWORD.fullmatch(name)) else name
    if stem in _RESERVED:
        raise InputError(f"pw.x's keyword {key} can't be set: {_RESERVED[stem]}.")
    if stem not in _NAMELIST_BY_KEYWORD:
        matches = get_close_matches(stem, _NAMELIST_BY_KEYWORD, 1)
        suggestion = f"; did you mean {matches[0]}?" if matches else "."
        raise InputError(f"unknown pw.x keyword {key}{suggestion}")
    return name


def _describe_failure(calculator: BaseCalculator, error: Exception) -> str:
    """Return the error message in pw.x's log, or else that of `error`."""
    if isinstance(calculator, Espresso):
        log_path = Path(calculator.directory, calculator.template.outputname)
        text = log_path.read_text(errors="replace") if log_path.exists() else ""
        if match := re.search(r"convergence NOT achieved.*|Error in routine.*\n.*", text):
            return f"pw.x: {_collapse_whitespace(match[0])} (see {log_path})"
    return f"{type(error).__name__}: {_collapse_whitespace(error)}"


def _collapse_whitespace(text: object) -> str:
    return " ".join(str(text).split())
