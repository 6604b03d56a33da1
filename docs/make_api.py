"""Writes docs/api.md from the docstrings. Run it as `./run python docs/make_api.py`."""

import ast
import inspect
import re
import textwrap
from annotationlib import Format
from collections.abc import Iterator
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Any

# Import paths below `foldgauge`. A class that a function returns follows that function.
_PATHS = {
    "Scoring and trimming": """score trim scoring.trim.Trimmed scoring.rank.score_files
        scoring.rank.Ranking scoring.scorer.shipped_scorer scoring.assessment.Assessment""",
    "Notebooks": "views.review views.Review views.plot_ranking views.plot_residues",
    "Reading, comparing and describing structures": """read_structure
        structures.structure.Structure structures.write.to_pdb structures.sources.Limits compare
        structures.compare.compare_files structures.compare.compare structures.compare.Comparison
        structures.native.Native describe structures.describe.describe_files
        structures.describe.describe""",
    "A study's models": "predict export",
    "Estimators": """DecoyRegressor models.distribution.Distribution DecoyClassifier
        models.forest.ForestRegressor models.forest.ForestClassifier
        models.svm.SupportVectorRegressor models.svm.SupportVectorClassifier
        models.m5p.M5PRegressor models.foba.FoBaRegressor
        models.pruned_tree.PrunedTreeClassifier""",
    "Optimisers and searches": """minimize landscapes.budget.Budget landscapes.budget.Outcome
        landscapes.lattice.search.fold landscapes.spinglass.ground_state
        landscapes.spinglass.random_torus landscapes.clusters.lowest_cluster
        landscapes.clusters.relax landscapes.clusters.energy_and_gradient
        landscapes.chain.search.fold landscapes.chain.search.Folded""",
    "Parallel work": "parallel.on_cluster",
    "Errors and warnings": """InputError errors.FileFormatError errors.LimitExceededError
        errors.UntrustedModelError errors.WorkerError errors.InputWarning""",
}
SECTIONS = {title: [f"foldgauge.{x}" for x in paths.split()] for title, paths in _PATHS.items()}

# The comment keeps `ruff format` from rewriting the page's code.
_INTRODUCTION = """\
# API reference

<!-- fmt:off -->

`./run python docs/make_api.py` generates this page from the docstrings. Each heading is an import
path. Examples assume their module's namespace, `importlib.resources.files` and
`foldgauge.structures.example.helices`."""
_ASSUMED_IMPORT = re.compile(r">>> from \S+ import (files|helices)\n")
# Listing a member makes it public API.
_INTERNAL_MEMBERS = {
    "backbone",
    "dockq_without_ipsae",
    "drop_model_atoms",
    "get_key",
    "get_scores",
    "state_keys",
    "validate_state",
}
# A parameter's type is shown only if it gives choices, alternatives or a shape.
_INFORMATIVE_TYPE = re.compile(r"\{|shape|SeedSequence|Generator")
# A field's description implies a type that is a scalar, strings, an array or a DataFrame.
_IMPLIED_TYPE = re.compile(r"NDArray|np\.|pd\.|float|int|str|bool|tuple\[str")
_WIDTH = 100
_TITLE = re.compile(r"^(\w+)\n-{3,}$", re.MULTILINE)  # of a NumPy-style section

# The path of the first entry with each (name, description).
type FirstUses = dict[tuple[str, str], str]


def import_object(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(import_module(module), name)


def render_page() -> str:
    contents, blocks = ["| Topic | Names |", "|---|---|"], []
    first_uses: FirstUses = {}
    for title, paths in SECTIONS.items():
        errors = [path for path in paths if path.startswith("foldgauge.errors.")]
        entries = [path for path in paths if path not in errors]
        links = [f"[`{_shorten_name(path)}`](#{_format_anchor(path)})" for path in entries]
        contents.append(f"| {title} | {', '.join(links)} |")
        blocks.append(f"## {title}")
        blocks += [block for path in entries for block in _render_entry(path, first_uses)]
        if errors:
            blocks += _render_errors(errors)
    return "\n\n".join([_INTRODUCTION, "\n".join(contents), *blocks]) + "\n"


def _render_errors(paths: list[str]) -> Iterator[str]:
    yield "Import these with `from foldgauge.errors import …`."
    rows = [
        f"| `{cls.__name__}` | `{cls.__base__.__name__}` | {_join_lines(cls.__doc__)} |"
        for cls in map(import_object, paths)
    ]
    yield "\n".join(["| Class | Base | Cause |", "|---|---|---|", *rows])


def _format_heading(path: str) -> str:
    """Prefix "class", which gives `Review` and `review` distinct anchors."""
    return f"class `{path}`" if inspect.isclass(import_object(path)) else f"`{path}`"


def _format_anchor(path: str) -> str:
    return re.sub(r"[`.]", "", _format_heading(path)).replace(" ", "-").lower()


def _shorten_name(path: str) -> str:
    """Return the last component, or the path below the package if that is ambiguous."""
    name = path.rpartition(".")[2]
    same_name_count = sum(
        entry.endswith(f".{name}") for paths in SECTIONS.values() for entry in paths
    )
    return name if same_name_count == 1 else path.removeprefix("foldgauge.")


def _render_entry(path: str, first_uses: FirstUses) -> Iterator[str]:
    item = inspect.unwrap(import_object(path))
    source = _parse_definition(item)
    docstring = ast.get_docstring(source) or ""
    yield f"### {_format_heading(path)}"
    # A class without an example is one that users are given, and don't build.
    if inspect.isfunction(item) or (">>> " in docstring and not issubclass(item, Exception)):
        yield f"```python\n{_format_signature(item, source)}\n```"
    text, prompt, example = docstring.partition(">>> ")
    yield from _convert_docstring(text, path, first_uses)
    if inspect.isclass(item) and (members := list(_list_members(item, docstring))):
        yield "**Members:**"
        yield _format_list(members, path, first_uses)
    if example:
        yield f"```pycon\n{_ASSUMED_IMPORT.sub('', prompt + example)}\n```"


def _format_list(entries: list[tuple[str, str]], path: str, first_uses: FirstUses) -> str:
    """Format (name, description) pairs as a list, linking to descriptions that appeared before."""
    names_by_description: dict[str, list[str]] = {}
    for name, description in entries:
        first_path = first_uses.setdefault((name, description), path)
        text = description
        if first_path != path and len(description.split()) > 3:
            text = f"As for [`{_shorten_name(first_path)}`](#{_format_anchor(first_path)})."
        names_by_description.setdefault(text, []).append(f"`{name}`")
    return "\n".join(
        f"- {', '.join(names)}: {text}".removesuffix(": ")
        for text, names in names_by_description.items()
    )


def _parse_parameters(section: str) -> Iterator[tuple[str, str]]:
    """Yield the name and description of each `name : type` or `name: description` entry."""
    pattern = r"^(\w[\w, ]*?)(?: : (.*)|:(.*))?$((?:\n .*)*)"
    for name, type_name, first_line, rest in re.findall(pattern, section, re.MULTILINE):
        description = _join_lines(first_line + rest)
        if not description or _INFORMATIVE_TYPE.search(type_name):
            description = f"{type_name.removesuffix(', optional')}. {description}".strip()
        yield name, description


def _parse_definition(item: Any) -> Any:
    return ast.parse(inspect.getsource(item)).body[0]


def _format_signature(item: Any, source: Any) -> str:
    parts = []
    for parameter in inspect.signature(item, annotation_format=Format.STRING).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and not any(x[0] == "*" for x in parts):
            parts.append("*")
        text = str(parameter.replace(annotation=parameter.empty, default=parameter.empty))
        if parameter.default is not parameter.empty:
            is_plain = isinstance(parameter.default, str | int | float | tuple | None)
            text += f"={parameter.default!r}" if is_plain else "=..."
        parts.append(text.replace("'", '"'))
    returns = f" -> {_format_type(source.returns)}" if getattr(source, "returns", None) else ""
    line = f"{item.__name__}({', '.join(parts)}){returns}"
    return textwrap.fill(line, _WIDTH, subsequent_indent="    ")


def _convert_docstring(text: str, path: str, first_uses: FirstUses) -> Iterator[str]:
    """Convert a docstring without its example to Markdown blocks."""
    opening, *sections = _TITLE.split(text)
    if opening.strip():
        yield opening.strip()
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        first, *others = body.strip("\n").split("\n\n")
        first = textwrap.dedent(first)
        if title in ("Parameters", "Attributes"):
            yield _format_list(list(_parse_parameters(first)), path, first_uses)
        elif title == "Raises":
            entries = re.findall(r"^(\S+)\n((?: .*\n?)*)", first, re.MULTILINE)
            causes = (f"`{name}`: {_join_lines(cause)}" for name, cause in entries)
            yield f"**Raises:** {' '.join(causes)}"
        elif len(first.split()) > 1:
            # The signature already shows the type that precedes an indented description.
            description = re.sub(r"\A\S.*\n(?= )", "", first)
            yield f"**{title}:** {_join_lines(description)}"
        yield from filter(None, (textwrap.dedent(other).strip() for other in others))


def _list_members(cls: type, docstring: str) -> Iterator[tuple[str, str]]:
    """Yield the label and description of each public field, documented method and property."""
    parameters = re.findall(r"^ *(\w+(?:, \w+)*)(?: ?:|$)", docstring, re.MULTILINE)
    seen = _INTERNAL_MEMBERS | {name for names in parameters for name in names.split(", ")}
    for owner in (entry for entry in cls.__mro__ if entry.__module__.startswith("foldgauge")):
        for node, after in pairwise([*_parse_definition(owner).body, None]):
            if isinstance(node, ast.AnnAssign):
                name = label = ast.unparse(node.target)
                meaning = after.value.value if isinstance(after, ast.Expr) else ""
                type_name = _format_type(node.annotation)
                if meaning and not _IMPLIED_TYPE.match(type_name):
                    meaning += f" (`{type_name}`)"
            elif isinstance(node, ast.FunctionDef) and (meaning := ast.get_docstring(node) or ""):
                name = label = node.name
                if not any("property" in ast.unparse(entry) for entry in node.decorator_list):
                    names = [entry.arg for entry in [*node.args.args[1:], *node.args.kwonlyargs]]
                    label += f"({', '.join(names)})"
                meaning = _TITLE.split(meaning.partition(">>> ")[0])[0]
            else:
                continue
            if not name.startswith("_") and name not in seen:
                seen.add(name)
                yield label, _join_lines(meaning)


def _format_type(annotation: ast.expr) -> str:
    return ast.unparse(annotation).strip("'")


def _join_lines(text: str) -> str:
    return " ".join(text.split())


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(render_page(), "utf-8")
