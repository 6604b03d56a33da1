"""Reads model format 1: a Zstandard-compressed pickle of the whole model, without a manifest."""

import io
import pickle
import pkgutil
import re
import warnings
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pyarrow as pa

from foldgauge.errors import UntrustedModelError
from foldgauge.migrations.format2 import PickleStub, StubUnpickler, decode_stub, freeze_stub
from foldgauge.models.domain import MARGIN
from foldgauge.models.storage import versions
from foldgauge.models.storage.serialization import STORED_CLASSES, ModelUnpickler
from foldgauge.models.storage.versions import UnusableModelError
from foldgauge.models.trained import TrainedModel

# Both libraries record their version in a pickle: XGBoost in UBJSON, scikit-learn as an attribute.
_XGBOOST_VERSION = re.compile(rb"version\[#L\0{7}\x03i(.)i(.)i(.)", re.DOTALL)
_SCIKIT_LEARN_VERSION = re.compile(rb"_sklearn_version\x94\x8c.([\w.]+)", re.DOTALL)
_LIBRARY_CLASSES = {
    "cubist.cubist:Cubist",
    "xgboost.core:Booster",
    "xgboost.sklearn:XGBClassifier",
    "xgboost.sklearn:XGBRegressor",
}
# Prediction needs neither Cubist's summary tables nor the neighbours' stored k-d tree.
_UNUSED_PACKAGES = ("pandas", "pyarrow", "scipy")


def load_pickled_model(path: Path, trust: bool) -> TrainedModel:
    """Load a model of format 1. A default estimator is parsed as data; any other needs `trust`."""
    try:
        with pa.input_stream(path, compression="zstd") as file:
            content = file.read()
        stub = StubUnpickler(io.BytesIO(content)).load()
    except OSError, EOFError, pickle.UnpicklingError:
        raise UnusableModelError(path, "is damaged") from None
    except Exception:  # noqa: BLE001 - other estimators need the real classes, and raise any type
        stub = None
    if match := _XGBOOST_VERSION.search(content):
        stored_version = ".".join(str(ord(part)) for part in match.groups())
        versions.check_xgboost_version(path, {"xgboost": stored_version})
    with suppress(Exception):  # as above
        return _create_model(vars(_restore_stub(stub)))
    if not trust:
        raise UntrustedModelError("the model contains a pickle")
    if match := _SCIKIT_LEARN_VERSION.search(content):
        stored_version, installed_version = match[1].decode(), version("scikit-learn")
        if versions.parse_release(stored_version) != versions.parse_release(installed_version):
            problem = f"needs scikit-learn {stored_version}; {installed_version} may misread it"
            raise UnusableModelError(path, problem, f"scikit-learn=={stored_version}")
    try:
        return _create_model(vars(_Format1Unpickler(io.BytesIO(content)).load()))
    except Exception as error:  # noqa: BLE001 - a pickle from other versions can raise anything
        raise UnusableModelError(path, versions.format_load_error(error)) from None


def _restore_stub(value: Any, key: str = "") -> Any:
    """Build the default estimators' objects from stubs, and raise TypeError for any other class."""
    if isinstance(value, dict):
        return {name: _restore_stub(item, name) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_restore_stub, value))
    if not isinstance(value, PickleStub) or key == "grown_":  # see `_migrate_attributes`
        return value
    package, name = value.module.partition(".")[0], _get_class_key(type(value).__name__)
    if package in _UNUSED_PACKAGES and key != "estimator":
        return None
    if package == "numpy":
        return decode_stub(value)
    if package == "sklearn" and (estimator := freeze_stub(value)):
        return estimator
    if package == "foldgauge" and name in STORED_CLASSES:
        cls = pkgutil.resolve_name(STORED_CLASSES[name])
    elif (import_path := f"{value.module}:{name}") in _LIBRARY_CLASSES:
        cls = pkgutil.resolve_name(import_path)
    else:
        raise TypeError(f"{value.module}.{name} has no plain-array equivalent")
    if issubclass(cls, tuple):
        instance = cls(*_restore_stub(value.arguments))
    else:
        instance = cls.__new__(cls)
        with warnings.catch_warnings(action="ignore"):  # about library versions
            instance.__setstate__(_restore_stub(value.state))
    if hasattr(instance, "validate_state"):
        instance.validate_state()
    return instance


def _get_class_key(name: str) -> str:
    return "ApplicabilityDomain" if name == "Familiarity" else name


def _create_model(state: dict[str, Any]) -> TrainedModel:
    _migrate_attributes(state["estimator"], set())
    domain = state.pop("familiarity")
    margin = MARGIN / (1 + 2 * MARGIN) * (domain.high - domain.low)
    bounds = np.array([domain.low + margin, domain.high - margin])
    domain.inlier_range = np.where(np.abs(bounds) < 1e-9 * margin, 0, bounds)  # not 1e-17 for 0
    state["domain"] = domain
    return TrainedModel(**state)


def _migrate_attributes(value: Any, visited: set[int]) -> None:
    """Update our estimators in place, at any depth inside another estimator."""
    if id(value) in visited or isinstance(value, type | ModuleType):
        return
    visited.add(id(value))
    state = getattr(value, "__dict__", {})
    if "grown_" in state and hasattr(value, "keep_splits"):  # PrunedTreeClassifier
        tree = state.pop("grown_")
        value.keep_splits((tree.to_namespace() if isinstance(tree, PickleStub) else tree).tree_)
    if type(value).__name__ == "Predictor" and "networks" in state:
        value.networks = [
            {name.replace("_bias", ".bias"): array for name, array in network.items()}
            for network in value.networks
        ]
    items = value.values() if isinstance(value, dict) else value
    for item in items if isinstance(value, dict | list | tuple) else state.values():
        _migrate_attributes(item, visited)


class _Format1Unpickler(ModelUnpickler):
    def find_class(self, module: str, name: str) -> Any:
        is_ours = module.startswith("foldgauge.models.")
        return super().find_class(module, _get_class_key(name) if is_ours else name)
