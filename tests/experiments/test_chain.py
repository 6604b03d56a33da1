import pandas as pd

from foldgauge.experiments.chain.report import format_conclusion, report
from foldgauge.experiments.chain.run import ChainParams, experiment
from foldgauge.pipeline.page import Page
from foldgauge.structures.read import read_structure

from ..proteins import make_protein, save_pdb


def test_report_has_rmsd_only_for_chains_with_native(tmp_path, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    params = ChainParams(
        seed=0,
        runs=2,
        chains={"1abcA": make_protein().sequence, "other": "ACDEFGHIK"},
        natives=save_pdb(make_protein(), tmp_path / "natives/1ABC.pdb").parent,
        methods=["ga"],
        encoding="torsions",
        weights={},
        population=10,
        generations=5,
        random_chains=2,
    )
    report(experiment(params), Page(""), tmp_path)
    runs = pd.read_csv(tmp_path / "runs.csv")
    assert runs["method"].tolist() == ["ga", "random"] * 2
    assert runs["rmsd"].gt(0).tolist() == [True, True, False, False]
    assert read_structure(tmp_path / "other.pdb").sequence == "ACDEFGHIK"


def test_format_conclusion_lists_methods_worse_than_random_baseline():
    means = pd.DataFrame(
        {"unrefined": [9, 7, 8, None], "objective": [5, 6, 4, None], "rmsd": [11, 12, 9, 10]},
        ["ga", "pso", "de", "random"],
    )
    text = format_conclusion(means, rmsd_std=0.8)
    assert text.startswith("de reaches the lowest objective, 4.0, against 5.0 for ga.")
    assert "closer to the native than 2 of the 3 methods (ga and pso)" in text
    assert text.endswith("the objectives are pso 7.0, de 8.0 and ga 9.0.")
