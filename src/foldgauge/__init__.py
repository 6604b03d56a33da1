"""foldgauge tells how far a predicted protein structure is from the native one.

`score` ranks models without a native, and `trim` cuts one to its trusted part. `compare` measures
models against a native, and `describe` gives their properties. `predict` applies a study's trained
model to a table, and `export` hands it over. `minimize` finds a function's lowest value.

>>> import foldgauge
>>> result = foldgauge.minimize(lambda x: (x[0] - 2) ** 2, [(0, 5)], seed=0, target=1e-9)
>>> result.x.round(3)
array([2.])
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

# Imported on first use, so that the command line and each stage load only what they need.
_PUBLIC_MODULES = {
    "DecoyClassifier": "foldgauge.models.neighbors.estimators",
    "DecoyRegressor": "foldgauge.models.neighbors.estimators",
    "InputError": "foldgauge.errors",
    "compare": "foldgauge.structures.tables",
    "describe": "foldgauge.structures.tables",
    "export": "foldgauge.study.predict",
    "minimize": "foldgauge.optimize",
    "predict": "foldgauge.study.predict",
    "read_structure": "foldgauge.structures.read",
    "score": "foldgauge.scoring.rank",
    "trim": "foldgauge.scoring.trim",
}

if TYPE_CHECKING:  # Type checkers and editors can't read `_PUBLIC_MODULES`.
    from foldgauge.errors import InputError as InputError
    from foldgauge.models.neighbors.estimators import DecoyClassifier as DecoyClassifier
    from foldgauge.models.neighbors.estimators import DecoyRegressor as DecoyRegressor
    from foldgauge.optimize import minimize as minimize
    from foldgauge.scoring.rank import score as score
    from foldgauge.scoring.trim import trim as trim
    from foldgauge.structures.read import read_structure as read_structure
    from foldgauge.structures.tables import compare as compare
    from foldgauge.structures.tables import describe as describe
    from foldgauge.study.predict import export as export
    from foldgauge.study.predict import predict as predict
else:
    __all__ = sorted(_PUBLIC_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _PUBLIC_MODULES:
            raise AttributeError(f"module 'foldgauge' has no attribute {name!r}")
        return getattr(import_module(_PUBLIC_MODULES[name]), name)

    def __dir__() -> list[str]:
        return [*__all__, *(name for name in globals() if name.startswith("__"))]


# A study of format 1 starts its stages as `python -m MODULE`, and no other code of ours runs then.
if sys.orig_argv[1:2] == ["-m"] and sys.orig_argv[2].startswith(
    ("foldgauge.stages.", "foldgauge.workspace.")
):
    sys.exit("Error: An earlier foldgauge wrote this study; run `foldgauge upgrade` in it")
