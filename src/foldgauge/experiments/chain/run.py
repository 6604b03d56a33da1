"""Folds small chains with each optimiser, and computes their RMSD to the native structures."""

import itertools
import logging
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field, PositiveInt

from foldgauge.errors import InputError
from foldgauge.experiments.layout import (
    SeededParams,
    UniqueList,
    get_plot_paths,
    make_choice_validator,
)
from foldgauge.landscapes.chain.encodings import ENCODINGS
from foldgauge.landscapes.chain.objective import TERMS
from foldgauge.landscapes.chain.search import fold, sample_compact_chain
from foldgauge.landscapes.fasta import validate_amino_acids
from foldgauge.optimize import METHODS, MIN_POPULATION
from foldgauge.parallel import parallel_map
from foldgauge.records import Curve, Record
from foldgauge.structures.compare import compute_matched_rmsd
from foldgauge.structures.read import read_first_model
from foldgauge.structures.sources import SourceFile, find_sources
from foldgauge.structures.structure import Structure
from foldgauge.structures.targets import get_file_stem
from foldgauge.structures.write import to_pdb

logger = logging.getLogger(__name__)

_CURVE_POINTS = 100


class ChainParams(SeededParams):
    """The `chain` section of params.yaml."""

    chains: Annotated[
        dict[str, Annotated[str, AfterValidator(validate_amino_acids)]], Field(min_length=1)
    ]
    natives: Path | None
    methods: UniqueList[Annotated[str, make_choice_validator(METHODS)]]
    encoding: Annotated[str, make_choice_validator(ENCODINGS)]
    weights: dict[Annotated[str, make_choice_validator(TERMS)], float]
    population: int = Field(ge=MIN_POPULATION)
    generations: PositiveInt
    random_chains: PositiveInt


def experiment(params: ChainParams) -> list[Record]:
    """Run every configured case, and return one record per case."""
    natives = _read_natives(params)
    cases = itertools.product(params.chains, [*params.methods, "random"])
    return parallel_map(partial(_run_case, params, natives), cases, label="chain")


def _read_natives(params: ChainParams) -> dict[str, Structure]:
    """Read each chain's native from the file with its name, or its four-character PDB code."""
    natives = {}
    for source in find_sources(params.natives or []):
        for name in params.chains:
            stems = (name.lower(), name[:4].lower())
            if isinstance(source, SourceFile) and get_file_stem(source.name).lower() in stems:
                natives[name] = read_first_model(source)
        if len(natives) == len(params.chains):
            break
    if missing := [name for name in params.chains if name not in natives]:
        logger.warning("chain.natives has no structure for %s; RMSD is omitted", ", ".join(missing))
    return natives


def _run_case(
    params: ChainParams, natives: Mapping[str, Structure], case: tuple[str, str]
) -> Record:
    name, method = case
    sequence = params.chains[name]
    settings = params.model_dump(include={"encoding", "weights", "population", "generations"})
    metrics: dict[str, float] = {}
    details: dict[str, object] = {}
    curves = {}
    start_time = time.perf_counter()
    seeds = params.seeds
    if method == "random":
        seeds = range(params.seed, params.seed + params.random_chains)
        structures = [sample_compact_chain(sequence, seed) for seed in seeds]
    else:
        runs = [fold(sequence, method=method, seed=seed, **settings) for seed in seeds]
        structures = [run.structure for run in runs]
        best = min(runs, key=lambda run: run.objective)
        metrics["objective"] = float(np.mean([run.objective for run in runs]))
        metrics["unrefined"] = float(np.mean([run.unrefined for run in runs]))
        details = {"terms": best.terms, "pdb": to_pdb(best.structure), "best": best.objective}
        curves = _average_histories([run.history for run in runs], params.generations)
    if name in natives:
        try:
            rmsds = [compute_matched_rmsd(structure, natives[name]) for structure in structures]
        except InputError as error:
            raise InputError(f"chain.chains.{name}: {error}") from None
        details["rmsd"], metrics["rmsd"] = rmsds, float(np.mean(rmsds))
    return Record(
        kind="chain",
        name=f"chain/{name}/{method}",
        params={"chain": name, "sequence": sequence, "method": method, "seed": params.seed}
        | {"runs": len(seeds), **settings},
        metrics=metrics,
        seconds={"runs": time.perf_counter() - start_time},
        curves=curves,
        details=details,
        plots=get_plot_paths("chain", "convergence"),
    )


def _average_histories(histories: list[np.ndarray], generations: int) -> dict[str, Curve]:
    steps = np.unique(np.linspace(0, generations, _CURVE_POINTS + 1).astype(int))
    curves = {}
    for column, name in enumerate(("objective", "energy"), start=1):
        samples = [np.interp(steps, history[:, 0], history[:, column]) for history in histories]
        curves[name] = Curve(steps=steps.tolist(), values=np.mean(samples, axis=0).tolist())
    return curves
