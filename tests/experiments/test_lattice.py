import pandas as pd

from foldgauge.experiments.lattice.report import report
from foldgauge.experiments.lattice.run import LatticeParams, experiment
from foldgauge.pipeline.page import Page

PARAMS = LatticeParams(
    seed=0,
    runs=2,
    sequences=["2D20", "3D48.1"],
    population=10,
    generations=10,
    long_mc_steps=3000,
    many_mc={"chains": 2, "steps_each": 500},
    hybrid_steps=100_000,
)


def test_report_compares_ga_with_monte_carlo_at_equal_evaluations(tmp_path):
    records = experiment(PARAMS)
    by_name = {record.name: record for record in records}
    ga, mc, single = (by_name[f"lattice/2D20/{name}"] for name in ("ga", "mc", "single_mc"))
    assert single.metrics["mean_steps"] == ga.metrics["mean_steps"]
    assert abs(mc.metrics["mean_steps"] - ga.metrics["mean_steps"]) <= PARAMS.population / 2

    for name in ("2D20", "3D48.1"):
        by_name[f"lattice/{name}/ga"].details["energies"] = [-9, -5]
        by_name[f"lattice/{name}/mc"].details["energies"] = [-7, -5]
    report(records, Page("test"), tmp_path)
    comparison = pd.read_csv(tmp_path / "ga_against_mc.csv", index_col="rival")
    assert comparison.loc["mc"].tolist() == [2, 2, 0, 1, 0.5]
    hit_rates = pd.read_csv(tmp_path / "hit_rates.csv")
    assert hit_rates[["sequence", "ga", "mc"]].to_numpy().tolist() == [["2D20", 0.5, 0]]
