"""Plans the upgrade of a study's dvc.yaml and params.yaml files, without writing them."""

import itertools
import json
import re
import textwrap
from dataclasses import dataclass, field
from pathlib import Path

from ruamel.yaml.error import YAMLError

from foldgauge.errors import FileFormatError, InputError
from foldgauge.experiments.layout import EXPERIMENTS
from foldgauge.migrations.format1 import pipelines as format1
from foldgauge.migrations.merge import is_edited, merge_yaml, parse_yaml
from foldgauge.pipeline import init
from foldgauge.pipeline.fingerprint import iterate_param_keys
from foldgauge.text import read_text

_MAX_BYTES = 10**6
_EXPERIMENT_STAGE = """\
  {name}:
    wdir: ../..
    cmd: {launcher}foldgauge stage optimizers run {name}
    params:
      - pipelines/optimizers/params.yaml: [{name}]
    deps:
      - data/fingerprints/optimizers/{name}
    outs:
      - data/optimizers/{name}: {{cache: false}}

"""


@dataclass
class Plan:
    """The files that an upgrade will write, and its messages for the user."""

    files: dict[Path, bytes] = field(default_factory=dict)
    """In write order. If only a prefix is written, a new plan reaches the same final state."""
    notes: list[str] = field(default_factory=list)

    def add_file(self, path: Path, content: bytes) -> None:
        """Schedule a write, unless the file already has this content."""
        if not path.exists() or path.read_bytes() != content:
            self.files[path] = content


def plan_definitions(root: Path) -> Plan:
    """Return the changes that merge the installed release's pipelines into the study at `root`."""
    plan, upstream = Plan(), init.read_originals()
    is_checkout = root.resolve() == init.CHECKOUT  # Its own files are the originals.
    bases = init.read_original_pipelines() if is_checkout else _read_merge_bases(root)
    for name, base in bases.items():
        if (root / name).is_file():
            params_name = Path(name).with_name("params.yaml").as_posix()
            _plan_params(plan, root, params_name, upstream[params_name], upstream[name], base)
            _plan_stages(plan, root, name, base, upstream[name])
    if not is_checkout:
        plan.add_file(root / init.MANIFEST_FILE, init.build_manifest().encode())
    return plan


def _plan_params(
    plan: Plan, root: Path, name: str, shipped_params: str, pipeline: str, base: str
) -> None:
    """Add each missing key that a stage lists, which DVC requires, without changing any result."""
    text = original = _read_validated_yaml(root / name)
    keys = dict.fromkeys(
        key
        for entry in parse_yaml(pipeline)["stages"].values()
        for _, key in iterate_param_keys(entry.get("do", entry))
        if "$" not in key
    )
    # The user removed any missing experiment that the earlier release had.
    old_experiments = parse_yaml(base)["stages"].keys() & EXPERIMENTS
    missing_sections = {key.partition(".")[0] for key in keys} - {
        *parse_yaml(text),
        *old_experiments,
    }
    for section, settings in parse_yaml(shipped_params).items():
        if section in missing_sections:
            block = re.findall(rf"(?m)^{section}:.*\n(?: .*\n)*", shipped_params)[0]
            if isinstance(settings, dict):
                example = textwrap.indent(block, "# ")
                block = f"{section}: {{}} # has its defaults. A new study has:\n{example}"
            text += f"\n{block}"
            plan.notes.append(f"Added {section} to {name}.")
    if text != original:
        newline = "\r\n" if b"\r\n" in (root / name).read_bytes() else "\n"
        plan.add_file(root / name, text.replace("\n", newline).encode())


def _plan_stages(plan: Plan, root: Path, name: str, base: str, upstream: str) -> None:
    path, pipeline = root / name, Path(name).parent.name or "study"
    original = _read_validated_yaml(path)
    launcher = "./run " if "./run " in original else ""
    base, upstream = (init.add_launcher(text, launcher) for text in (base, upstream))
    local = format1.translate_pipeline(original, pipeline)
    text, conflicts = merge_yaml(base, local, upstream)
    if pipeline == "optimizers":
        params = parse_yaml(_read_validated_yaml(path.with_name("params.yaml")))
        sections_without_stage = params.keys() - parse_yaml(text)["stages"]
        stages = "".join(
            _EXPERIMENT_STAGE.format(name=experiment, launcher=launcher)
            for experiment in EXPERIMENTS
            if experiment in sections_without_stage
        )
        text = text.replace("\n  report:\n", f"\n{stages}  report:\n", 1)
    if text == original:
        return
    if is_edited(local, base):
        backup = _choose_backup_path(path)
        plan.add_file(backup, path.read_bytes())
        plan.notes.append(f"Updated {name}, keeping your edits. {backup.name} is the old file.")
    else:
        plan.notes.append(f"Updated {name}.")
    plan.notes += [
        f"Your edit of {key} conflicts with this release, and is dropped." for key in conflicts
    ]
    plan.add_file(path, text.encode())


def _read_validated_yaml(path: Path) -> str:
    text = read_text(path, _MAX_BYTES).replace("\r\n", "\n")
    try:
        tree = parse_yaml(text)
    except YAMLError as error:
        cause = " ".join(str(error).split())
        raise FileFormatError(f"{path} is not valid YAML ({cause}); fix it and retry") from None
    if not isinstance(tree, dict):
        raise FileFormatError(f"{path} is not a YAML mapping; fix it and retry")
    stages = tree.get("stages") if path.name == "dvc.yaml" else {}
    if not isinstance(stages, dict) or not all(
        isinstance(stage, dict) for stage in stages.values()
    ):
        raise FileFormatError(f"{path} has no valid `stages` mapping; fix it and retry")
    return text


def _read_merge_bases(root: Path) -> dict[str, str]:
    """Return the dvc.yaml files of the release that created or last upgraded the study."""
    path = root / init.MANIFEST_FILE
    if not path.exists():
        return format1.read_original_pipelines()
    try:
        manifest = json.loads(path.read_bytes())
        is_newer, files = manifest["format"] > init.FORMAT, manifest["files"]
    except ValueError, KeyError, TypeError:
        raise FileFormatError(f"{path} is damaged; restore it from Git, or delete it") from None
    if is_newer:
        raise InputError(f"A newer foldgauge wrote {root}; install that release")
    return files


def _choose_backup_path(path: Path) -> Path:
    """Return the first backup path that is unused, or that already has this content."""
    suffixes = itertools.chain([""], map("-{}".format, itertools.count(2)))
    backups = (path.with_name(f"{path.name}.before-upgrade{suffix}") for suffix in suffixes)
    content = path.read_bytes()
    return next(file for file in backups if not file.exists() or file.read_bytes() == content)
