"""Builds an estimator from its import path and parameters."""

import inspect
import pkgutil
import sys
from collections.abc import Collection, Mapping
from typing import Any

from foldgauge.errors import InputError

_PREDICTION_METHODS = ("predict", "predict_distribution")
_SEPARATOR = "__"  # between a component's name and its parameter, as in `set_params`


def build_estimator(
    path: str, params: Mapping[str, Any], seed: int, dropped_features: Collection[str] = ()
) -> Any:
    """Call the estimator class or factory function at `path`.

    `seed` becomes each `random_state` that is not set. In `params`, at any depth, a mapping with
    the keys `estimator` and `params` is built in the same way, and `{function: PATH}` is imported.
    A key such as `estimator__alpha` sets a component's parameter. XGBoost's constraints on
    `dropped_features` are omitted.

    Raises
    ------
    InputError
        If `path` does not give an estimator, or a key of `params` is unknown.

    Examples
    --------
    >>> steps = [["model", {"estimator": "sklearn.linear_model.Ridge"}]]
    >>> build_estimator("sklearn.pipeline.Pipeline", {"steps": steps, "model__alpha": 3}, seed=0)
    Pipeline(steps=[('model', Ridge(alpha=3, random_state=0))])
    """
    estimator = _build_object(path, params, seed)
    can_predict = any(hasattr(type(estimator), name) for name in _PREDICTION_METHODS)
    if not _is_estimator(estimator) or not can_predict:
        raise InputError(f"estimator {path} is not a scikit-learn estimator with a predict method")
    for name, value in list_seeds(estimator).items():
        if value is None:
            estimator.set_params(**{name: seed})
    for name, component in list_components(estimator).items():
        if is_xgboost(component):
            from foldgauge.models import boosting

            boosting.validate_parameters(component)
            boosting.adapt_constraints(component, dropped_features)
            if name and component.early_stopping_rounds:
                estimator.set_params(**{name: boosting.enable_nested_early_stopping(component)})
    return estimator


def list_seeds(estimator: Any) -> dict[str, Any]:
    """Return each `random_state` of the estimator and its components, by parameter name."""
    params = estimator.get_params()
    return {name: params[name] for name in params if name.endswith("random_state")}


def list_components(estimator: Any) -> dict[str, Any]:
    """Return the nested estimators by parameter name, and `estimator` itself under ''."""
    params = estimator.get_params() if hasattr(estimator, "get_params") else {}
    return {"": estimator} | {name: params[name] for name in params if _is_estimator(params[name])}


def is_xgboost(estimator: object) -> bool:
    """Return whether `estimator` is one of XGBoost's, without importing that library."""
    return isinstance(estimator, getattr(sys.modules.get("xgboost.sklearn"), "XGBModel", ()))


def _is_estimator(value: object) -> bool:
    return not isinstance(value, type) and hasattr(value, "fit") and hasattr(value, "get_params")


def _import_callable(path: str, role: str) -> Any:
    try:
        result = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{role} {path} can't be imported: {error}") from None
    if not callable(result):
        raise InputError(f"{role} {path} is not a class or a function")
    return result


def _build_object(path: str, params: Mapping[str, Any], seed: int) -> Any:
    """Pass the arguments that the callable accepts, and the others to `set_params`."""
    factory = _import_callable(path, "estimator")
    parameters = inspect.signature(factory).parameters
    names_by_kind = {parameter.kind: name for name, parameter in parameters.items()}
    var_positional = names_by_kind.get(inspect.Parameter.VAR_POSITIONAL, "")
    var_keyword = names_by_kind.get(inspect.Parameter.VAR_KEYWORD)
    constraints = getattr(factory, "_parameter_constraints", {})
    values = {
        name: _convert_value(_build_value(value, seed), constraints.get(name, ()))
        for name, value in params.items()
    }
    # A class's **kwargs would accept a misspelt name, which `_set_params` rejects.
    accepts_any = var_keyword is not None and not inspect.isclass(factory)
    arguments = {
        name: values.pop(name)
        for name in list(values)
        if name in parameters or (accepts_any and _SEPARATOR not in name)
    }
    # A splitter rejects a seed unless it shuffles.
    is_ordered_splitter = hasattr(factory, "split") and "shuffle" in parameters
    if "random_state" in parameters and (not is_ordered_splitter or arguments.get("shuffle")):
        arguments.setdefault("random_state", seed)
    positional = arguments.pop(var_positional, ())  # as for make_pipeline(*steps)
    try:
        result = factory(*positional, **arguments)
    except Exception as error:  # noqa: BLE001  # A user's factory can raise anything.
        raise InputError(f"estimator {path} raised {type(error).__name__}: {error}") from None
    for name in sorted(values):  # A component precedes its parameters.
        _set_parameter(result, name, values[name], parameters.keys() - {var_keyword})
    return result


def _set_parameter(estimator: Any, name: str, value: Any, arguments: Collection[str]) -> None:
    params = estimator.get_params() if hasattr(estimator, "get_params") else {}
    prefix, _, parameter = name.rpartition(_SEPARATOR)
    component: Any = params.get(prefix) if prefix else estimator
    if name not in params and not is_xgboost(component):  # XGBoost validates its own.
        siblings = [key for key in params if key.rpartition(_SEPARATOR)[0] == prefix]
        choices = siblings or list(params)
        choices = choices if prefix else sorted({*choices, *arguments})
        raise InputError(f"unknown key params.{name}; choose from {', '.join(choices)}")
    constraints = getattr(component, "_parameter_constraints", {}).get(parameter, ())
    if is_xgboost(component):
        component.set_params(**{parameter: value})
    else:
        estimator.set_params(**{name: _convert_value(value, constraints)})


def _build_value(value: Any, seed: int) -> Any:
    match value:
        case {"estimator": str(path)}:
            if unknown := set(map(str, value)) - {"estimator", "params"}:
                raise InputError(f"unknown key {min(unknown)} beside estimator {path}; use params")
            return _build_object(path, value.get("params") or {}, seed)
        case {"function": str(path)}:
            return _import_callable(path, "function")
        case dict():
            return {key: _build_value(item, seed) for key, item in value.items()}
        case [str(name), {"estimator": _} | "passthrough" | "drop" as step, *columns]:
            return name, _build_value(step, seed), *columns
        case list():
            return [_build_value(item, seed) for item in value]
    return value


def _convert_value(value: Any, constraints: Collection[Any]) -> Any:
    """Convert to the types that YAML lacks, if scikit-learn's `constraints` allow no other."""
    if isinstance(constraints, str):  # "no_validation"
        return value
    if isinstance(value, str) and "." in value and callable in constraints:
        return _import_callable(value, "function")
    if isinstance(value, list) and tuple in constraints and list not in constraints:
        return tuple(value)
    return value
