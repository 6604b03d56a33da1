"""The DE, cluster and DFT experiments from params.yaml to the page, on small budgets."""

import re
from importlib import import_module
from pathlib import Path

import ase.io
import pandas as pd
import pytest
from ruamel.yaml import YAML

from foldgauge.errors import InputError
from foldgauge.experiments import report
from foldgauge.experiments.layout import EXPERIMENTS, PARAMS, REPORTS, read_records
from foldgauge.pipeline.runner import run_stage

ROOT = Path(__file__).parents[2]
EMT = "ase.calculators.emt.EMT"
SMALL_PARAMS = {
    "diversity": {
        "runs": 2,
        "dimension": 4,
        "population": 20,
        "generations": 120,
        "functions": {"sphere": {"half_width": 5, "acceptable_error": 1e-25}},
    },
    "grde": {"runs": 8, "functions": ["rastrigin", "branin"], "max_evaluations": 70000},
    "clusters": {"runs": 2, "largest": 7, "generations": 10, "minimisations": 30},
    "dft": {},
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Return a function that runs a stage in an empty project, with reduced default parameters."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    PARAMS.parent.mkdir(parents=True)

    def run_experiment(name, **overrides):
        YAML().dump(
            {name: load_default_file("params.yaml")[name] | SMALL_PARAMS[name] | overrides}, PARAMS
        )
        run_stage("optimizers", "run", name)
        return read_records(name)

    return run_experiment


@pytest.fixture
def page(monkeypatch):
    def write_page(*experiments):
        monkeypatch.setattr(report, "list_selected_experiments", lambda: experiments)
        report.main()
        return (REPORTS / "index.html").read_text()

    return write_page


@pytest.fixture
def failing_espresso(tmp_path):
    """Return settings for a mock pw.x that reports a convergence failure like the real one."""
    program, pseudopotential = tmp_path / "pw.x", tmp_path / "Ni.UPF"
    program.write_text("#!/bin/sh\necho ' convergence NOT achieved after 100 iterations'\nexit 2\n")
    program.chmod(0o755)
    pseudopotential.touch()
    overrides = {"command": str(program), "pseudopotential": str(pseudopotential)}
    return load_default_file("params.yaml")["dft"]["espresso"] | overrides


def load_default_file(name):
    return YAML(typ="safe").load(ROOT / PARAMS.with_name(name))


def test_experiments_match_params_sections_and_dvc_stages():
    stages = load_default_file("dvc.yaml")["stages"]
    sections = set(load_default_file("params.yaml")) - {"dask", "experiments"}
    assert sections == set(EXPERIMENTS) == set(stages) - {"fingerprint", "report", "track"}


def test_diversity_is_reproducible_and_outliers_increase_radius(run, page):
    records = run("diversity")
    assert [record.key for record in run("diversity")] == [record.key for record in records]
    page("diversity")
    ratios = pd.read_csv(REPORTS / "diversity/outliers.csv", index_col="measure")["5% outliers"]
    assert ratios["radius"] == pytest.approx(9.5, abs=0.2)
    assert ratios["geometric_mean_radius"] < ratios["mean_radius"] < ratios["diameter"]
    assert all(Path(plot).exists() for record in records for plot in record.plots)


def test_diversity_report_notes_runs_that_end_before_outlier_generation(run, page):
    run("diversity", functions={"sphere": {"half_width": 1, "acceptable_error": 10}})
    assert "Every run ended before generation 100" in page("diversity")


def test_grde_wins_on_rastrigin_and_ties_if_de_converges_early(run, page):
    run("grde")
    summary, _, sections = page("grde").partition("<nav>")
    assert "GRDE wins on 1 of 2 functions" in summary
    assert not re.findall(r"<th[^>]*>[^<]*_", sections)  # no column under its raw name
    comparison = pd.read_csv(REPORTS / "grde/verdicts.csv")
    assert comparison["winner"].tolist() == ["grde", "tie"]
    # Eight wins of eight, two-sided, doubled for two functions.
    assert comparison["p_holm"].tolist() == pytest.approx([2 * 2 / 2**8, 1], rel=0.01)


def test_dft_relaxes_clusters_with_imported_calculator(run, page):
    run("clusters")
    assert run("dft") == []
    run("dft", calculator=EMT)
    text = page("clusters", "dft")
    assert "reached 6 of the 6 known minima" in text
    assert "stable first: 6, 4." in text
    for row in pd.read_csv(REPORTS / "dft/relaxed.csv").itertuples():
        atoms = ase.io.read(REPORTS / f"dft/structures/Ni{row.atoms}-hopping.xyz")
        atoms.calc = import_module("ase.calculators.emt").EMT()
        assert atoms.get_potential_energy() == pytest.approx(row.energy)
        assert abs(atoms.get_forces()).max() < 0.05


def test_dft_keeps_cached_sizes_if_calculator_is_missing(run, monkeypatch):
    run("clusters", largest=3)
    completed = run("dft", calculator=EMT, sizes=[2])
    monkeypatch.delattr(EMT)
    with pytest.raises(InputError, match="Completed sizes are cached"):
        run("dft", calculator=EMT, sizes=[2, 3])
    assert run("dft", calculator=EMT, sizes=[2]) == completed


def test_dft_omits_energy_only_for_failed_size(run, page):
    run("clusters", largest=3)
    atom, dimer, _ = run("dft", calculator=EMT, max_steps=1, max_force=1e-9)
    assert "energy" in atom.metrics
    assert dimer.metrics == {}
    assert "Ni2-hopping has no result: forces still exceed" in page("dft")


def test_dft_logs_and_reports_pw_x_convergence_failure(run, page, failing_espresso, caplog):
    run("clusters", largest=3)
    records = run("dft", calculator="espresso", espresso=failing_espresso)
    assert [record.metrics for record in records] == [{}] * 3
    assert "convergence NOT achieved" in caplog.text
    assert "convergence NOT achieved" in page("dft")


@pytest.mark.parametrize("key", ["command", "pseudopotential"])
def test_dft_error_names_missing_program_or_pseudopotential(run, failing_espresso, key):
    run("clusters", largest=3)
    with pytest.raises(InputError, match="absent was not found"):
        run("dft", calculator="espresso", espresso=failing_espresso | {key: "./absent"})


@pytest.mark.parametrize(
    ("name", "overrides", "message"),
    [
        ("grde", {"run": 3}, "unknown key grde.run; choose from seed, runs"),
        ("grde", {"functions": ["sphere", "sphere"]}, "repeated"),
        ("grde", {"functions": ["spere"]}, "choose from sphere"),
        ("clusters", {"methods": ["newton"]}, "clusters.methods.0 is 'newton': choose from de"),
        ("clusters", {"smallest": 9}, "smallest exceeds largest"),
    ],
)
def test_run_stage_error_names_invalid_parameter(run, name, overrides, message):
    with pytest.raises(InputError, match=message):
        run(name, **overrides)
