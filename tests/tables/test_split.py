import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldgauge.errors import InputError
from foldgauge.study.feature_selection.weighting import optimize_weights
from foldgauge.tables.clean import CleaningOptions, clean_table, count_suspect_rows
from foldgauge.tables.dataset import Dataset
from foldgauge.tables.read import read_file, read_table
from foldgauge.tables.split import assign_tabarena_folds, check_split_sizes, split_folds, split_rows
from foldgauge.tables.synthetic import generate_synthetic_table


def create_dataset(frame, group=None, features=None):
    table = read_table(frame.to_csv(index=False).encode(), ["RMSD"], "t")
    return clean_table(table, CleaningOptions("RMSD", features, group)).dataset


@pytest.fixture(scope="module")
def frame():
    frame = generate_synthetic_table(900, seed=0)
    frame["F7"] = frame["F7"].round(-1)
    return pd.concat([frame, frame[:100]])


@pytest.fixture(scope="module")
def casp(shared_directory):
    table = read_file(shared_directory / "data/CASP.csv", ["RMSD"])
    return clean_table(table, CleaningOptions("RMSD")).dataset


@pytest.mark.parametrize("protocol", ["grouped", "random", "clusters", "tabarena"])
def test_split_rows_is_disjoint_complete_and_seeded(frame, protocol):
    dataset = create_dataset(frame)
    split = split_rows(dataset, protocol, seed=1)
    rows = np.concatenate([split.fitting, split.validation, split.test])
    assert sorted(rows) == list(range(1000 if protocol == "tabarena" else 900))
    tolerance = 0.08 if protocol == "clusters" else 0.04
    assert len(split.test) / len(rows) == pytest.approx(0.3, abs=tolerance)
    assert len(split.validation) / len(split.training) == pytest.approx(0.15, abs=tolerance)
    assert split_rows(dataset, protocol, seed=1).fitting.tolist() == split.fitting.tolist()
    assert split_rows(dataset, protocol, seed=2).fitting.tolist() != split.fitting.tolist()


@settings(max_examples=40)
@given(st.lists(st.integers(3, 30), min_size=8, max_size=30), st.integers(0, 2**32 - 1))
def test_grouped_splits_partition_rows_and_groups_for_any_group_sizes(group_sizes, seed):
    groups = np.repeat(np.arange(len(group_sizes)), group_sizes)
    y = np.arange(len(groups), dtype=float)
    dataset = Dataset(np.array(["x"]), y[:, None], y, groups)
    folds = split_folds(dataset, "grouped", seed, folds=3)
    assert sorted(np.concatenate([fold.test for fold in folds])) == y.tolist()
    for split in (split_rows(dataset, "grouped", seed), *folds):
        subsets = split.fitting, split.validation, split.test
        assert all(map(len, subsets))
        assert sorted(np.concatenate(subsets)) == y.tolist()
        assert sum(len(set(groups[rows])) for rows in subsets) == len(group_sizes)


@pytest.mark.parametrize("group", [None, "protein"])
def test_split_rows_keeps_each_group_in_one_subset(frame, group):
    frame = frame.assign(protein=frame["F8"].map("T{:.0f}".format))
    split = split_rows(create_dataset(frame, group or False), "grouped", seed=0)
    labels = frame[group or "F7"].to_numpy()
    subsets = [set(labels[rows]) for rows in (split.fitting, split.validation, split.test)]
    assert sum(map(len, subsets)) == len(set(labels))


def test_clean_table_rejects_target_as_feature(frame):
    with pytest.raises(InputError, match="names the target"):
        create_dataset(frame, features=["F1", "rmsd"])


INCREASING_IDS = np.cumsum(np.random.default_rng(0).integers(1, 50, 200))


@pytest.mark.parametrize(
    ("name", "values", "is_feature"),
    [
        ("decoy", INCREASING_IDS, False),
        ("decoy", INCREASING_IDS[::-1], False),
        ("decoy", np.tile(INCREASING_IDS[:100], 2), False),
        ("decoy", np.random.default_rng(0).permutation(200) + 1000, False),
        ("protein_id", np.arange(200) % 7, False),
        ("modelID", np.arange(200) % 7, False),
        ("seq_id", np.arange(200) % 7, True),
        ("lipid", np.arange(200) % 7, True),
        ("length", np.random.default_rng(0).integers(50, 900, 200), True),
    ],
)
def test_clean_table_excludes_identifiers_unless_listed(name, values, is_feature):
    frame = generate_synthetic_table(200, seed=0).sort_values("RMSD").assign(**{name: values})
    assert (name in create_dataset(frame).features) == is_feature
    assert create_dataset(frame, features=["F1", name]).features == ["F1", name]


def test_clean_table_keeps_feature_that_sorts_table():
    for name in ("F1", "F8"):
        assert (
            name in create_dataset(generate_synthetic_table(200, seed=0).sort_values(name)).features
        )


@pytest.mark.parametrize(
    "transform",
    [np.copy, np.log, np.floor, np.negative, lambda y: y.round(1), lambda y: 1 * (y < 4)],
)
def test_clean_table_rejects_monotonic_copy_of_target(transform):
    frame = generate_synthetic_table(200, seed=0)
    with pytest.raises(InputError, match="extra is a copy of RMSD"):
        create_dataset(frame.assign(extra=transform(frame["RMSD"])))


def test_clean_table_rejects_listed_linear_copy_and_keeps_noisy_estimate():
    frame = generate_synthetic_table(200, seed=0)
    noise = np.random.default_rng(0).normal(0, 0.5, 200)
    frame = frame.assign(nm=frame["RMSD"] / 10, estimate=frame["RMSD"] + noise)
    with pytest.raises(InputError, match="nm is a copy"):
        create_dataset(frame, features=["F1", "nm"])
    assert "estimate" in create_dataset(frame.drop(columns="nm")).features


def test_clean_table_reports_all_missing_columns(frame):
    with pytest.raises(InputError, match="no columns protein, X, Y;"):
        create_dataset(frame, "protein", ["F1", "X", "Y"])


@pytest.mark.parametrize("seed", range(8))
def test_check_split_sizes_rejects_only_dominant_group(seed):
    def compute_split_sizes(group_size):
        frame = generate_synthetic_table(400, seed=0).assign(
            protein=np.arange(400).clip(group_size - 1)
        )
        dataset = create_dataset(frame, "protein")
        split = split_rows(dataset, "grouped", seed)
        check_split_sizes(split, dataset, "grouped", 0.3, 0.15)
        return len(split.validation), len(split.test)

    assert min(compute_split_sizes(150)) >= 15
    with pytest.raises(InputError, match=r"leaves only .* one group holds 380 rows"):
        compute_split_sizes(380)


def test_assign_tabarena_folds_matches_published_folds(shared_directory):
    published = pd.read_csv(shared_directory / "reference/tabarena_folds.csv")
    assert (published.to_numpy() == assign_tabarena_folds(45_730).T).all()


def test_count_suspect_rows_matches_known_casp_counts(casp):
    repeats = len(casp.y) - len(set(zip(casp.X[:, 6], casp.y, strict=True)))
    assert len(casp.y) - len(casp.list_used_rows()) == 1711
    assert list(count_suspect_rows(casp, "RMSD").values()) == [272, repeats, 1, 44, 454]


def test_sade_finds_known_optimum_on_first_tabarena_split(casp):
    rows = split_rows(casp, "tabarena", seed=0).training
    result = optimize_weights(
        casp.X[rows], casp.y[rows], objective="absolute", method="sade", seed=0
    )
    assert result.optimum == pytest.approx(7007.1876, abs=1e-4)
    assert result.value == pytest.approx(result.optimum, rel=1e-6)
    assert result.weights == pytest.approx([0, 0, 0.6665, 0, 0, 0, 0, 0, 0.0023], abs=2e-4)


@pytest.mark.parametrize("protocol", ["grouped", "random", "clusters", "tabarena"])
def test_split_folds_tests_each_row_once_per_repeat_with_whole_blocks(frame, protocol):
    dataset = create_dataset(frame)
    splits = split_folds(dataset, protocol, seed=0, folds=4, repeats=2)
    all_rows = list(range(1000 if protocol == "tabarena" else 900))
    for repeat in (splits[:4], splits[4:]):
        assert sorted(np.concatenate([split.test for split in repeat])) == all_rows
        blocks = [set(split.test_blocks) for split in repeat]
        assert sum(map(len, blocks)) == len(set().union(*blocks))
    assert all(sorted([*split.training, *split.test]) == all_rows for split in splits)
    assert splits[0].test.tolist() != splits[4].test.tolist()


def test_split_folds_matches_nine_tabarena_splits(frame):
    dataset = create_dataset(frame)
    for number, split in enumerate(split_folds(dataset, "tabarena", 0, folds=3, repeats=3)):
        assert split.test.tolist() == split_rows(dataset, "tabarena", 0, fold=number).test.tolist()


def test_split_folds_rejects_more_folds_than_groups(frame):
    with pytest.raises(InputError, match="folds is 5, and the grouped split has only 4 groups"):
        split_folds(
            create_dataset(frame.assign(protein=frame.index % 4), "protein"), "grouped", 0, 5
        )
