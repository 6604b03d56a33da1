"""Runs each method on each cluster size, and relaxes the results."""

import itertools
import time
from functools import partial
from statistics import fmean
from typing import Annotated, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from foldgauge.experiments.layout import (
    SeededParams,
    UniqueList,
    get_plot_paths,
    make_choice_validator,
)
from foldgauge.landscapes.budget import Budget
from foldgauge.landscapes.clusters import MAX_ATOMS, lowest_cluster
from foldgauge.landscapes.clusters.evolution import run_optimizer
from foldgauge.landscapes.clusters.potentials import POTENTIALS, PotentialName
from foldgauge.landscapes.clusters.relax import Cluster, align_principal_axes, minimize_locally
from foldgauge.optimize import METHODS, MIN_POPULATION
from foldgauge.parallel import parallel_map
from foldgauge.records import Record

type ClusterSize = Annotated[int, Field(ge=2, le=MAX_ATOMS)]
type ClusterMethod = Annotated[str, make_choice_validator([*METHODS, "hopping"])]


class ClustersParams(SeededParams):
    """The `clusters` section of params.yaml."""

    potential: PotentialName
    smallest: ClusterSize
    largest: ClusterSize
    methods: UniqueList[ClusterMethod]
    population: int = Field(ge=MIN_POPULATION)
    generations: PositiveInt
    minimisations: PositiveInt

    @model_validator(mode="after")
    def _validate_size_range(self) -> Self:
        if self.smallest > self.largest:
            raise ValueError("smallest exceeds largest")
        return self


def experiment(params: ClustersParams) -> list[Record]:
    """Run every configured case, and return one record per case."""
    cases = itertools.product(range(params.smallest, params.largest + 1), params.methods)
    return parallel_map(partial(_run_case, params), cases, label="clusters")


def _run_case(params: ClustersParams, case: tuple[int, str]) -> Record:
    atoms, method = case
    start_time = time.perf_counter()
    runs = [_search_cluster(params, atoms, method, seed) for seed in params.seeds]
    unrelaxed_energies = [energy for energy, _ in runs if energy is not None]
    relaxed_energies = [cluster.energy for _, cluster in runs]
    metrics = {"best_relaxed": min(relaxed_energies), "mean_relaxed": fmean(relaxed_energies)}
    if unrelaxed_energies:
        metrics |= {"best_found": min(unrelaxed_energies), "mean_found": fmean(unrelaxed_energies)}
        metrics["mean_relaxation"] = metrics["mean_found"] - metrics["mean_relaxed"]
    positions = align_principal_axes(runs[np.argmin(relaxed_energies)][1].positions)
    return Record(
        kind="cluster",
        name=f"clusters/{atoms}/{method}",
        params=params.model_dump(exclude={"smallest", "largest", "methods"})
        | {"atoms": atoms, "method": method},
        metrics=metrics,
        seconds={"runs": time.perf_counter() - start_time},
        details={"relaxed": relaxed_energies, "positions": positions.round(8).tolist()},
        plots=get_plot_paths("clusters", "methods"),
    )


def _search_cluster(
    params: ClustersParams, atoms: int, method: str, seed: int
) -> tuple[float | None, Cluster]:
    """Return the unrelaxed energy (None for basin hopping) and the relaxed cluster."""
    if method == "hopping":
        budget = Budget(steps=params.minimisations)
        result = lowest_cluster(atoms, params.potential, seed=seed, budget=budget)
        return None, Cluster(result.energy, result.state)
    unrelaxed = run_optimizer(
        atoms, params.potential, method, seed, params.population, params.generations
    )
    return unrelaxed.energy, minimize_locally(POTENTIALS[params.potential], unrelaxed.positions)[0]
