"""Finds the source files and libraries that a module imports, without executing it."""

import ast
import json
import re
import sysconfig
import warnings
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.util import cache_from_source, find_spec, resolve_name
from pathlib import Path

import foldgauge

_IMPORT_FUNCTIONS = {"import_module", "__import__", "resolve_name"}
_FOLDGAUGE_PATH = re.compile(r"foldgauge\.[\w.:]+")
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
_PARSER_CHECKSUM = zlib.crc32(Path(__file__).read_bytes())


@dataclass
class ImportClosure:
    """The transitive imports of some modules."""

    files: dict[str, Path] = field(default_factory=dict)
    """The source file of each of foldgauge's and the user's modules."""
    external: set[tuple[str, str]] = field(default_factory=set)
    """(importer, top-level package) of every other import. The importer of a root is ""."""


class ImportGraph:
    """Resolves imports statically. An instance reads each file at most once."""

    def __init__(self) -> None:
        self._read_imports = cache(_read_imports)
        self._find_locations = cache(_find_locations)
        self._resolve = cache(self._resolve_uncached)

    def find_closure(
        self,
        names: Iterable[str],
        arguments: Iterable[str] = (),
        *,
        parent_packages: bool = True,
        exclude: Collection[str] = (),
    ) -> ImportClosure:
        """Return the transitive imports of the import paths `names`.

        Imports inside functions, dynamic imports and foldgauge's import paths in string literals
        are included. In `import_module(f"package.{name}.run")`, `name` matches every module; in
        foldgauge's packages, only those in `arguments` if any of them exists. With
        `parent_packages`, `a.b` also imports `a`. The modules in `exclude` are not traversed.
        """
        closure, arguments = ImportClosure(), tuple(arguments)
        pending = [("", name) for name in names]
        while pending:
            importer, name = pending.pop()
            is_pattern = "*" in name
            uses_arguments = is_pattern and name.startswith("foldgauge.")
            modules = self._resolve(name, arguments if uses_arguments else ())
            if not modules and (package := re.split(r"[.:]", name)[0]) != "foldgauge":
                closure.external.add((importer, package))
            for module, file in modules if parent_packages or is_pattern else modules[-1:]:
                if module not in closure.files and module not in exclude:
                    closure.files[module] = file
                    pending += [(module, path) for path in self._read_imports(module, file)]
        return closure

    def _resolve_uncached(self, name: str, arguments: tuple[str, ...]) -> list[tuple[str, Path]]:
        """Return the module that defines `name`, preceded by its parent packages."""
        package, *parts = name.replace(":", ".").split(".")
        if package == "foldgauge" and parts and parts[0] in foldgauge._PUBLIC_MODULES:
            return self._resolve(foldgauge._PUBLIC_MODULES[parts[0]], arguments)
        return [
            (module, file)
            for location in self._find_locations(package)
            for module, file in _walk_path(package, location, parts, arguments)
            if module != "foldgauge"  # It lists the whole public API, but imports it lazily.
        ]


def find_source_files(names: Iterable[str]) -> dict[str, Path]:
    """Return the source file of each non-library module that `names` import, transitively."""
    return ImportGraph().find_closure(names).files


def _walk_path(
    module: str, location: Path, parts: list[str], arguments: Collection[str]
) -> Iterator[tuple[str, Path]]:
    for file in (location / "__init__.py", location.with_suffix(".py")):
        if file.is_file():
            yield module, file
            break
    if parts and location.is_dir():
        children, is_pattern = parts[:1], "*" in parts[0]
        if is_pattern:
            stems = {child.stem for child in location.iterdir()} - {"__init__"}
            children = sorted(stems.intersection(arguments) or stems)
        for child in filter(str.isidentifier, children):
            if len(parts) == 1 or not is_pattern or (location / child).is_dir():
                yield from _walk_path(f"{module}.{child}", location / child, parts[1:], arguments)


def _find_locations(package: str) -> list[Path]:
    """Return a top-level package's directories, or a module's path without its suffix."""
    try:
        spec = find_spec(package) if package.isidentifier() and package != "__main__" else None
    except ValueError:  # The module was created at run time, and has no __spec__.
        return []
    if spec is None or not (spec.has_location or spec.submodule_search_locations):
        return []
    paths = map(Path, spec.submodule_search_locations or [str(spec.origin).removesuffix(".py")])
    return [path for path in paths if package == "foldgauge" or not is_installed(path)]


def is_installed(path: Path) -> bool:
    """Return whether `path` belongs to the standard library or to an installed package."""
    in_site_packages = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return in_site_packages or path.is_relative_to(_STANDARD_LIBRARY)


def _read_imports(module: str, file: Path) -> list[str]:
    """Return the import paths in `file`. They are cached beside its bytecode, by content."""
    source = file.read_bytes()
    key = [module, len(source), zlib.crc32(source, _PARSER_CHECKSUM)]
    cache_file = Path(cache_from_source(file)).with_suffix(".imports")
    with suppress(OSError, ValueError):  # A missing or truncated cache file is rebuilt.
        cached_key, names = json.loads(cache_file.read_bytes())
        if cached_key == key:
            return names
    package = module if file.name == "__init__.py" else module.rpartition(".")[0]
    names = sorted(set(_parse_imports(source, module, package)))
    with suppress(OSError):  # The installation may be read-only.
        cache_file.parent.mkdir(parents=True, exist_ok=True)
        cache_file.write_text(json.dumps([key, names]))
    return names


def _parse_imports(source: bytes, module: str, package: str) -> Iterator[str]:
    """Yield absolute import paths, with `*` for a component that is computed at run time."""
    try:
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError:  # The stage that imports the file reports it.
        return
    import_functions = _IMPORT_FUNCTIONS | {
        node.asname
        for node in nodes
        if isinstance(node, ast.alias) and node.asname and node.name in _IMPORT_FUNCTIONS
    }
    variables = {"__name__": module, "__package__": package}
    for node in nodes:
        names, anchor = [], package
        match node:
            case ast.Import():
                names = [alias.name for alias in node.names]
                names += [alias.name.partition(".")[0] for alias in node.names if not alias.asname]
            case ast.ImportFrom():
                prefix = "." * node.level + (f"{node.module}." if node.module else "")
                names = [prefix + alias.name for alias in node.names]
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) if (
                name in import_functions
            ):
                keywords = {keyword.arg: keyword.value for keyword in node.keywords}
                values = dict(zip(("name", "package"), node.args, strict=False))
                if expression := keywords.get("name", values.get("name")):
                    names = [_render_pattern(expression, variables)]
                if expression := keywords.get("package", values.get("package")):
                    anchor = _render_pattern(expression, variables)
            case ast.Attribute(value=ast.Name(id="foldgauge")):
                names = [f"foldgauge.{node.attr}"]
            case ast.Constant(value=str(text)) if _FOLDGAUGE_PATH.fullmatch(text):
                names = [text]
        for name in names:
            with suppress(ImportError):  # The stage reports an invalid relative import.
                yield resolve_name(name, anchor)


def _render_pattern(node: ast.expr, variables: dict[str, str]) -> str:
    """Evaluate a string expression, with `*` for each operand that is unknown."""
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.Name():
            return variables.get(node.id, "*")
        case ast.FormattedValue():
            return _render_pattern(node.value, variables)
        case ast.JoinedStr():
            return "".join(_render_pattern(value, variables) for value in node.values)
        case ast.BinOp(op=ast.Add()):
            return _render_pattern(node.left, variables) + _render_pattern(node.right, variables)
    return "*"
