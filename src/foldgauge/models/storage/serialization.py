"""Serialises a model to JSON and compressed members of a zip archive, and back.

Our classes are stored as the values of their explicit keys, which are plain arrays and numbers.
An XGBoost or Cubist model that `conversion` does not support keeps its library's model format.
Any other object is pickled, or stored with skops in a portable file if skops supports it.
"""

import io
import pickle
import pkgutil
import zipfile
from collections.abc import Buffer, Callable
from types import FunctionType
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from foldgauge.errors import InputError, LimitExceededError, UntrustedModelError
from foldgauge.models.storage import skops_io

# Files contain these keys and no module path, so a class can be moved or renamed.
STORED_CLASSES = {
    key: f"foldgauge.models.{path}"
    for key, path in {
        "ApplicabilityDomain": "domain:ApplicabilityDomain",
        "DecoyClassifier": "neighbors.estimators:DecoyClassifier",
        "DecoyRegressor": "neighbors.estimators:DecoyRegressor",
        "Embedding": "neighbors.embedding:Embedding",
        "Encoding": "preprocessing:FeatureEncoder",
        "FoBaRegressor": "foba:FoBaRegressor",
        "ForestClassifier": "forest:ForestClassifier",
        "ForestRegressor": "forest:ForestRegressor",
        "FrozenBoosting": "trees:FrozenBoosting",
        "FrozenBoostingClassifier": "trees:FrozenBoostingClassifier",
        "FrozenLogistic": "frozen:FrozenLogistic",
        "FrozenNaiveBayes": "frozen:FrozenNaiveBayes",
        "FrozenNetwork": "frozen:FrozenNetwork",
        "FrozenRules": "frozen:FrozenRules",
        "FrozenTree": "trees:FrozenTree",
        "M5PRegressor": "m5p:M5PRegressor",
        "Predictor": "neighbors.predictor:Predictor",
        "PrunedTreeClassifier": "pruned_tree:PrunedTreeClassifier",
        "Reference": "neighbors.context:Reference",
        "Scaling": "preprocessing:Scaling",
        "SupportVectorClassifier": "svm:SupportVectorClassifier",
        "SupportVectorRegressor": "svm:SupportVectorRegressor",
        "TrainedModel": "trained:TrainedModel",
        "Tree": "trees:Tree",
    }.items()
}
_CLASS_KEYS = {path: key for key, path in STORED_CLASSES.items()}
# A named tuple's stored keys, in the order of its fields. Other classes declare `state_keys`.
_TUPLE_KEYS = {"Scaling": ("center", "factor"), "Tree": ("feature", "number", "left")}

_MAX_UNTRUSTED_BYTES = 8 * 10**9  # decompressed; a forest of 500,000 rows takes 1.3 GB
_XGBOOST_CLASSES = ("XGBClassifier", "XGBRegressor", "XGBRFClassifier", "XGBRFRegressor")
# The attributes that Cubist predicts from. The others are summaries, as pandas frames.
_CUBIST_STATE = (
    *("model_", "_names_string", "_data_string"),
    *("feature_names_in_", "n_features_in_", "is_sample_weighted_"),
)

type Json = bool | int | float | str | list[Json] | dict[str, Json] | None
type ObjectFormat = Literal["pickle", "skops"]


class ModelWriter:
    """Writes to `archive`, and collects in `modules` the non-foldgauge modules that it needs."""

    def __init__(self, archive: zipfile.ZipFile, portable: bool = False) -> None:
        self._archive, self._portable = archive, portable
        self.modules: set[str] = set()

    def write_member(self, name: str, content: bytes) -> None:
        """Write a member without a timestamp, so that equal models give equal files."""
        self._archive.writestr(zipfile.ZipInfo(name), content)

    def encode(self, value: Any) -> Json:
        """Encode `value` as itself, a list, or a mapping whose only key is a type tag."""
        cls = type(value)
        if value is None or cls in (bool, int, float, str):
            return value
        if cls is list:
            return [self.encode(item) for item in value]
        if cls is tuple:
            return {"tuple": self.encode(list(value))}
        if cls is dict and all(type(key) is str for key in value):
            return {"mapping": {key: self.encode(item) for key, item in value.items()}}
        if cls is bytes:
            return {"bytes": self._write_compressed("bin", value)}
        if (cls is np.ndarray or isinstance(value, np.generic)) and not value.dtype.hasobject:
            np.save(buffer := io.BytesIO(), value)
            return {"array": self._write_compressed("npy", buffer.getbuffer())}
        if class_key := _CLASS_KEYS.get(f"{cls.__module__}:{cls.__name__}"):
            return {"object": [class_key, self.encode(_get_state(class_key, value))]}
        return self._encode_external(value)

    def _encode_external(self, value: Any) -> Json:
        module, name = type(value).__module__, type(value).__name__
        self.modules.add(module)
        if module == "xgboost.sklearn" and name in _XGBOOST_CLASSES:
            booster = self._write_compressed("ubj", value.get_booster().save_raw("ubj"))
            return {"xgboost": [name, self.encode(value.get_params()), booster]}
        if (module, name) == ("cubist.cubist", "Cubist"):
            state = {key: getattr(value, key) for key in _CUBIST_STATE}
            return {"cubist": self.encode(value.get_params() | state)}
        try:
            _ModuleRecordingPickler(buffer := io.BytesIO(), self.modules).dump(value)
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(
                f"{name} can't be stored ({error}); define its functions and classes at the top "
                "level of a module"
            ) from None
        if self._portable and (content := skops_io.dump_estimator(value)):
            return {"skops": self._write_compressed("skops", content)}
        return {"pickle": self._write_compressed("pkl", buffer.getbuffer())}

    def _write_compressed(self, suffix: str, content: Buffer) -> Json:
        name = f"{len(self._archive.filelist)}.{suffix}.zst"
        self.write_member(name, pa.compress(content, "zstd", asbytes=True))
        return [name, memoryview(content).nbytes]


class _ModuleRecordingPickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, modules: set[str]) -> None:
        super().__init__(file, protocol=5)
        self._modules = modules

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, type | FunctionType):
            self._modules.add(value.__module__)
        return NotImplemented


class ModelUnpickler(pickle.Unpickler):
    """Resolves our stored classes by key, whichever module defined them at the time."""

    def find_class(self, module: str, name: str) -> Any:
        """Return the object that a pickle refers to."""
        if module.startswith("foldgauge.models.") and name in STORED_CLASSES:
            return pkgutil.resolve_name(STORED_CLASSES[name])
        return super().find_class(module, name)


class ModelReader:
    """Reads what a `ModelWriter` wrote. Without `trust`, it executes no stored code.

    `migrate` may convert a pickle or skops member of an earlier format; None means that it did not.
    """

    def __init__(
        self,
        archive: zipfile.ZipFile,
        trust: bool,
        migrate: Callable[[ObjectFormat, bytes], object] | None = None,
    ) -> None:
        self._archive, self._trust, self._migrate = archive, trust, migrate
        self._byte_count = 0

    def decode(self, value: Any) -> Any:
        """Invert `ModelWriter.encode`."""
        match value:
            case list():
                return [self.decode(item) for item in value]
            case {"tuple": items}:
                return tuple(self.decode(items))
            case {"mapping": items}:
                return {key: self.decode(item) for key, item in items.items()}
            case {"bytes": member}:
                return self._read_compressed(*member)
            case {"array": member}:
                array = np.load(io.BytesIO(self._read_compressed(*member)))
                return array if array.ndim else array[()]
            case {"object": [class_key, state]}:
                instance = _restore_object(class_key, self.decode(state))
                if not self._trust and hasattr(instance, "validate_state"):
                    instance.validate_state()
                return instance
            case {"cubist": state}:
                estimator = pkgutil.resolve_name("cubist:Cubist")()  # defaults for new parameters
                vars(estimator).update(self.decode(state))
                return estimator
            case {"xgboost": [name, params, booster]} if name in _XGBOOST_CLASSES:
                estimator = pkgutil.resolve_name(f"xgboost:{name}")(**self.decode(params))
                estimator.load_model(bytearray(self._read_compressed(*booster)))
                return estimator
            case {"skops": member}:
                return self._load_external("skops", self._read_compressed(*member))
            case {"pickle": member}:
                return self._load_external("pickle", self._read_compressed(*member))
        return value

    def _load_external(self, object_format: ObjectFormat, content: bytes) -> object:
        if self._migrate and (estimator := self._migrate(object_format, content)):
            return estimator
        if object_format == "skops":
            return skops_io.load_estimator(content)
        if not self._trust:
            raise UntrustedModelError("the model contains a pickle")
        return ModelUnpickler(io.BytesIO(content)).load()

    def _read_compressed(self, name: str, size: int) -> bytes:
        self._byte_count += abs(size)
        if self._byte_count > _MAX_UNTRUSTED_BYTES and not self._trust:
            raise LimitExceededError(f"it decompresses to over {_MAX_UNTRUSTED_BYTES / 1e9:g} GB")
        return bytes(pa.decompress(self._archive.read(name), size, "zstd", asbytes=True))


def _get_state(class_key: str, instance: Any) -> dict[str, object]:
    if class_key in _TUPLE_KEYS:
        return dict(zip(_TUPLE_KEYS[class_key], instance, strict=True))
    attributes = vars(instance)
    return {
        key: attributes[name] for key, name in instance.state_keys.items() if name in attributes
    }


def _restore_object(class_key: str, state: dict[str, object]) -> Any:
    cls = pkgutil.resolve_name(STORED_CLASSES[class_key])
    if class_key in _TUPLE_KEYS:
        return cls(*(state[key] for key in _TUPLE_KEYS[class_key]))
    instance = cls.__new__(cls)
    instance.__setstate__({key: state[key] for key in cls.state_keys if key in state})
    return instance
