"""Relaxes the best clusters with an ASE calculator, if one is configured.

Each completed relaxation is cached immediately, and reused while its inputs are unchanged.
"""

import hashlib
import logging
import os
import shutil
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from foldgauge.errors import InputError
from foldgauge.experiments.clusters.run import ClusterMethod, ClusterSize
from foldgauge.experiments.layout import UniqueList, read_records
from foldgauge.import_graph import find_source_files
from foldgauge.parallel import parallel_map
from foldgauge.pipeline.params import Section
from foldgauge.records import Record

logger = logging.getLogger(__name__)

# Not a DVC output, because DVC deletes outputs before a run, and these results can take hours.
CACHE_DIRECTORY = Path("data/dft")


class EspressoParams(Section):
    """The `dft.espresso` section of params.yaml."""

    command: str = Field(pattern=r"\S")
    pseudopotential: Path
    total_moments: list[NonNegativeInt]
    keywords: dict[str, Any]


class DftParams(Section):
    """The `dft` section of params.yaml."""

    calculator: str | None
    options: dict[str, Any]
    sizes: UniqueList[ClusterSize]
    methods: UniqueList[ClusterMethod]
    vacuum: PositiveFloat
    max_force: PositiveFloat
    max_steps: PositiveInt
    espresso: EspressoParams


def experiment(params: DftParams) -> list[Record]:
    """Return a record for the isolated atom and for each cluster; none without a calculator."""
    if params.calculator in (None, "none", "off"):
        return []
    try:
        plans = _plan_relaxations(params)
        # Absolute, because a Dask worker has a different working directory.
        return parallel_map(partial(_load_or_relax, params, CACHE_DIRECTORY.absolute()), plans)
    except InputError as error:
        raise InputError(f"{error} Completed sizes are cached in {CACHE_DIRECTORY}.") from None


def _plan_relaxations(params: DftParams) -> list[Record]:
    """Return a record without results per relaxation, starting with the isolated atom."""
    searches = {
        (run.params["atoms"], run.params["method"]): run for run in read_records("clusters")
    }
    settings = _collect_settings(params)
    plans = [_plan_relaxation(params, settings, "atom", [[0.0, 0.0, 0.0]])]
    for atoms in sorted(params.sizes):
        for method in params.methods:
            if (search := searches.get((atoms, method))) is None:
                raise InputError(f"clusters has no record for size {atoms} and method {method}.")
            if search.params["potential"] == "lennard-jones":
                raise InputError("dft requires a nickel potential in clusters.potential.")
            plans.append(_plan_relaxation(params, settings, method, search.details["positions"]))
    return plans


def _collect_settings(params: DftParams) -> dict[str, Any]:
    """Return every setting that determines a result. Files are identified by their digests."""
    settings = params.model_dump(include={"calculator", "vacuum", "max_force", "max_steps"})
    settings["options"] = params.options
    if params.calculator == "espresso":
        from foldgauge.landscapes.clusters.calculators import validate_keywords

        keywords = validate_keywords(params.espresso.keywords)
        if not (pseudopotential := params.espresso.pseudopotential).is_file():
            raise InputError(f"The pseudopotential {pseudopotential} was not found.")
        settings |= {"options": keywords, "pseudopotential": pseudopotential.name}
        files = [pseudopotential]
    else:
        files = _list_calculator_files(str(params.calculator), params.options)
    if files:
        # MD5, because pw.x logs that digest of the pseudopotential.
        digests = (hashlib.md5(file.read_bytes(), usedforsecurity=False) for file in files)
        settings["files_md5"] = [digest.hexdigest() for digest in digests]
    return settings


def _list_calculator_files(name: str, options: dict[str, Any]) -> list[Path]:
    """List a user-defined calculator's source files, and the files that `options` names."""
    sources = sorted(find_source_files([name]).items())
    user_sources = [file for module, file in sources if module.partition(".")[0] != "foldgauge"]
    string_options = [value for value in options.values() if isinstance(value, str)]
    return user_sources + [Path(text) for text in string_options if os.path.isfile(text)]  # noqa: PTH113 (any length)


def _plan_relaxation(
    params: DftParams, settings: dict[str, Any], method: str, positions: list[list[float]]
) -> Record:
    atoms, moments = len(positions), params.espresso.total_moments
    if params.calculator == "espresso" and atoms <= len(moments):
        magnetization = {"tot_magnetization": moments[atoms - 1]}
        settings = settings | {"options": settings["options"] | magnetization}
    return Record(
        kind="dft",
        name=f"dft/{atoms}/{method}",
        params={"atoms": atoms, "method": method, **settings},
        details={"start": positions},
    )


def _load_or_relax(params: DftParams, cache_directory: Path, plan: Record) -> Record:
    """Return the cached result or compute it. A failure has no energy, and is not cached."""
    # Deferred: ASE takes a second to import, and the default pipeline does not need it.
    from foldgauge.landscapes.clusters import calculators

    run_directory = _get_run_directory(cache_directory, plan)
    record_path = run_directory.with_suffix(".json")
    if record_path.exists():
        return Record.read(record_path)
    if legacy_record := _load_legacy_record(cache_directory, plan):
        legacy_record.write(record_path)
        return legacy_record
    if params.calculator == "espresso":
        shutil.rmtree(run_directory, ignore_errors=True)  # An interrupted run's restart files.
        calculator = calculators.create_espresso_calculator(
            params.espresso.command,
            params.espresso.pseudopotential,
            plan.params["options"],
            run_directory,
        )
    else:
        calculator = calculators.import_calculator(str(params.calculator), plan.params["options"])
    logger.info("Relaxing %s", plan.name)
    start_time = time.perf_counter()
    try:
        relaxed = calculators.relax_with_calculator(
            calculator,
            np.array(plan.details["start"]),
            vacuum=params.vacuum,
            max_force=params.max_force,
            max_steps=params.max_steps,
        )
    except calculators.RelaxationError as error:
        logger.warning("%s has no result: %s", plan.name, error)
        return plan.model_copy(update={"details": plan.details | {"failure": str(error)}})
    record = plan.model_copy(
        update={
            "metrics": {"energy": relaxed.energy},
            "seconds": {"relax": time.perf_counter() - start_time},
            "details": plan.details | {"positions": relaxed.positions.tolist()},
        }
    )
    record.write(record_path)
    return record


def _get_run_directory(cache_directory: Path, plan: Record) -> Path:
    return cache_directory / f"Ni{plan.params['atoms']}-{plan.key}"


def _load_legacy_record(cache_directory: Path, plan: Record) -> Record | None:
    """Load a format 1 result, which lacks `files_md5`, if pw.x logged the same digest."""
    params = dict(plan.params)
    digests = params.pop("files_md5", None)
    run_directory = _get_run_directory(cache_directory, plan.model_copy(update={"params": params}))
    record_path, log_path = run_directory.with_suffix(".json"), run_directory / "espresso.pwo"
    is_complete = record_path.exists() and log_path.exists()
    if digests and is_complete and digests[0].encode() in log_path.read_bytes():
        return Record.read(record_path).model_copy(update={"params": plan.params})
    return None
