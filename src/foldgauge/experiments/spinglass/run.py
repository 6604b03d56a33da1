"""Measures convergence and ground-state energies on ±1 tori, and solves the user's Gset files."""

import itertools
import time
from functools import partial
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt, model_validator

from foldgauge.experiments.layout import UniqueList, get_plot_paths, require_unique, sample_history
from foldgauge.landscapes.budget import Budget, Outcome
from foldgauge.landscapes.spinglass import Glass, ground_state, random_torus, read_gset
from foldgauge.parallel import parallel_map
from foldgauge.pipeline.params import Section
from foldgauge.records import Curve, Record
from foldgauge.staleness import get_project_root

type SearchMethod = Literal["ga", "renormalize"]
type Side = Annotated[int, Field(ge=2, le=1000)]


class ConvergenceParams(Section):
    """The `spinglass.convergence` section of params.yaml."""

    size: Side
    runs: NonNegativeInt
    steps: PositiveInt


class ScalingParams(Section):
    """The `spinglass.scaling` section of params.yaml."""

    sizes: Annotated[list[Side], AfterValidator(require_unique)]
    instances: Annotated[int, Field(ge=2)]
    steps: PositiveInt
    exact_up_to: Annotated[int, Field(ge=0, le=12)]


class GsetFile(Section):
    """An entry of `spinglass.gset.files`. A string is its path."""

    path: str
    best_cut: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, entry: object) -> object:
        return {"path": entry} if isinstance(entry, str) else entry

    def read_glass(self) -> Glass:
        """Read the file, from the original checkout if a temporary copy of the study lacks it."""
        path = Path(self.path).expanduser()
        return read_gset(path if path.exists() else get_project_root() / path)


def _require_unique_paths(files: list[GsetFile]) -> list[GsetFile]:
    require_unique([file.path for file in files])
    return files


class GsetParams(Section):
    """The `spinglass.gset` section of params.yaml."""

    files: Annotated[list[GsetFile], AfterValidator(_require_unique_paths)] = Field(default=[])
    methods: UniqueList[SearchMethod] = Field(default=["ga", "renormalize"])
    runs: PositiveInt = 5
    steps: PositiveInt = 20_000


class SpinglassParams(Section):
    """The `spinglass` section of params.yaml."""

    seed: NonNegativeInt
    convergence: ConvergenceParams
    scaling: ScalingParams
    gset: GsetParams = GsetParams()

    @model_validator(mode="after")
    def _require_problem(self) -> Self:
        if not (self.convergence.runs or self.scaling.sizes or self.gset.files):
            raise ValueError("set at least one of convergence.runs, scaling.sizes and gset.files")
        return self


def experiment(params: SpinglassParams) -> list[Record]:
    """Run every configured case, and return one record per case."""
    graphs = [(file, file.read_glass()) for file in params.gset.files]
    methods: list[SearchMethod] = ["ga", "renormalize"] if params.convergence.runs else []
    records = parallel_map(partial(_measure_convergence, params.seed, params.convergence), methods)
    measure_scaling = partial(_measure_scaling, params.seed, params.scaling)
    records += parallel_map(measure_scaling, params.scaling.sizes, label="spinglass")
    cases = itertools.product(graphs, params.gset.methods)
    return records + parallel_map(partial(_solve_gset, params), cases, label="gset")


def _solve_gset(
    params: SpinglassParams, case: tuple[tuple[GsetFile, Glass], SearchMethod]
) -> Record:
    (file, glass), method = case
    results = [
        ground_state(glass, method=method, seed=seed, budget=Budget(steps=params.gset.steps))
        for seed in range(params.seed, params.seed + params.gset.runs)
    ]
    energies = np.array([result.energy for result in results])
    total_weight = -glass.couplings.sum() / 2
    cuts = (total_weight - energies) / 2
    metrics = {"best_energy": energies.min(), "max_cut": cuts.max(), "mean_cut": cuts.mean()}
    if file.best_cut is not None:
        is_equal = np.isclose(cuts, file.best_cut, rtol=1e-12, atol=1e-12 * abs(total_weight))
        metrics["success_rate"] = np.mean(is_equal | (cuts > file.best_cut))
    return Record(
        kind="gset",
        name=f"spinglass/gset/{file.path}/{method}",
        params=params.gset.model_dump(include={"runs", "steps"})
        | {"seed": params.seed, "method": method, "spins": glass.size, **file.model_dump()},
        metrics=metrics,
        seconds={"runs": sum(result.seconds for result in results)},
        details={"energies": energies.tolist(), "state": results[energies.argmin()].state.tolist()},
    )


def _solve_tori(
    size: int, seeds: range, method: SearchMethod | Literal["exact"], steps: int | None
) -> list[Outcome[np.ndarray]]:
    # The seed includes `size`; otherwise tori of different sizes would share their first couplings.
    tori = (random_torus(size, size, np.random.default_rng([size, seed])) for seed in seeds)
    return [
        ground_state(torus, method=method, seed=seed, budget=Budget(steps=steps))
        for seed, torus in zip(seeds, tori, strict=True)
    ]


def _measure_convergence(seed: int, settings: ConvergenceParams, method: SearchMethod) -> Record:
    results = _solve_tori(settings.size, range(seed, seed + settings.runs), method, settings.steps)
    steps, energies = sample_history([result.history for result in results], settings.steps)
    curve = energies.mean(axis=0) / settings.size**2
    return Record(
        kind="spinglass",
        name=f"spinglass/convergence/{method}",
        params={"seed": seed, "method": method, **settings.model_dump()},
        metrics={"energy_per_spin": curve[-1]},
        seconds={"runs": sum(result.seconds for result in results)},
        curves={"best_energy_per_spin": Curve(steps=steps, values=curve.tolist())},
        plots=get_plot_paths("spinglass", "convergence"),
    )


def _measure_scaling(seed: int, settings: ScalingParams, size: int) -> Record:
    seeds, start_time = range(seed, seed + settings.instances), time.perf_counter()
    results = _solve_tori(size, seeds, "renormalize", settings.steps)
    energies = np.array([result.energy for result in results])
    metrics = {
        "energy_per_spin": energies.mean() / size**2,
        "standard_error": energies.std(ddof=1) / np.sqrt(len(energies)) / size**2,
    }
    if size <= settings.exact_up_to:
        exact = [run.energy for run in _solve_tori(size, seeds, "exact", None)]
        metrics["share_exact"] = np.mean(energies == exact)
    return Record(
        kind="spinglass",
        name=f"spinglass/L{size}/renormalize",
        params={"seed": seed, "size": size, **settings.model_dump(exclude={"sizes"})},
        metrics=metrics,
        seconds={"runs": time.perf_counter() - start_time},
        details={"energies": energies.tolist()},
        plots=get_plot_paths("spinglass", "scaling"),
    )
