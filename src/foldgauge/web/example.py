"""The page's example: a crystal structure, and copies of it that are bent at backbone bonds.

5eep.pdb.gz holds the protein atoms of entry 5EEP of the Protein Data Bank (CC0).
"""

import io
import zipfile
from dataclasses import replace
from functools import cache
from pathlib import Path

from scipy.spatial.transform import Rotation

from foldgauge.structures.geometry import normalize_vectors
from foldgauge.structures.read import read_structure
from foldgauge.structures.residues import CA, C, O
from foldgauge.structures.structure import Structure
from foldgauge.structures.write import to_pdb

# Positions are fractions of the chain's length.
_HINGE_POSITIONS = {"tail": [0.88], "half": [0.5], "thrice": [0.25, 0.5, 0.75]}
_BEND_ANGLE = 2.6  # radians


@cache
def build_example_archive() -> bytes:
    """Return a zip of the crystal structure and its three bent copies."""
    crystal = read_structure(Path(__file__).with_name("5eep.pdb.gz"))
    models = {"crystal": crystal}
    models |= {
        f"bent_{name}": _bend_chain(crystal, positions)
        for name, positions in _HINGE_POSITIONS.items()
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, model in models.items():
            archive.writestr(f"{name}.pdb", to_pdb(model))
    return content.getvalue()


def _bend_chain(structure: Structure, positions: list[float]) -> Structure:
    """Rotate the downstream atoms about the Cα–C bond at each of `positions`."""
    atoms = structure.atoms.copy()
    for hinge in (int(position * len(structure)) for position in positions):
        pivot = atoms[hinge, C].copy()
        rotation = Rotation.from_rotvec(
            _BEND_ANGLE * normalize_vectors(pivot - atoms[hinge, CA])
        ).as_matrix()
        for coordinates in (atoms[hinge + 1 :], atoms[hinge, O]):
            coordinates[...] = (coordinates - pivot) @ rotation.T + pivot
    return replace(structure, atoms=atoms)
