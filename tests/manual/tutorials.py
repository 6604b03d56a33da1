"""Runs the tutorials' commands as their pages give them, and checks the outputs that they show.

Its name keeps it out of the quick suite. `.ci/run` calls `pytest tests/manual/tutorials.py`.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from .pages import ROOT, list_steps, matches_output


@pytest.mark.parametrize(
    "name", ["README.md", "docs/tutorial-choosing-a-model.md", "docs/tutorial-own-table.md"]
)
def test_commands_print_documented_output(name, tmp_path):
    # `.ci/readme` runs the README's other commands, the whole study among them.
    selected_steps = [step for step in list_steps(ROOT / name) if step[1] or name != "README.md"]
    assert any(expected for _, expected in selected_steps)

    # A checkout with no mirror beside it, whose `./run` uses this environment and builds none.
    checkout = tmp_path / "foldgauge"
    shutil.copytree(ROOT / "examples", checkout / "examples")
    (checkout / "run").write_text('#!/bin/sh\nexec "$@"\n')
    (checkout / "run").chmod(0o755)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for role in ("AUTHOR", "COMMITTER"):
        environment |= {f"GIT_{role}_NAME": "CI", f"GIT_{role}_EMAIL": "ci@example.org"}

    # One shell runs them all, so that a `cd` lasts. A terminal would show both streams.
    script = "".join(
        f'{{\n{commands}}} >"$0/{number}.out" 2>&1\n'
        for number, (commands, _) in enumerate(selected_steps)
    )
    shell = ["bash", "-e", "-o", "pipefail", "-c", script, tmp_path]
    process = subprocess.run(shell, cwd=checkout, env=environment, stdin=subprocess.DEVNULL)
    outputs = [tmp_path / f"{number}.out" for number in range(len(selected_steps))]
    printed = [output.read_text("utf-8") for output in outputs if output.exists()]
    if process.returncode:
        pytest.fail(f"{selected_steps[len(printed) - 1][0]}failed:\n{printed[-1]}", pytrace=False)

    mismatches = [
        f"{commands}now prints:\n{actual}"
        for (commands, expected), actual in zip(selected_steps, printed, strict=True)
        if expected and not matches_output(expected, actual)
    ]
    if mismatches:
        pytest.fail("\n".join(mismatches), pytrace=False)
