"""Reproduces Unger & Moult's comparison of their genetic algorithm with Monte Carlo."""

import itertools
from functools import partial
from statistics import fmean
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, Field, NonPositiveInt, PositiveInt, model_validator

from foldgauge.errors import InputError
from foldgauge.experiments.layout import SeededParams, get_plot_paths, require_unique
from foldgauge.landscapes.budget import Budget, Outcome, run_search
from foldgauge.landscapes.lattice.benchmarks import BENCHMARKS
from foldgauge.landscapes.lattice.search import fold
from foldgauge.landscapes.lattice.sequences import parse_sequence
from foldgauge.landscapes.lattice.unger_moult import run_annealing, run_genetic_algorithm
from foldgauge.parallel import parallel_map
from foldgauge.pipeline.params import Section
from foldgauge.records import Record

_MIN_RESIDUES = 4  # for a contact, and for the pivots and crossovers of Unger & Moult


def _expand_sequence(text: str) -> str:
    sequence, _ = parse_sequence(text, "hp")
    if len(sequence) < _MIN_RESIDUES:
        raise InputError(f"the sequence must have at least {_MIN_RESIDUES} residues")
    return sequence


class LatticeProblem(Section):
    """An entry of `lattice.sequences`. A string is a benchmark's name, or a 2-D sequence."""

    name: str
    sequence: Annotated[str, AfterValidator(_expand_sequence)]
    dim: Literal[2, 3] = 2
    best_energy: NonPositiveInt | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, entry: object) -> object:
        if isinstance(entry, dict):
            if str(entry.get("name")) in BENCHMARKS:
                raise ValueError(f"the name {entry['name']} is reserved for a benchmark")
            return {"name": str(entry.get("sequence"))} | entry
        name = str(entry)
        if benchmark := BENCHMARKS.get(name):
            fields = ("sequence", "dim", "best_energy")
            return {"name": name} | {field: getattr(benchmark, field) for field in fields}
        if name[:1].isdigit():
            raise ValueError(f"expected an HP sequence, or one of {', '.join(BENCHMARKS)}")
        return {"name": name, "sequence": _expand_sequence(name)}


def _require_unique_names(problems: list[LatticeProblem]) -> list[LatticeProblem]:
    require_unique([problem.name for problem in problems])
    return problems


class ManyMcParams(Section):
    """The `lattice.many_mc` section of params.yaml."""

    chains: PositiveInt
    steps_each: PositiveInt


class LatticeParams(SeededParams):
    """The `lattice` section of params.yaml."""

    sequences: Annotated[
        list[LatticeProblem], Field(min_length=1), AfterValidator(_require_unique_names)
    ]
    population: Annotated[int, Field(ge=2)]
    generations: PositiveInt
    long_mc_steps: PositiveInt
    many_mc: ManyMcParams
    hybrid_steps: PositiveInt


def experiment(params: LatticeParams) -> list[Record]:
    """Return one record per sequence and method."""
    cases = list(itertools.product(params.sequences, params.seeds))
    case_results = parallel_map(partial(_run_methods, params), cases, label="lattice")
    by_case = dict(zip(cases, case_results, strict=True))
    return [
        _make_record(
            params, problem, method, [by_case[problem, seed][method] for seed in params.seeds]
        )
        for problem, method in itertools.product(params.sequences, case_results[0])
    ]


def _run_methods(
    params: LatticeParams, case: tuple[LatticeProblem, int]
) -> dict[str, Outcome[np.ndarray]]:
    """Run every method on one sequence and seed, without the best-known energy as a stop value."""
    problem, seed = case
    sequence, dim = problem.sequence, problem.dim
    ga_search = run_genetic_algorithm(
        sequence, dim, seed, size=params.population, generations=params.generations
    )
    ga = run_search(ga_search, Budget())
    annealing = partial(run_annealing, sequence, dim, seed)
    many_mc = params.many_mc
    annealing_searches = {
        "mc": annealing(steps=ga.steps, chains=params.population, count_blocked=False),
        "single_mc": annealing(steps=ga.steps, count_blocked=False),
        "long_mc": annealing(steps=params.long_mc_steps),
        "many_mc": annealing(steps=many_mc.chains * many_mc.steps_each, chains=many_mc.chains),
    }
    return {
        "ga": ga,
        **{method: run_search(search, Budget()) for method, search in annealing_searches.items()},
        "hybrid": fold(sequence, dim=dim, seed=seed, budget=Budget(steps=params.hybrid_steps)),
    }


def _make_record(
    params: LatticeParams, problem: LatticeProblem, method: str, results: list[Outcome[np.ndarray]]
) -> Record:
    energies = [result.energy for result in results]
    return Record(
        kind="lattice",
        name=f"lattice/{problem.name}/{method}",
        params=params.model_dump(exclude={"sequences"})
        | {"sequence": problem.name, "method": method, "residues": problem.sequence}
        | {"dim": problem.dim, "best_known": problem.best_energy},
        metrics={
            "best_energy": min(energies),
            "mean_energy": fmean(energies),
            "mean_steps": fmean(result.steps for result in results),
        },
        seconds={"runs": sum(result.seconds for result in results)},
        details={
            "energies": energies,
            "histories": [result.history for result in results],
            "coordinates": results[np.argmin(energies)].state.tolist(),
        },
        plots=get_plot_paths("lattice", "comparison"),
    )
