"""Runs a study's stages in this process, in the working directory, for the benchmarks."""

from pathlib import Path

from ruamel.yaml import YAML

from foldgauge.pipeline.runner import run_stage
from foldgauge.study.layout import Study
from foldgauge.study.report.results import StudyResults


def load_default_params(edit=str):
    """Load the project's params.yaml after `edit` of its text, with an absolute mirror path."""
    params = YAML(typ="safe").load(edit(Path("params.yaml").read_text()))
    params["data"]["mirror"] = str(Path(params["data"]["mirror"]).resolve())
    return params


def run_study(params, weigh=True):
    """Run a study with these parameters, without figures, and return its results.

    Without `weigh`, it reuses the directory's previous feature selection.
    """
    YAML(typ="safe").dump(params, Path("params.yaml"))
    for stage in ("download", "describe", "prepare", "weigh", "folds"):
        if weigh or stage != "weigh":
            run_stage("study", stage)
    for entry in dict.fromkeys((row.group, row.entry) for row in Study().list_rows()):
        run_stage("study", "train", *entry)
    return StudyResults(Study())
