"""Times `score` against VoroMQA, with the language model, and against size and number of chains.

    taskset -c 0 ./run python benchmarks/scoring.py DECOYS [--record]

DECOYS is the entry of pipelines/scorer's `data.decoys` that has CASP12's targets under `test`.
The baseline is Debian's `voronota`. All times include reading the files.
"""

import os
import statistics
import subprocess
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath

import numpy as np
import record

from foldgauge.scoring.rank import score_files
from foldgauge.structures.read import read_structure
from foldgauge.structures.sources import find_sources
from foldgauge.structures.structure import Structure
from foldgauge.structures.write import to_pdb

POOL_MODELS, POOL_RESIDUES = 150, 300
CHAIN_NAMES = np.array(list("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"))


def measure_time(action: Callable[[], object], repeats: int) -> dict[str, float]:
    """Return the median, minimal and maximal duration of `action` in seconds."""
    times = []
    for _ in range(repeats):
        start_time = time.perf_counter()
        action()
        times.append(time.perf_counter() - start_time)
    return {"seconds": statistics.median(times), "fastest": min(times), "slowest": max(times)}


def bind_command(*command: object, **environment: str) -> Callable[[], object]:
    """Return a function that runs `command` with additional environment variables."""
    arguments, variables = list(map(str, command)), os.environ | environment
    return partial(subprocess.run, arguments, env=variables, check=True, capture_output=True)


def unpack_test_targets(decoys: str, directory: Path) -> None:
    """Extract the test proteins of `decoys` into `directory`."""
    for name, content in find_sources(decoys):
        parts = PurePath(name).parts
        if "test" in parts[-4:]:
            path = directory.joinpath(*parts[len(parts) - parts[::-1].index("test") :])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)


def time_voromqa(protein_directories: list[Path], repeats: int) -> Iterator[dict]:
    """Time one model of every second protein, since VoroMQA is too slow for more."""
    models = [min(protein.glob("decoys/*")) for protein in protein_directories[::2]]
    score_files(models[0])  # Loads the scorer.
    scorer_times = measure_time(partial(score_files, models), 2 * repeats)
    peer_times = measure_time(
        lambda: [bind_command("voronota-voromqa", "-i", model)() for model in models], 1
    )
    for method, times in {"foldgauge": scorer_times, "voromqa": peer_times}.items():
        yield {"method": method, "models": len(models)} | times


def time_commands(protein_directories: list[Path], repeats: int) -> Iterator[dict]:
    """Time `foldgauge score` on one decoy, on all, and on all with --consensus."""
    decoy_paths = [
        path for protein in protein_directories for path in sorted(protein.glob("decoys/*"))
    ]
    bind_command("foldgauge", "score", "--consensus", *decoy_paths[:2])()  # Fills the Numba cache.
    for files, options in [
        (decoy_paths[:1], []),
        (decoy_paths, []),
        (decoy_paths, ["--consensus"]),
    ]:
        times = measure_time(bind_command("foldgauge", "score", *options, *files), repeats)
        yield {"models": len(files), "options": " ".join(options)} | times


def time_language_model(natives: list[Structure], directory: Path, repeats: int) -> Iterator[dict]:
    """Time --esm with the weights downloaded and an empty embedding cache."""
    model = min((native for native in natives if len(native) >= POOL_RESIDUES), key=len)[
        :POOL_RESIDUES
    ]
    (pool := directory / "pool").mkdir()
    for seed in range(POOL_MODELS):
        noise = np.random.default_rng(seed).normal(0, 0.02, model.atoms.shape)
        (pool / f"{seed}.pdb").write_text(to_pdb(replace(model, atoms=model.atoms + noise)))
    bind_command("foldgauge", "score", pool / "0.pdb", "--esm")()
    hub = os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface"))

    def run_with_empty_cache(options: list[str]) -> None:
        cache = tempfile.mkdtemp(dir=directory)
        bind_command("foldgauge", "score", pool, *options, XDG_CACHE_HOME=cache, HF_HOME=hub)()

    for options in ([], ["--esm"]):
        row = {"models": POOL_MODELS, "residues": POOL_RESIDUES, "options": " ".join(options)}
        yield row | measure_time(partial(run_with_empty_cache, options), repeats)


def time_scaling(unit: Structure, directory: Path, repeats: int) -> Iterator[dict]:
    """Time grids of adjacent copies of `unit`, as one chain and as one chain per copy."""
    grid = np.array(list(np.ndindex(4, 4, 4))) * 0.9 * np.ptp(unit.ca, axis=0)
    for copies in (2, 6, 20, 60):
        copy, rows = np.divmod(np.arange(copies * len(unit)), len(unit))
        chain = replace(unit[rows], atoms=unit.atoms[rows] + grid[copy, None])
        chain = replace(chain, numbers=np.arange(len(rows)))
        for model in (chain, replace(chain, chains=CHAIN_NAMES[copy])):
            (path := directory / "grid.pdb").write_text(to_pdb(model))
            tracemalloc.start()
            ranking = score_files(path)
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            assert not ranking.problems, ranking.problems
            row = {"residues": len(rows), "chains": len(model.chain_rows), "megabytes": peak}
            yield row | measure_time(partial(score_files, path), 2 * repeats)


def main() -> None:
    """Run the benchmarks, and report or record the results."""
    parser = record.create_parser(__doc__)
    parser.add_argument("decoys")
    parser.add_argument("--repeats", type=int, default=2, help="twice as many in Python")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_path:
        directory = Path(temporary_path)
        unpack_test_targets(options.decoys, directory)
        protein_directories = sorted(directory.iterdir())
        natives = [read_structure(protein / "native.pdb") for protein in protein_directories]
        record.report_results(
            options,
            "scoring",
            peer=list(time_voromqa(protein_directories, options.repeats)),
            commands=list(time_commands(protein_directories, options.repeats)),
            language=list(time_language_model(natives, directory, options.repeats)),
            growth=list(time_scaling(natives[0], directory, options.repeats)),
        )


if __name__ == "__main__":
    main()
