"""The public names: today's, those that release 0.1.0 documented, and their examples."""

import ast
import doctest
import inspect
import pkgutil
import re
import subprocess
import sys
from collections import Counter
from importlib import import_module
from pathlib import Path

import click
import pytest

import foldgauge
from foldgauge.cli import main
from foldgauge.models.build import build_estimator

PACKAGE = Path(foldgauge.__file__).parent
# What the manual of 0.1.0 shows. Programs rely on these, so the lists may only grow.
ESTIMATORS = [
    "DecoyClassifier",
    "DecoyRegressor",
    "models.foba.FoBaRegressor",
    "models.forest.ForestClassifier",
    "models.forest.ForestRegressor",
    "models.m5p.M5PRegressor",
    "models.pruned_tree.PrunedTreeClassifier",
    "models.svm.SupportVectorClassifier",
    "models.svm.SupportVectorRegressor",
]
IMPORTS = [
    "landscapes.budget.Budget",
    "landscapes.chain.search.fold",
    "landscapes.clusters.energy_and_gradient",
    "landscapes.clusters.lowest_cluster",
    "landscapes.clusters.relax",
    "landscapes.lattice.search.fold",
    "landscapes.spinglass.ground_state",
    "landscapes.spinglass.random_torus",
    "optimize.minimize",
    "parallel.on_cluster",
    "scoring.rank.score_files",
    "scoring.scorer.shipped_scorer",
    "structures.compare.compare",
    "structures.compare.compare_files",
    "structures.describe.describe",
    "structures.describe.describe_files",
    "structures.read.read_structure",
    "structures.sources.Limits",
    "structures.write.to_pdb",
]
SEARCH = "--method --seed --seconds --target --json"
COMMANDS = {
    "cluster": f"{SEARCH} --potential --steps -o --output",
    "compare": "--dask -o --output",
    "describe": "--native --natives --dask -o --output",
    "fold": f"{SEARCH} --encoding --population --generations --weight --native --plot -o --output",
    "init": "--mirror",
    "lattice": f"{SEARCH} --dim --alphabet --steps -o --picture",
    "predict": "--model --study -o --output",
    "score": "--consensus --annotate --scorer --dask -o --output",
    "serve": "--port --study",
    "spinglass": f"{SEARCH} --size --instance --save-instance --steps",
    "ui": "--port --study --no-browser",
}
WITH_EXAMPLES = sorted(
    ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for file in PACKAGE.rglob("*.py")
    if b">>> " in file.read_bytes()
)


def import_public_name(name):
    """As `from foldgauge.MODULE import NAME` gives it."""
    module, _, attribute = f"foldgauge.{name}".rpartition(".")
    return getattr(import_module(module), attribute)


def test_package_lists_public_names_without_heavy_imports():
    script = (
        "import sys, foldgauge; from foldgauge.cli import main; print(*dir(foldgauge));"
        "main(['--help'], standalone_mode=False); print(*sys.modules)"
    )
    lines = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert {name for name in lines[0].split() if not name.startswith("__")} == {
        *("score", "compare", "describe", "trim", "read_structure", "minimize", "predict"),
        *("export", "DecoyClassifier", "DecoyRegressor", "InputError"),
    }
    assert not {"numpy", "pydantic", "gemmi", "Bio", "biotite"} & set(lines[-1].split())


def test_type_checking_imports_match_public_names():
    tree = ast.parse((PACKAGE / "__init__.py").read_bytes())
    declared = {
        node.names[0].asname: node.module
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and node.module.startswith("foldgauge.")
    }
    assert sorted(declared) == foldgauge.__all__
    for name, module in declared.items():
        assert getattr(foldgauge, name) is getattr(import_module(module), name)
    assert (PACKAGE / "py.typed").exists()
    # Importing a submodule would replace the function that has its name.
    assert not {module.name for module in pkgutil.iter_modules([str(PACKAGE)])} & set(declared)


@pytest.mark.parametrize("name", IMPORTS)
def test_documented_import_exists(name):
    assert callable(import_public_name(name))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_documented_estimator_can_be_named_in_params(name):
    assert isinstance(build_estimator(f"foldgauge.{name}", {}, 0), import_public_name(name))


@pytest.mark.parametrize("name", COMMANDS)
def test_documented_command_keeps_options(name):
    command = main.get_command(click.Context(main), name)
    assert set(COMMANDS[name].split()) <= {
        flag for parameter in command.params for flag in parameter.opts
    }


@pytest.mark.parametrize("name", sorted({*foldgauge.__all__, *ESTIMATORS, *IMPORTS}))
def test_public_docstring_has_parameters_and_example(name):
    item = import_public_name(name)
    explanation, example, _ = (item.__doc__ or "").partition(">>> ")
    parameters = [] if name == "InputError" else inspect.signature(item).parameters
    assert [
        parameter for parameter in parameters if not re.search(rf"\b{parameter}\b", explanation)
    ] == []
    assert example


def test_class_names_are_unique():
    counts = Counter(
        node.name
        for file in PACKAGE.rglob("*.py")
        for node in ast.parse(file.read_bytes()).body
        if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in counts.items() if count > 1] == []


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_doctests_pass(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    failed, attempted = doctest.testmod(import_module(module), optionflags=flags)
    assert attempted
    assert not failed
