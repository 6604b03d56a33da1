"""Scores the training decoys with VoroMQA, as the baseline of the scorer's cross-validation.

    ./run python benchmarks/voromqa_scores.py DECOYS [--least-decoys 10]

DECOYS is `data.decoys` of pipelines/scorer. Needs `voronota-voromqa` (Debian's `voronota`), which
takes about 2 s a model. Scores already in pipelines/scorer/voromqa.csv are kept.
"""

import argparse
import subprocess
import tempfile
from collections import Counter
from pathlib import Path, PurePath

import pandas as pd

from foldgauge.structures.sources import SourceFile, find_sources
from foldgauge.tables.write import write_table

TABLE = Path("pipelines/scorer/voromqa.csv")


def run_voromqa(content: bytes) -> float:
    """Return VoroMQA's global score of a PDB file's `content`."""
    with tempfile.NamedTemporaryFile(suffix=".pdb") as file:
        Path(file.name).write_bytes(content)
        return float(subprocess.check_output(["voronota-voromqa", "-i", file.name]).split()[1])


def main() -> None:
    """Append the missing scores to the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("decoys")
    parser.add_argument("--least-decoys", type=int, default=10)
    arguments = parser.parse_args()
    decoys = {
        (parts[-3], parts[-1]): source.content
        for source in find_sources(arguments.decoys)
        if isinstance(source, SourceFile)
        and (parts := PurePath(source.name).parts)[-4:-3] == ("train",)
    }
    decoy_counts = Counter(target_id for target_id, _ in decoys)
    rows = pd.read_csv(TABLE).to_numpy().tolist() if TABLE.exists() else []
    completed = {(target_id, decoy) for target_id, decoy, _ in rows}
    for key, content in decoys.items():
        if decoy_counts[key[0]] >= arguments.least_decoys and key not in completed:
            rows.append([*key, run_voromqa(content)])
            write_table(pd.DataFrame(sorted(rows), columns=["target", "decoy", "voromqa"]), TABLE)


if __name__ == "__main__":
    main()
