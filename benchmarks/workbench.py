"""The page with a ranking of 5,000 models, and with a complex of 3,000 residues. Needs Chromium.

./run python benchmarks/workbench.py [MODELS]

Each figure is the CPU time of the server and of all the browser's processes, until the next frame.
Without a GPU, that includes rendering.
"""

import shutil
import subprocess
import tempfile
import zipfile
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import numpy as np
import psutil
import record
from playwright.sync_api import sync_playwright

from foldgauge.structures.read import read_structure
from foldgauge.structures.structure import concatenate_structures
from foldgauge.structures.write import to_pdb

REPEATS = 20
CHAIN = read_structure(files("foldgauge.web") / "5eep.pdb.gz")
_AWAIT_FRAME = "for (const _ of [1, 2]) await new Promise(requestAnimationFrame);"
SORT = (
    f"async () => {{ document.querySelectorAll('#ranking th button')[1].click(); {_AWAIT_FRAME} }}"
)
SWITCH = f"""async (row) => {{
    const shown = new Promise((resolve) =>
        new MutationObserver(resolve).observe(
            document.querySelector('#shown'), {{childList: true}}));
    document.querySelectorAll('#ranking td button')[row + 1].click();
    await shown; {_AWAIT_FRAME} }}"""
ROTATE = f"""async () => {{
    const key = new KeyboardEvent('keydown', {{key: 'ArrowLeft'}});
    document.querySelector('#viewer').dispatchEvent(key); {_AWAIT_FRAME} }}"""


def write_model_archive(path, count):
    rng = np.random.default_rng(0)
    perturbed = (CHAIN.atoms + rng.normal(0, 0.01 * n, CHAIN.atoms.shape) for n in range(30))
    texts = [to_pdb(replace(CHAIN, atoms=atoms)) for atoms in perturbed]
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for number in rng.permutation(count):
            archive.writestr(f"model_{number}.pdb", texts[number % len(texts)])
    return path


def write_large_complex(path):
    """Write a complex of 22 translated copies of the chain."""
    offsets = 36.0 * np.array(list(np.ndindex(3, 3, 3))[:22])
    path.write_text(
        to_pdb(
            concatenate_structures(
                [replace(CHAIN, atoms=CHAIN.atoms + offset) for offset in offsets]
            )
        )
    )
    return path


def get_cpu_seconds():
    processes = [
        process for process in psutil.Process().children(True) if "node" not in process.name()
    ]
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def measure_action(page, name, script):
    page.evaluate(script, REPEATS)
    totals = [get_cpu_seconds()]
    for repeat in range(REPEATS):
        page.evaluate(script, repeat)
        totals.append(get_cpu_seconds())
    durations = np.diff(totals)
    return {
        "action": name,
        "repeats": REPEATS,
        "seconds": durations.mean(),
        "deviation": durations.std(),
    }


def upload_and_wait(page, base_url, path):
    page.goto(base_url)
    page.locator("form [type=file]").set_input_files(path)
    page.locator("#sequence i").first.wait_for(timeout=0)


def main():
    parser = record.create_parser(__doc__)
    parser.add_argument("models", nargs="?", type=int, default=5000)
    options = parser.parse_args()
    count = options.models
    server = psutil.Popen(["foldgauge", "serve", "--port", "0"], stdout=subprocess.PIPE, text=True)
    try:
        with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
            base_url = server.stdout.readline().strip()
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            upload_and_wait(
                page, base_url, write_model_archive(Path(directory, "models.zip"), count)
            )
            actions = [
                measure_action(page, f"Sort a ranking of {count:,} models by name", SORT),
                measure_action(
                    page, f"Switch to another of them, of {len(CHAIN)} residues", SWITCH
                ),
            ]
            upload_and_wait(page, base_url, write_large_complex(Path(directory, "complex.pdb")))
            name = f"Turn a complex of {22 * len(CHAIN):,} residues by one step"
            actions.append(measure_action(page, name, ROTATE))
    finally:
        server.terminate()
    record.report_results(options, "workbench", actions=actions)


if __name__ == "__main__":
    main()
