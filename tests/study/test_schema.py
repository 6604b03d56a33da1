"""The schema that `prepare` resolves, on tables that are unlike CASP's."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML
from sklearn import datasets

from foldgauge.errors import InputError, LimitExceededError
from foldgauge.study.layout import Study
from foldgauge.study.schema import infer_lower_is_better
from foldgauge.study.stages import download, prepare
from foldgauge.tables.dataset import Dataset, Split
from foldgauge.tables.split import split_folds, split_rows
from foldgauge.tables.target import resolve_numeric_target

ROWS = 400
REGRESSORS = {"regression": {"linear": {"estimator": "sklearn.linear_model.Ridge"}}}
CLASSIFIERS = {"classification": {"bayes": {"estimator": "sklearn.naive_bayes.GaussianNB"}}}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def table(rng):
    return pd.DataFrame(rng.uniform(1, 9, (ROWS, 4)).round(3), columns=list("abcy"))


@pytest.fixture
def run_prepare(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def prepare_table(table, data=(), **sections):
        table.to_csv("table.csv", index=False)
        data = {"source": "table.csv", "target": "y", **dict(data)}
        params = {"data": data, "models": REGRESSORS | CLASSIFIERS} | sections
        YAML(typ="safe").dump(params, Path("params.yaml"))
        download.main()
        prepare.main()
        study = Study()
        return study.schema, Dataset.load(study.dataset), Split.load(study.get_split_path())

    return prepare_table


@pytest.mark.parametrize(
    ("name", "sample", "expected"),
    [
        ("y", lambda rng: rng.random(ROWS) < 0.06, "nominal"),
        ("y", lambda rng: rng.integers(1, 8, ROWS), "nominal"),
        ("y", lambda rng: rng.choice(3, ROWS, p=[0.85, 0.1, 0.05]), "nominal"),
        ("y", lambda rng: rng.permutation(26 * 15) % 26, "nominal"),
        ("y", lambda rng: rng.choice(5, ROWS, p=[0.6, 0.2, 0.1, 0.06, 0.04]), "nominal"),
        ("Cover_Type", lambda rng: rng.poisson(2, ROWS), "nominal"),
        ("visits", lambda rng: rng.poisson(2, ROWS), "ordinal"),
        ("rating", lambda rng: rng.integers(1, 6, ROWS), "ordinal"),
        ("y", lambda rng: rng.integers(18, 80, ROWS), "continuous"),
        ("y", lambda rng: rng.integers(1, 10, ROWS) / 2, "continuous"),
    ],
)
def test_resolve_numeric_target_infers_type(rng, name, sample, expected):
    assert resolve_numeric_target(name, sample(rng).astype(float)).type == expected


def test_prepare_stores_logs_and_stratifies_binary_target(run_prepare, table, caplog):
    caplog.set_level(logging.INFO, "foldgauge")
    schema, dataset, split = run_prepare(table.assign(y=1 * (np.arange(ROWS) % 20 == 0)))
    assert (schema.tasks, schema.positive_class) == (("classification",), "1")
    assert "Target: y, nominal (2 values); the positive class is 1" in caplog.text
    assert "Skipped, because y is nominal: regression.linear" in caplog.text
    assert [dataset.y[rows].sum() for rows in (split.fitting, split.validation, split.test)] == [
        12,
        2,
        6,
    ]
    assert {dataset.y[fold.test].sum() for fold in split_folds(dataset, "grouped", 1, 5)} == {4}


def test_split_rows_stratifies_whole_groups(run_prepare, table):
    patients = np.arange(ROWS) // 4
    _, dataset, _ = run_prepare(table.assign(patient=patients, y=1 * (patients % 10 == 0)))
    for seed in range(5):
        split = split_rows(dataset, "grouped", seed)
        assert dataset.y[split.test].sum() == 12
        assert not set(patients[split.test]) & set(patients[split.training])


def test_prepare_applies_declared_target_type(run_prepare, table, rng):
    table["y"] = rng.integers(1, 8, ROWS)
    assert run_prepare(table)[0].classes == list("1234567")
    assert run_prepare(table, models=REGRESSORS)[0].target_type == "ordinal"
    schema, dataset, _ = run_prepare(table, {"target_type": "continuous"})
    assert (schema.target_type, dataset.y.tolist()) == ("continuous", table["y"].tolist())
    with pytest.raises(InputError, match="target_type is ordinal, but y holds text"):
        run_prepare(table.assign(y=rng.choice(["low", "high"], ROWS)), {"target_type": "ordinal"})


@pytest.mark.parametrize("scale", [0.1, 40, 100_000])
def test_prepare_excludes_classification_without_useful_unit_classes(run_prepare, table, scale):
    table["y"] *= scale
    assert run_prepare(table)[0].tasks == ("regression",)
    assert [row.name for row in Study().list_rows()] == ["regression.linear"]
    with pytest.raises(InputError, match=r"models\.regression is empty.* of width 1"):
        run_prepare(table, models=CLASSIFIERS)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["RMSD", "lddt_error", "lDDTError", "GDT loss", "1 - TMscore", "delta_dockq"], True),
        (["lddt", "pLDDT", "GDT_TS", "TM-score", "iptm", "DockQ"], False),
    ],
)
def test_infer_lower_is_better_recognises_errors_of_similarities(names, expected):
    assert {infer_lower_is_better(name) for name in names} == {expected}


def test_prepare_applies_declared_direction(run_prepare, table):
    assert not run_prepare(table, evaluation={"better": "higher"})[0].lower_is_better


def test_prepare_keeps_equal_rows_with_different_ids_or_few_values(run_prepare, rng):
    orders = pd.DataFrame(rng.choice(list("abc"), (ROWS, 5)), columns=list("pqrsy"))
    with_ids = orders.assign(order_id=range(ROWS))
    for table, setting, expected in [
        (with_ids, True, ROWS),
        (orders, "auto", ROWS),
        (orders, True, len(orders.drop_duplicates())),
    ]:
        split = run_prepare(table, {"drop_duplicates": setting})[2]
        assert len(split.training) + len(split.test) == expected


def test_prepare_drops_copied_rows_or_keeps_them_on_one_side(run_prepare, table):
    doubled = pd.concat([table, table])
    assert len(run_prepare(doubled)[1].list_used_rows()) == ROWS
    split = run_prepare(doubled, {"drop_duplicates": False})[2]
    assert len(split.training) + len(split.test) == 2 * ROWS
    assert not set(split.test % ROWS) & set(split.training % ROWS)


@pytest.mark.parametrize(
    "formula", ["a + b", "a - b + 3", "(a + b) / 2", "1.2 * a + 4 * b", "a * b", "100 * a / b**2"]
)
def test_prepare_rejects_target_that_is_formula_of_features(run_prepare, table, formula):
    table["y"] = table.eval(formula).round(2)
    table.loc[:2, "y"] += 5
    table.loc[10:30, "a"] = np.nan
    table["other_sum"] = table["c"] + table["c"].to_numpy()[::-1]
    with pytest.raises(InputError, match=r"y is a .* of a, b, which would leak"):
        run_prepare(table)
    assert run_prepare(table, {"features": ["a", "b"]})[1].features == ["a", "b"]


def test_prepare_accepts_noisy_sum_of_features(run_prepare, table, rng):
    table["y"] = table["a"] + table["b"] + rng.normal(0, 0.05, ROWS)
    assert run_prepare(table.assign(c=table["c"].round()))[1].features == list("abc")


@pytest.mark.parametrize("pattern", ["{} kg", "${}", "{}%", "({})"])
def test_prepare_rejects_numbers_with_units_but_accepts_few_as_categories(
    run_prepare, table, pattern
):
    with pytest.raises(InputError, match=r"row 2, column a: .* is not a number"):
        run_prepare(table.assign(a=table["a"].map(pattern.format)))
    assert "a" in run_prepare(table.assign(a=table["a"].round().map(pattern.format)))[1].categories


def test_prepare_merges_unicode_spellings_of_category(run_prepare, table, rng):
    cities = rng.choice(["São Paulo", "Sa\u0303o\u00a0paulo", "Lyon"], ROWS)
    dataset = run_prepare(table.assign(city=cities))[1]
    assert dataset.X[:, -1].tolist() == (cities != "Lyon").tolist()


@pytest.mark.parametrize(
    "generate",
    [
        lambda: datasets.make_regression(200, 12, random_state=0),
        lambda: datasets.make_blobs(200, 9, centers=[[0] * 9, [20] * 9], random_state=0),
        lambda: datasets.make_multilabel_classification(200, 10, n_classes=1, random_state=0),
    ],
)
def test_prepare_accepts_easy_table_with_casp_like_names(run_prepare, generate):
    X, y = generate()
    _, dataset, _ = run_prepare(pd.DataFrame(X).add_prefix("f").assign(y=y))
    assert dataset.X.shape == X.shape
    assert len(set(dataset.groups)) == len(X)


@pytest.mark.parametrize(
    ("name", "pattern", "expected"),
    [
        ("protein", "kinase {}", "group"),
        ("PDB ID", "x{}", "group"),
        ("patient_id", "{}", "group"),
        ("system", "T09{:02}", "group"),
        ("protein", "{}", "numeric"),
        ("city", "city {}", "categorical"),
        ("day", "20{:02}-01-01", "unused"),
        ("day", "31.01.20{:02}", "unused"),
    ],
)
def test_prepare_assigns_role_to_repeated_labels(run_prepare, table, rng, name, pattern, expected):
    table[name] = [pattern.format(number) for number in rng.integers(80, size=ROWS)]
    schema, dataset, split = run_prepare(table)
    assert schema.roles[name] == expected
    assert (name in dataset.features) == (expected in ("numeric", "categorical"))
    shared = set(table[name][split.test]) & set(table[name][split.training])
    assert bool(shared) == (expected != "group")
    assert run_prepare(table, {"group": False})[0].group is None


def test_prepare_excludes_protein_column_within_declared_group(run_prepare, table):
    numbers = pd.Series(np.arange(ROWS) % 40)
    table = table.assign(protein=numbers.map("x{}".format), site=numbers % 10)
    assert run_prepare(table, {"group": "site"})[1].features == list("abc")


def test_clusters_split_keeps_each_group_on_one_side(run_prepare, table):
    sites = np.arange(ROWS) % 40
    split = run_prepare(
        table.assign(site=sites), {"group": "site"}, split={"protocol": "clusters"}
    )[2]
    assert (
        sum(len(set(sites[rows])) for rows in (split.fitting, split.validation, split.test)) == 40
    )


def test_prepare_rejects_too_many_columns_before_parsing(run_prepare):
    with pytest.raises(LimitExceededError, match="has 1,201 columns, over the limit of 1,100"):
        run_prepare(pd.DataFrame(np.zeros((2, 1200), int)).add_prefix("x").assign(y=1))


def test_study_derives_schema_if_none_is_stored(run_prepare, table, rng):
    stored = run_prepare(table.assign(y=rng.choice(["a", "b", "c"], ROWS)))[0]
    Study().schema_file.unlink()
    assert (Study().schema.classes, Study().get_tasks()) == (stored.classes, stored.tasks)
