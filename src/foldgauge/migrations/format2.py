"""Reads the scikit-learn estimators of model format 2, which are pickles or skops files.

Both are parsed as data, without importing or calling anything that they name. So they need no
trust, and do not depend on the installed scikit-learn.
"""

import io
import json
import pickle
import zipfile
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from foldgauge.models.state import Stateful
from foldgauge.models.storage.serialization import ObjectFormat


class PickleStub:
    """Records the arguments and the state with which a pickle would construct an object."""

    module: str
    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __new__(cls, *arguments: object) -> Self:
        """Keep the arguments here, since unpickling may skip `__init__`."""
        stub = super().__new__(cls)
        stub.arguments = arguments
        return stub

    def __setstate__(self, state: object) -> None:
        self.state = state

    def to_namespace(self) -> SimpleNamespace:
        """Return the attributes of a scikit-learn estimator, with its arrays and tree decoded."""
        return SimpleNamespace({name: decode_stub(value) for name, value in self.state.items()})


def _create_stub_class(module: str, name: str) -> type[PickleStub]:
    """Return a `PickleStub` subclass that stands for the class or function `module.name`."""
    return type(name, (PickleStub,), {"module": module})


class StubUnpickler(pickle.Unpickler):
    """Parses a pickle into stubs, without importing or calling anything."""

    def find_class(self, module: str, name: str) -> type[PickleStub]:
        """Return a stub in place of the named class or function."""
        return _create_stub_class(module, name)


def migrate_estimator(object_format: ObjectFormat, content: bytes) -> Stateful | None:
    """Return the plain-array equivalent of a serialised estimator, or None if there is none."""
    try:
        if object_format == "pickle":
            return freeze_stub(StubUnpickler(io.BytesIO(content)).load())
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return freeze_stub(_parse_skops_node(json.loads(archive.read("schema.json")), archive))
    except Exception:  # noqa: BLE001 - other estimators need the real classes, and raise any type
        return None


def freeze_stub(stub: object) -> Stateful | None:
    """Convert the stub of a scikit-learn estimator to plain arrays, or return None."""
    from foldgauge.models.storage.conversion import freeze_estimator  # imports Numba

    if not (isinstance(stub, PickleStub) and stub.module.startswith("sklearn.")):
        return None
    return freeze_estimator(stub.module, type(stub).__name__, stub.to_namespace())


def _parse_skops_node(node: dict[str, Any], archive: zipfile.ZipFile) -> Any:
    match node["__loader__"]:
        case "JsonNode":
            return json.loads(node["content"])
        case "NdArrayNode" if node["type"] == "numpy":
            return np.load(io.BytesIO(archive.read(node["file"])))
        case "ListNode":
            return [_parse_skops_node(item, archive) for item in node["content"]]
        case "DictNode":
            return {key: _parse_skops_node(item, archive) for key, item in node["content"].items()}
        case "ObjectNode" | "TreeNode" if "content" in node:
            stub = _create_stub_class(node["__module__"], node["__class__"])()
            stub.state = _parse_skops_node(node["content"], archive)
            return stub
    return None


def decode_stub(value: Any) -> Any:
    """Decode NumPy's and scikit-learn's pickled arrays. Other stubs become None."""
    if isinstance(value, list):
        return [decode_stub(item) for item in value]
    if not isinstance(value, PickleStub):
        return value
    match type(value).__name__, value.arguments, value.state:
        case "_frombuffer", (buffer, dtype, shape, order), _:
            return np.frombuffer(buffer, decode_stub(dtype)).reshape(shape, order=order)
        case "_reconstruct", _, (_, shape, dtype, is_fortran, bytes(buffer)):
            array = np.frombuffer(buffer, decode_stub(dtype))
            return array.reshape(shape, order="F" if is_fortran else "C")
        case "_reconstruct", _, (_, shape, _, _, list(items)):
            return np.array(items, object).reshape(shape)
        case "scalar", (dtype, buffer), _:
            return np.frombuffer(buffer, decode_stub(dtype))[0]
        case "dtype", (code, *_), (_, byte_order, _, None, *_):
            return np.dtype(byte_order + code)
        case "dtype", _, (_, _, _, names, fields, itemsize, *_):
            formats = [decode_stub(fields[name][0]) for name in names]
            offsets = [fields[name][1] for name in names]
            return np.dtype(
                {"names": names, "formats": formats, "offsets": offsets, "itemsize": itemsize}
            )
        case "Tree", _, {"nodes": nodes, "values": values}:
            nodes = decode_stub(nodes)
            return SimpleNamespace(
                feature=nodes["feature"],
                threshold=nodes["threshold"],
                children_left=nodes["left_child"],
                children_right=nodes["right_child"],
                value=decode_stub(values),
            )
    return None
