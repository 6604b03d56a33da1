"""CAPRI's measures of one interface (Méndez et al. 2003): fnat, interface RMSD and ligand RMSD."""

import numpy as np

from foldgauge.jit import compile_kernel
from foldgauge.structures.metrics.contacts import compute_min_distance
from foldgauge.structures.metrics.superposition import sum_values, superpose_selected

CONTACT, INTERFACE = 5.0, 10.0  # Å between heavy atoms
_FITTED, _MEASURED = 1, 2  # bit flags for a residue's roles


@compile_kernel(nogil=True)
def compute_capri_measures(
    model: np.ndarray,
    native: np.ndarray,
    partners: np.ndarray,
    receptor: np.ndarray,
    ligand: np.ndarray,
    contacts: np.ndarray,
    near: np.ndarray,
) -> tuple[float, float, float]:
    """Return fnat, interface RMSD and ligand RMSD. `native` holds only backbone atoms."""
    preserved = 0
    for pair in range(len(contacts)):
        i, j = partners[contacts[pair, 0]], partners[contacts[pair, 1]]
        preserved += i >= 0 and j >= 0 and compute_min_distance(model, i, j) < CONTACT
    roles = np.zeros(len(native), dtype=np.uint8)
    for pair in range(len(near)):
        if partners[near[pair, 0]] >= 0 and partners[near[pair, 1]] >= 0:
            roles[near[pair, 0]] = roles[near[pair, 1]] = _FITTED | _MEASURED
    interface_rmsd = _compute_backbone_rmsd(model, native, partners, roles)
    for rows, role in ((receptor, _FITTED), (ligand, _MEASURED)):
        for row in rows:
            roles[row] = role
    ligand_rmsd = _compute_backbone_rmsd(model, native, partners, roles)
    return preserved / len(contacts), interface_rmsd, ligand_rmsd


@compile_kernel()
def _compute_backbone_rmsd(
    model: np.ndarray, native: np.ndarray, partners: np.ndarray, roles: np.ndarray
) -> float:
    """Return the RMSD of `_MEASURED` residues after fitting `_FITTED` ones; NaN if none exist."""
    size = 0
    for row in range(len(native)):
        for slot in range(native.shape[1]):
            size += roles[row] > 0 and _is_shared_atom(model, native, partners, row, slot)
    moving, fixed = np.empty((3, size)), np.empty((3, size))
    fitted, measured, squares = np.empty(size), np.empty(size), np.empty(size)
    atom = 0
    for row in range(len(native)):
        for slot in range(native.shape[1]):
            if roles[row] and _is_shared_atom(model, native, partners, row, slot):
                for k in range(3):
                    moving[k, atom] = model[partners[row], slot, k]
                    fixed[k, atom] = native[row, slot, k]
                fitted[atom], measured[atom] = roles[row] & _FITTED, roles[row] >= _MEASURED
                atom += 1
    if not sum_values(fitted) or not sum_values(measured):
        return np.nan
    superpose_selected(moving, fixed, fitted, squares)
    total = 0.0
    for atom in range(size):
        total += squares[atom] * measured[atom]
    return np.sqrt(total / sum_values(measured))


@compile_kernel(inline="always")
def _is_shared_atom(
    model: np.ndarray, native: np.ndarray, partners: np.ndarray, row: int, slot: int
) -> bool:
    return partners[row] >= 0 and not np.isnan(model[partners[row], slot, 0] + native[row, slot, 0])
