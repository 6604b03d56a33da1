"""Compares the library versions that trained a stored model with the installed ones."""

import sys
from collections.abc import Iterable, Mapping
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from pathlib import Path

from foldgauge.errors import FileFormatError

_REQUIRED_PACKAGES = ("numpy", "scipy", "sklearn")
# `packages_distributions` takes a second, which this table avoids for the default estimators.
_KNOWN_DISTRIBUTIONS = {
    "cubist": ["cubist"],
    "numpy": ["numpy"],
    "scipy": ["scipy"],
    "sklearn": ["scikit-learn"],
    "xgboost": ["xgboost-cpu", "xgboost"],
}


class UnusableModelError(FileFormatError):
    """A stored model cannot be loaded. Installing the pip `requirements` would fix that."""

    def __init__(self, path: Path, problem: str, *requirements: str) -> None:
        quoted = " ".join(f"'{requirement}'" for requirement in requirements)
        install = f"run `pip install {quoted}`, or " if requirements else ""
        super().__init__(f"{path} {problem}; {install}train it again")


def find_distributions(modules: Iterable[str]) -> dict[str, tuple[str, str]]:
    """Map each top-level package to the name and version of its installed distribution."""
    packages = {module.partition(".")[0] for module in (*modules, *_REQUIRED_PACKAGES)}
    packages -= {"foldgauge", *sys.stdlib_module_names}
    names = (
        _KNOWN_DISTRIBUTIONS if packages <= {*_KNOWN_DISTRIBUTIONS} else packages_distributions()
    )
    return {
        package: (name, installed_version)
        for package in packages
        for name in names.get(package, [])
        if (installed_version := _get_installed_version(name))
    }


def list_requirements(stored_versions: Mapping[str, str]) -> list[str]:
    """Return a pip requirement for each library whose installed version differs."""
    return [
        f"{name}=={stored_version}"
        for name, stored_version in stored_versions.items()
        if _get_installed_version(name) != stored_version
    ]


def check_xgboost_version(path: Path, stored_versions: Mapping[str, str]) -> None:
    """Reject a model from a newer XGBoost, which is misread silently: 3.0 drops the intercept."""
    for name in set(stored_versions).intersection(_KNOWN_DISTRIBUTIONS["xgboost"]):
        stored = stored_versions[name]
        distribution, installed = find_distributions(["xgboost"]).get("xgboost", (name, None))
        if installed and parse_release(installed) < parse_release(stored):
            problem = f"was trained with XGBoost {stored}, which {installed} would misread"
            raise UnusableModelError(path, problem, f"{distribution}>={stored}")


def parse_release(version_string: str) -> tuple[int, ...]:
    """Return the major and minor parts of a version."""
    return tuple(int(part) for part in version_string.split(".")[:2])


def format_load_error(error: Exception) -> str:
    """Format an exception as the `problem` of an `UnusableModelError`."""
    first_line = str(error).strip().partition("\n")[0]
    return f"can't be loaded here ({type(error).__name__}: {first_line[:200]})"


def _get_installed_version(name: str) -> str | None:
    try:
        return version(name)
    except PackageNotFoundError:
        return None
