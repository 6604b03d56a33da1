import pandas as pd
import pytest

from foldgauge.experiments.spinglass.report import LIMIT, report
from foldgauge.experiments.spinglass.run import SpinglassParams, experiment
from foldgauge.pipeline.page import Page

PARAMS = SpinglassParams(
    seed=0,
    convergence={"size": 8, "runs": 2, "steps": 2000},
    scaling={"sizes": [4, 24], "instances": 20, "steps": 1000, "exact_up_to": 4},
)


def test_experiment_approaches_published_ground_state_energy(tmp_path, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    records = experiment(PARAMS)
    for record in records[:2]:
        values = record.curves["best_energy_per_spin"].values
        assert values == sorted(values, reverse=True)
    report(records, Page("test"), tmp_path)
    small, large = pd.read_csv(tmp_path / "scaling.csv").itertuples()
    assert small.share_exact == 1
    assert large.energy_per_spin == pytest.approx(LIMIT, abs=0.012)
