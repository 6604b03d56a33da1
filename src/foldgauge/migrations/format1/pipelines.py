"""The dvc.yaml files of format 1, whose stages ran modules and depended on src/ or a version file.

The YAML files in this package are that release's, after `translate_pipeline`.
"""

import re
from pathlib import Path

from foldgauge.migrations.merge import dump_yaml, parse_yaml
from foldgauge.staleness import FINGERPRINT_DIRECTORY

_FILES = {
    "dvc.yaml": "study.yaml",
    "pipelines/optimizers/dvc.yaml": "optimizers.yaml",
    "pipelines/scorer/dvc.yaml": "scorer.yaml",
}
_STAGE_BY_MODULE_PATTERN = {
    r"track (\w+)": r"\1 track",
    r"optimizers\.(?!report\b)(\w+)": r"optimizers run \1",
    r"(\w+)\.(\w+)": r"\1 \2",
}
_HEADER = re.compile(r"(?m)^# (Written by `foldgauge init`|The study\. Each stage lists).*\n")


def read_original_pipelines() -> dict[str, str]:
    """Return the merge bases of format 1, by their relative paths in a study."""
    return {
        name: Path(__file__).with_name(file).read_text("utf-8") for name, file in _FILES.items()
    }


def translate_pipeline(text: str, pipeline: str) -> str:
    """Rewrite a dvc.yaml to run `foldgauge stage`, and to depend on fingerprints."""
    if "foldgauge.stages." not in text:
        return text
    for module, stage in _STAGE_BY_MODULE_PATTERN.items():
        text = re.sub(
            rf"python[\d.]* -m foldgauge\.stages\.{module}", f"foldgauge stage {stage}", text
        )
    tree = parse_yaml(_HEADER.sub("", text))
    stages = tree["stages"]
    if "foldgauge.workspace.template" in str(stages.get("version")):
        del stages["version"]
    for name, entry in stages.items():
        stage = entry.get("do", entry)
        inputs = [path for path in stage.get("deps", []) if not _is_source_dependency(path)]
        if inputs == stage.get("deps", []):
            continue
        if "do" not in entry:
            inputs.insert(0, f"{FINGERPRINT_DIRECTORY.as_posix()}/{pipeline}/{name}")
        elif str(entry["foreach"]).startswith("${models."):
            inputs.insert(0, f"{FINGERPRINT_DIRECTORY.as_posix()}/{pipeline}/{name}@${{key}}")
        stage["deps"] = inputs
    return dump_yaml(tree)


def _is_source_dependency(path: str) -> bool:
    return path == "data/version.txt" or path.startswith("src/foldgauge/")
