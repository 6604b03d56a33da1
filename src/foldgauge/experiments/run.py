"""The `run` stage: runs one experiment and writes its records."""

from importlib import import_module
from typing import get_type_hints

from foldgauge.errors import require_choice
from foldgauge.experiments.layout import (
    EXPERIMENTS,
    list_selected_experiments,
    load_pipeline_params,
    write_records,
)
from foldgauge.parallel import on_cluster


def main(name: str) -> None:
    """Run the experiment `name` with its section of params.yaml, if it is listed."""
    require_choice("experiment", name, EXPERIMENTS)
    if load_pipeline_params().experiments and name not in list_selected_experiments():
        write_records(name, [], "# Not listed in `experiments`.\n")
        return
    experiment = import_module(f"foldgauge.experiments.{name}.run").experiment
    params = load_pipeline_params(**{name: get_type_hints(experiment)["params"]})
    with on_cluster(params.dask):
        write_records(name, experiment(getattr(params, name)))
