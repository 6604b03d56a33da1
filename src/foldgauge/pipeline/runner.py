"""Runs a stage of any pipeline."""

import inspect
import os
import sys
from pathlib import Path
from pkgutil import resolve_name

from foldgauge.errors import InputError, require_choice
from foldgauge.staleness import get_project_root

# The keys are stored in users' dvc.yaml files and must not change. The values are relative to
# `foldgauge`, so that the import graph does not make every stage depend on all the others.
_SHARED_STAGES = {"fingerprint": "pipeline.fingerprint:main", "track": "pipeline.track:main"}
STAGES = {
    "study": _SHARED_STAGES
    | {
        "download": "study.stages.download:main",
        "describe": "study.stages.describe:main",
        "prepare": "study.stages.prepare:main",
        "weigh": "study.stages.weigh:main",
        "folds": "study.stages.folds:main",
        "feature_sets": "study.stages.feature_sets:main",
        "train": "study.stages.train:main",
        "report": "study.report:main",
        "track": "study.stages.track:main",
    },
    "optimizers": _SHARED_STAGES
    | {
        "fingerprint": "experiments.fingerprint:main",
        "run": "experiments.run:main",
        "report": "experiments.report:main",
    },
    "scorer": _SHARED_STAGES
    | {
        "collect": "scorer_training.stages.collect:main",
        "learn": "scorer_training.stages.learn:main",
        "probe": "scorer_training.stages.probe:main",
        "dock": "scorer_training.stages.dock:main",
        "train": "scorer_training.stages.train:main",
        "test": "scorer_training.stages.test:main",
        "report": "scorer_training.stages.report:main",
    },
}


def run_stage(pipeline: str, stage: str, *arguments: str) -> None:
    """Call the stage's function with `arguments`, preceded by `pipeline` for a shared stage."""
    # OpenMP's idle threads spin by default, which slows XGBoost fiftyfold on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    if pipeline == "scorer":
        # JAX splits large reductions among the cores, so their count would change the weights.
        os.environ.setdefault("PJRT_NPROC", "1")
    # params.yaml may name the study's own modules.
    sys.path[:0] = [
        path for path in map(str, (Path.cwd(), get_project_root())) if path not in sys.path
    ]
    function = resolve_name(get_stage_import_path(pipeline, stage))
    if STAGES[pipeline][stage] in _SHARED_STAGES.values():
        arguments = (pipeline, *arguments)
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError as error:
        raise InputError(f"The {stage} stage: {error}") from None
    function(*arguments)


def get_stage_import_path(pipeline: str, stage: str) -> str:
    """Return the `module:function` path of a stage."""
    require_choice("pipeline", pipeline, STAGES)
    if stage not in STAGES[pipeline]:
        raise InputError(f"The {pipeline} pipeline has no stage {stage!r}; run `foldgauge upgrade`")
    return f"foldgauge.{STAGES[pipeline][stage]}"
