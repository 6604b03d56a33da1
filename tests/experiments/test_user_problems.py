"""The user's sequences, graphs, objectives and list of experiments, from params.yaml."""

import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from ruamel.yaml import YAML

from foldgauge.errors import InputError
from foldgauge.experiments.layout import EXPERIMENTS, PARAMS, REPORTS, read_records
from foldgauge.migrations.definitions import plan_definitions
from foldgauge.migrations.format1.pipelines import read_original_pipelines
from foldgauge.pipeline.runner import run_stage
from foldgauge.staleness import FINGERPRINT_DIRECTORY

ROOT = Path(__file__).parents[2]
PROBLEM = {"function": "user_loss:compute_loss", "bounds": [[-5, 5]], "dimension": 2, "args": [1]}
PENTAGON = "5 5\n1 2 1\n2 3 1\n3 4 1\n4 5 1\n5 1 1\n"  # An odd cycle's maximum cut omits one edge.


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    monkeypatch.setattr(sys, "path", sys.path.copy())
    shutil.copytree(ROOT / PARAMS.parent, PARAMS.parent)
    Path("user_loss.py").write_text(
        "def compute_loss(x, center):\n    return ((x - center) ** 2).sum() - 3\n"
        "def return_nan(x, center):\n    return float('nan')\n"
    )
    Path("pentagon.txt").write_text(PENTAGON)
    yield
    sys.modules.pop("user_loss", None)


def edit_params(**changes):
    params = YAML(typ="safe").load(PARAMS)
    for key, value in changes.items():
        params[key] = params[key] | value if isinstance(value, dict) else value
    YAML().dump(params, PARAMS)


def run_pipeline():
    for name in EXPERIMENTS:
        run_stage("optimizers", "run", name)
    run_stage("optimizers", "report")
    return (REPORTS / "index.html").read_text()


def compute_fingerprints():
    run_stage("optimizers", "fingerprint")
    return {
        (path.name, path.read_text()) for path in (FINGERPRINT_DIRECTORY / "optimizers").iterdir()
    }


def test_only_listed_experiment_runs_user_objectives():
    problems = {
        "bowl": PROBLEM | {"minimum": -3},
        "$^$ <b>": PROBLEM,
        "undefined": PROBLEM | {"function": "user_loss.return_nan"},
    }
    settings = {"runs": 2, "methods": ["de", "cmaes"], "max_evaluations": 600}
    edit_params(experiments=["objectives"], objectives=settings | {"problems": problems})
    page = run_pipeline()
    assert [name for name in EXPERIMENTS if read_records(name)] == ["objectives"]
    assert "On bowl, the lowest median is -3, reached by cmaes." in page
    assert "On undefined, no method has a finite median." in page
    assert "Lattice" not in page
    assert "$^$ <b>" not in page
    table = pd.read_csv(REPORTS / "objectives/runs.csv")
    assert table["success_rate"].fillna(-1).tolist() == [0, 1, -1, -1, -1, -1]
    points = pd.read_csv(REPORTS / "objectives/best_points.csv")
    assert points["value"][:2].tolist() == pytest.approx([1, 1], abs=1e-3)


def test_gset_files_report_maximum_cut_with_and_without_best_known_value():
    Path("signed.txt").write_text("3 3\n1 2 2.5\n2 3 1\n1 3 -1\n")
    files = [{"path": "pentagon.txt", "best_cut": 4}, "signed.txt"]
    gset = {"files": files, "runs": 2, "steps": 200}
    convergence = {"size": 4, "runs": 0, "steps": 1}
    scaling = {"sizes": [], "instances": 2, "steps": 1, "exact_up_to": 0}
    section = {"convergence": convergence, "scaling": scaling, "gset": gset}
    edit_params(experiments=["spinglass"], spinglass=section)
    assert "4 for pentagon.txt and 3.5 for signed.txt" in run_pipeline()
    table = pd.read_csv(REPORTS / "spinglass/gset.csv")
    assert table["success_rate"].fillna(-1).tolist() == [1, 1, -1, -1]


def test_user_sequences_are_compared_with_lowest_energy_found():
    sequences = ["HPPH", "P6", {"name": "$^$", "sequence": "H8", "dim": 3, "best_energy": -5}]
    budgets = {"population": 10, "generations": 5, "long_mc_steps": 3000, "hybrid_steps": 1000}
    budgets |= {"runs": 1, "many_mc": {"chains": 2, "steps_each": 500}}
    edit_params(experiments=["lattice"], lattice=budgets | {"sequences": sequences})
    assert "best known or found energy of 3 of 3 sequences" in run_pipeline()
    table = pd.read_csv(REPORTS / "lattice/best_energies.csv")
    assert table["hybrid"].tolist() == [-1, 0, -5]  # A cube has 12 edges, and 7 are bonds.
    assert table["best_known"].isna().tolist() == [True, True, False]


def test_edit_of_module_graph_or_list_invalidates_only_its_stage():
    edit_params(
        experiments=["objectives", "spinglass"],
        objectives={"problems": {"bowl": PROBLEM}},
        spinglass={"gset": {"files": ["pentagon.txt"]}},
    )
    edits = {
        "objectives": lambda: Path("user_loss.py").write_text("compute_loss = abs\n"),
        "spinglass": lambda: Path("pentagon.txt").write_text("2 1\n1 2 1\n"),
        "grde": lambda: edit_params(experiments=["objectives", "spinglass", "grde"]),
    }
    before = compute_fingerprints()
    for stage, apply_edit in edits.items():
        apply_edit()
        after = compute_fingerprints()
        assert {name for name, _ in after - before} == {stage}
        before = after


def test_upgrade_adds_objectives_stage_and_section():
    pipeline = PARAMS.with_name("dvc.yaml")
    pipeline.write_text(read_original_pipelines()[pipeline.as_posix()])
    PARAMS.write_text(PARAMS.read_text().partition("\nobjectives:")[0])
    for path, content in plan_definitions(Path.cwd()).files.items():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
    assert "objectives" in YAML(typ="safe").load(pipeline)["stages"]
    run_stage("optimizers", "run", "objectives")
    assert read_records("objectives") == []


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("experiments", ["latice"], "experiments is 'latice': choose from chain"),
        ("experiments", ["dft"], "dft without clusters"),
        ("lattice", {"sequences": ["2D21"]}, "one of 2D20"),
        ("lattice", {"sequences": ["HPXH"]}, "residue 3 is X"),
        ("lattice", {"sequences": ["HP"]}, "at least 4 residues"),
        ("lattice", {"sequences": ["H4", {"sequence": "H4", "dim": 3}]}, "entry is repeated"),
        ("spinglass", {"gset": {"files": ["user_loss.py"]}}, "user_loss.py: line 1"),
        ("spinglass", {"convergence": {"size": 4}}, "convergence.runs is missing"),
        ("objectives", {"problems": {"a": PROBLEM | {"function": "absent:f"}}}, "cannot import"),
        ("objectives", {"problems": {"a": PROBLEM | {"bounds": [[1, 0]]}}}, "low exceeds high"),
    ],
)
def test_error_names_invalid_entry(name, changes, message):
    edit_params(**{name: changes})
    with pytest.raises(InputError, match=message):
        run_stage("optimizers", "run", "grde" if name == "experiments" else name)
