import shutil
from typing import get_args

import pytest

from foldgauge.errors import InputError
from foldgauge.optimize import METHODS
from foldgauge.study.feature_selection.objectives import OBJECTIVES
from foldgauge.study.layout import Study
from foldgauge.study.params import WeightingMethod, WeightingObjective


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("sead", 1, "unknown key sead; choose from name, seed, dask, data,"),
        ("split.protcol", "random", "unknown key split.protcol; choose from protocol,"),
        ("split.protocol", "groups", "split.protocol is 'groups': should be 'grouped', 'random'"),
        ("split.compare", ["x"], "split.compare.0 is 'x'"),
        ("data.target_type", "binary", "should be 'auto', 'continuous', 'ordinal' or 'nominal'"),
        ("split.fold", 9, "split.fold is 9: should be less than or equal to 8"),
        ("weighting.keep", "all", "keep is 'all': should be 'auto' or 'nonzero', or should be a"),
        ("weighting.keep", True, "weighting.keep is True"),
        ("evaluation.tolerance", float("nan"), "evaluation.tolerance is nan"),
        (
            "models.regression.svm.C",
            2,
            "unknown key models.regression.svm.C; choose from estimator",
        ),
        ("models.regression.svm.estimator", ..., "models.regression.svm.estimator is missing"),
        ("models.regression.a b", {"estimator": "x"}, "models.regression.a b"),
        (
            "models.regression.neighbors",
            {"estimator": "x"},
            "two entries are named regression.neigh",
        ),
    ],
)
def test_params_reports_invalid_value_in_one_line(root, tmp_path, edit_params, key, value, message):
    shutil.copy(root / "params.yaml", tmp_path)
    edit_params(tmp_path, {key: value})
    with pytest.raises(InputError) as error:
        _ = Study(tmp_path).params
    assert message in str(error.value)
    assert "\n" not in str(error.value)


def test_params_parses_exponent_without_decimal_point(root):
    assert Study(root).params.models.regression["foba"].params["alpha"] == 1e-10


def test_literal_choices_match_registries():
    assert set(get_args(WeightingMethod)) == set(METHODS)
    assert set(get_args(WeightingObjective)) == set(OBJECTIVES)
