import numpy as np
import pandas as pd
import pytest

from foldgauge.models.domain import ApplicabilityDomain


def test_describe_outliers_is_unaffected_by_failed_casp_values(shared_directory):
    table = pd.read_csv(shared_directory / "data/CASP.csv").drop(columns="RMSD")
    domain = ApplicabilityDomain(table[:32_000].to_numpy())
    assert (domain.describe_outliers(table[32_000:].to_numpy(), list(table)) != "").mean() < 0.005
    for name, value in (("F7", 42_878), ("F7", -4288), ("F8", -30)):
        (reason,) = domain.describe_outliers(
            table[:1].assign(**{name: value}).to_numpy(), list(table)
        )
        assert reason.startswith(f"{name} is {value} (usually ")


@pytest.mark.parametrize("n_rows", [60, 5000])
def test_inlier_range_excludes_training_outliers(n_rows):
    X = np.random.default_rng(0).uniform(0, 10, (n_rows, 3)).round(1)
    X[0], X[1], X[2 : 2 + n_rows // 50, 0] = 0, 10, 1e6
    rows = np.array([[10.5, 5, 5], [50, 5, 5], [5, -0.1, 12]])
    assert ApplicabilityDomain(X).describe_outliers(rows, "abc").tolist() == [
        "",
        "a is 50 (usually 0 to 10)",
        "b is -0.1 (usually 0 to 10); c is 12 (usually 0 to 10)",
    ]


def test_describe_outliers_accepts_rare_flag_and_reports_changed_constant():
    X = np.column_stack([np.arange(200) < 2, np.full(200, 3)]).astype(float)
    reasons = ApplicabilityDomain(X).describe_outliers(np.array([[1.0, 3], [0, 4]]), "ab")
    assert reasons.tolist() == ["", "b is 4 (usually 3 to 3)"]


def test_describe_outliers_names_feature_with_largest_residual():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 9, (500, 1)) + rng.normal(0, 0.1, (500, 3))
    (reason,) = ApplicabilityDomain(X).describe_outliers(np.array([[2.0, 8, 2]]), "abc")
    assert reason.startswith("b is 8 (usually ")
    assert reason.endswith("at odds with the other features")
