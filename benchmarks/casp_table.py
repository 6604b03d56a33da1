"""Helpers for the study's benchmarks, which run from the root after `dvc repro prepare`."""

import sys

from foldgauge.models.build import build_estimator
from foldgauge.models.trained import train_model
from foldgauge.study.layout import Study
from foldgauge.tables.dataset import Dataset


def load_casp():
    study = Study()
    if study.params.data.source != "casp" or not study.dataset.exists():
        sys.exit("Set data.source to casp, and run `dvc repro prepare` first.")
    return Dataset.load(study.dataset)


def fit_entry(group, name, dataset, rows, **overrides):
    """Fit an entry of params.yaml on these rows, with every feature and any changed `params`."""
    params = Study().params
    entry = getattr(params.models, group)[name]
    return train_model(
        build_estimator(entry.estimator, entry.params | overrides, params.seed),
        dataset.X[rows],
        dataset.y[rows],
        dataset.features,
        classify=group == "classification",
        standardize=entry.standardize,
    )
