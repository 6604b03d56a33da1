"""A three-way merge of YAML files that preserves the user's comments and layout."""

import io
import re
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

_MISSING: Any = object()
_COMMENT = re.compile(r"(?:^|\s)(#.*)", re.MULTILINE)


def parse_yaml(text: str) -> Any:
    """Parse `text` into a tree that preserves its comments, quotes and key order."""
    return _create_yaml().load(text)


def dump_yaml(tree: object) -> str:
    """Serialise a tree from `parse_yaml`."""
    stream = io.StringIO()
    _create_yaml().dump(tree, stream)
    return stream.getvalue()


def is_edited(text: str, base: str) -> bool:
    """Return whether `text` has other values than `base`, or additional comments."""
    added_comments = set(_COMMENT.findall(text)) - set(_COMMENT.findall(base))
    return bool(added_comments) or parse_yaml(text) != parse_yaml(base)


def merge_yaml(base: str, local: str, upstream: str) -> tuple[str, list[str]]:
    """Apply the changes from `base` to `upstream` to `local`. Return it and the conflicting keys.

    A conflict is resolved in favour of `upstream`, since the release's code depends on it.
    """
    if not is_edited(local, base):
        return upstream, []
    tree = parse_yaml(local)
    conflicts = list(_merge_mappings(parse_yaml(base), tree, parse_yaml(upstream)))
    return local if tree == parse_yaml(local) else dump_yaml(tree), conflicts


def _create_yaml() -> YAML:
    yaml = YAML()
    yaml.indent(sequence=4, offset=2)
    yaml.width, yaml.preserve_quotes = 1000, True
    yaml.representer.add_representer(
        type(None), lambda writer, _: writer.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    return yaml


def _merge_mappings(
    base: dict[str, Any], local: CommentedMap, upstream: CommentedMap
) -> Iterator[str]:
    """Update `local` in place, and yield the dotted key of each conflict."""
    for key in dict.fromkeys([*upstream, *base]):
        old, current, new = (tree.get(key, _MISSING) for tree in (base, local, upstream))
        if new in (old, current) or (current is _MISSING and old is not _MISSING):
            continue
        if isinstance(current, CommentedMap) and isinstance(new, CommentedMap):
            conflicts = _merge_mappings(old if isinstance(old, dict) else {}, current, new)
            yield from (f"{key}.{name}" for name in conflicts)
        elif isinstance(current, list) and isinstance(new, list):
            _merge_lists(old if isinstance(old, list) else [], current, new)
        elif new is _MISSING and isinstance(current, list) and isinstance(old, list):
            _merge_lists(old, current, [])  # The items that the user added remain.
            if not current:
                del local[key]
        else:
            _apply_upstream_value(key, local, upstream)
            if current != old:
                yield str(key)


def _merge_lists(base: list[object], local: list[object], upstream: list[object]) -> None:
    for item in base:
        if item in local and item not in upstream:
            del local[local.index(item)]
    for index, item in enumerate(upstream):
        if item not in base and item not in local:
            local.insert(min(index, len(local)), item)


def _apply_upstream_value(key: str, local: CommentedMap, upstream: CommentedMap) -> None:
    if key not in upstream:
        del local[key]
    elif key in local:
        local[key] = upstream[key]
    else:
        predecessors = list(upstream)[: list(upstream).index(key)]
        indices = (index + 1 for index, name in enumerate(local) if name in predecessors)
        local.insert(max(indices, default=0), key, upstream[key])
        if key in upstream.ca.items:
            local.ca.items[key] = upstream.ca.items[key]
