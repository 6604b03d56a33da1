"""Properties of the three-way YAML merge that `upgrade` applies to dvc.yaml."""

from hypothesis import given
from hypothesis import strategies as st

from foldgauge.migrations.merge import dump_yaml, merge_yaml, parse_yaml

scalars = st.sampled_from([None, 2, 3, "text", "a: b", "${key}"])
lists = st.lists(st.sampled_from(["w", "x", "y", {"z": {"cache": False}}]), unique_by=repr)


def build_mappings(values):
    return st.dictionaries(st.sampled_from("abc"), values)


trees = build_mappings(st.recursive(scalars | lists, build_mappings, max_leaves=5))


def merge_trees(base, local, upstream):
    """Merge with a comment in `local`, which rules out the shortcut for an unedited file."""
    local_text = "# user comment\n" + dump_yaml(local)
    text, conflicts = merge_yaml(dump_yaml(base), local_text, dump_yaml(upstream))
    assert "# user comment" in text
    return parse_yaml(text), conflicts


def sort_lists(tree):
    if isinstance(tree, dict):
        return {key: sort_lists(value) for key, value in tree.items()}
    return sorted(map(str, tree)) if isinstance(tree, list) else tree


@given(trees, trees)
def test_merge_keeps_local_tree_if_upstream_is_unchanged(base, local):
    assert merge_trees(base, local, base) == (local, [])


@given(trees, trees)
def test_merge_adopts_upstream_tree_if_local_values_are_unchanged(base, upstream):
    merged, conflicts = merge_trees(base, base, upstream)
    assert (sort_lists(merged), conflicts) == (sort_lists(upstream), [])


@given(trees, trees, trees, trees)
def test_merge_combines_changes_to_different_keys(first, second, local, upstream):
    merged, conflicts = merge_trees(
        {"first": first, "second": second},
        {"first": local, "second": second},
        {"first": first, "second": upstream},
    )
    assert (merged["first"], conflicts) == (local, [])
    assert sort_lists(merged["second"]) == sort_lists(upstream)


@given(trees, trees, trees)
def test_merge_is_idempotent(base, local, upstream):
    merged, _ = merge_trees(base, local, upstream)
    assert merge_trees(base, merged, upstream) == (merged, [])


@given(scalars, scalars, scalars)
def test_merge_reports_conflict_exactly_when_local_value_is_dropped(base, local, upstream):
    merged, conflicts = merge_trees(*({"a": {"b": value}} for value in (base, local, upstream)))
    assert merged["a"]["b"] == (local if upstream == base else upstream)
    assert conflicts == (["a.b"] if local not in (base, merged["a"]["b"]) else [])


def test_merge_yaml_keeps_added_items_of_removed_list():
    base, upstream = "cmd: a\nparams: [seed]\n", "cmd: a\n"
    assert merge_yaml(base, "cmd: a\nparams: [seed, own]\n", upstream) == (
        "cmd: a\nparams: [own]\n",
        [],
    )
