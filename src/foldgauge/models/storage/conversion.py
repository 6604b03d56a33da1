"""Converts fitted scikit-learn, XGBoost and Cubist estimators to plain arrays."""

import json
import re
from typing import Any

import numpy as np
from scipy.special import logit

from foldgauge.models.frozen import FrozenLogistic, FrozenNaiveBayes, FrozenNetwork, FrozenRules
from foldgauge.models.state import Stateful
from foldgauge.models.trees import LEAF, FrozenBoosting, FrozenBoostingClassifier, FrozenTree, Tree

_XGBOOST_OBJECTIVES = ("reg:squarederror", "reg:absoluteerror", "binary:logistic", "multi:softprob")


def freeze_estimator(module: str, class_name: str, fitted: Any) -> Stateful | None:
    """Return an inference-only equivalent of an estimator, or None if there is none.

    For scikit-learn, `fitted` needs only the public fitted attributes.
    """
    match module.partition(".")[0], class_name:
        case "sklearn", "LinearRegression" | "Ridge" | "Lasso" | "ElasticNet":
            return FrozenNetwork([fitted.coef_], [np.asarray(fitted.intercept_)], ["identity"])
        case "sklearn", "MLPRegressor":
            activations = [fitted.activation for _ in fitted.coefs_[1:]] + [fitted.out_activation_]
            return FrozenNetwork(fitted.coefs_, fitted.intercepts_, activations)
        case "sklearn", "LogisticRegression":
            return FrozenLogistic(fitted.classes_, fitted.coef_, fitted.intercept_)
        case "sklearn", "GaussianNB":
            return FrozenNaiveBayes(
                fitted.classes_, fitted.class_prior_, fitted.theta_, fitted.var_
            )
        case "sklearn", "DecisionTreeRegressor" if getattr(fitted, "is_categorical_", None) is None:
            tree = fitted.tree_
            children = np.column_stack([tree.children_left, tree.children_right])
            return FrozenTree(tree.feature, tree.threshold, children, tree.value[:, 0, 0])
        case "xgboost", "XGBRegressor":
            return _freeze_xgboost(fitted)
        case "xgboost", "XGBClassifier":
            boosting = _freeze_xgboost(fitted)
            return FrozenBoostingClassifier(fitted.classes_, boosting) if boosting else None
        case "cubist", "Cubist":
            return _freeze_cubist(fitted.model_, list(fitted.feature_names_in_))
    return None


def _freeze_xgboost(fitted: Any) -> FrozenBoosting | None:
    """Read XGBoost's documented JSON model."""
    learner = json.loads(fitted.get_booster().save_raw("json"))["learner"]
    booster, objective = learner["gradient_booster"], learner["objective"]["name"]
    if (
        booster["name"] != "gbtree"
        or objective not in _XGBOOST_OBJECTIVES
        or "best_iteration" in learner["attributes"]
        or not np.isnan(fitted.missing)
    ):
        return None
    trees = []
    for tree in booster["model"]["trees"]:
        left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
        is_split, value = left >= 0, np.array(tree["split_conditions"], np.float32)
        is_ordered = (left > np.arange(len(left))) & (right == left + 1)
        if any(tree["split_type"]) or not is_ordered[is_split].all():
            return None
        # XGBoost goes right at x >= threshold, and `Tree` at x > threshold.
        value[is_split] = np.nextafter(value[is_split], -np.inf)
        feature = np.where(is_split, tree["split_indices"], LEAF).astype(np.int32)
        trees.append(Tree(feature, value, left.clip(0).astype(np.uint32)))
    intercepts = np.array(json.loads(learner["learner_model_param"]["base_score"]), "f4", ndmin=1)
    if objective == "binary:logistic":
        intercepts = logit(intercepts)
    outputs = np.array(booster["model"]["tree_info"], int)
    return FrozenBoosting(trees, outputs, intercepts, fitted.n_features_in_)


def _freeze_cubist(text: str, features: list[str]) -> FrozenRules | None:
    """Read Cubist's model text, whose lines are sequences of key="value"."""
    lines = [re.findall(r'(\w+)="([^"]*)"', line) for line in text.splitlines()]
    header = dict(lines[1])
    if header["insts"] != "0":  # A composite model also predicts from the training rows.
        return None
    committee, committees, boxes, models, limits = -1, [], [], [], []
    for pairs in lines[2:]:
        match dict(pairs):
            case {"rules": _}:
                committee += 1
            case {"loval": low, "hival": high}:
                low, high = np.float32(low), np.float32(high)
                margin = np.float32(header["extrap"]) * (high - low)
                # Extrapolation does not cross zero.
                minimum, maximum = 0 if low >= 0 else -np.inf, 0 if high <= 0 else np.inf
                limits.append([max(low - margin, minimum), min(high + margin, maximum)])
                boxes.append(np.full((2, len(features)), [[-np.inf], [np.inf]], np.float32))
                committees.append(committee)
            case {"type": "2", "att": name, "cut": cut, "result": "<=" | ">" as operator}:
                boxes[-1][int(operator == "<="), features.index(name)] = float(cut)
            case {"type": _}:  # a categorical condition
                return None
            case {"coeff": _}:
                intercept, *terms = (value for _, value in pairs)
                slopes = dict(zip(terms[::2], terms[1::2], strict=True))
                models.append(
                    [*(float(slopes.get(name, 0)) for name in features), float(intercept)]
                )
    bounds = np.array([float(header["floor"]), float(header["ceiling"])])
    return FrozenRules(
        np.array(committees),
        np.array(boxes),
        np.array(models),
        np.array(limits, float),
        float(header["globalmean"]),
        bounds,
    )
