"""Scores docking poses by Voronota's inter-chain energy and area, as baselines for `score`.

    ./run python benchmarks/voronota_interfaces.py TARGET...

Each TARGET is a directory with `decoys/`. Requires `voronota-voromqa` (Debian's `voronota`), which
takes seconds per pose. Existing rows of pipelines/scorer/voronota_interfaces.csv are preserved.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from foldgauge.structures.read import read_structure
from foldgauge.structures.write import to_pdb
from foldgauge.tables.write import write_table

TABLE = Path("pipelines/scorer/voronota_interfaces.csv")
COLUMNS = ["target", "decoy", "voronota_energy", "voronota_energy_by_area", "buried_area"]
# Å. Residues farther from another chain affect no contact with it. Removing them gives the same
# scores several times faster.
CONTACT_CUTOFF = 7.0


def score_interface(pose: Path) -> list[float]:
    """Return the inter-chain energy, the energy per area and the buried area of `pose`."""
    model = read_structure(pose)
    residue_indices = np.nonzero(model.present)[0]
    pairs = residue_indices[
        KDTree(model.atoms[model.present]).query_pairs(CONTACT_CUTOFF, output_type="ndarray")
    ]
    near = np.unique(pairs[model.chains[pairs[:, 0]] != model.chains[pairs[:, 1]]])
    if not len(near):
        return [0, 0, 0]
    with tempfile.NamedTemporaryFile(suffix=".pdb") as file:
        Path(file.name).write_text(to_pdb(model[near]))
        command = ["voronota-voromqa", "--score-inter-chain", "--print-header", "-i", file.name]
        header, values = map(str.split, subprocess.check_output(command, text=True).splitlines())
    row = dict(zip(header, values, strict=False))
    return [
        float(row.get(f"sel_voromqa_v1_{suffix}", 0))
        for suffix in ("energy", "energy_norm", "area")
    ]


def main() -> None:
    """Append the missing scores to the table."""
    rows = pd.read_csv(TABLE).to_numpy().tolist() if TABLE.exists() else []
    completed = {(target, decoy) for target, decoy, *_ in rows}
    for target in map(Path, sys.argv[1:]):
        for pose in sorted(target.glob("decoys/*")):
            if (target.name, pose.name) not in completed:
                rows.append([target.name, pose.name, *score_interface(pose)])
                write_table(pd.DataFrame(sorted(rows), columns=COLUMNS), TABLE)


if __name__ == "__main__":
    main()
