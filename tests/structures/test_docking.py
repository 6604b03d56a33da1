from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from foldgauge.errors import InputError
from foldgauge.structures.compare import compare, compute_dockq
from foldgauge.structures.native import Native
from foldgauge.structures.residues import MIRROR_SLOT

from ..proteins import (
    join_chains,
    make_protein,
    make_trimer,
    move_rigidly,
    pack_against,
    translate_structure,
)


def make_homotrimer():
    a = make_protein()
    b = pack_against(a, a, (1, 0, 0))
    return join_chains(a, b, pack_against(b, b, (0, 1, 0)))


def perturb_chains(native, amplitude, seed=0):
    """Rotate and translate each chain, add coordinate noise, and reverse the chain order."""
    rng, chains = np.random.default_rng(seed), []
    for rows in native.chain_rows.values():
        chain, rotation = (
            native[rows],
            Rotation.from_rotvec(rng.normal(0, amplitude / 20, 3)).as_matrix(),
        )
        center = chain.ca.mean(axis=0)
        atoms = (chain.atoms - center) @ rotation + center + rng.normal(0, amplitude, 3)
        chains.append(replace(chain, atoms=(atoms + rng.normal(0, 0.15, atoms.shape)).round(3)))
    return join_chains(*chains[::-1])


def remove_symmetric_atoms(structure):
    asymmetric = (MIRROR_SLOT[structure.types] == np.arange(14))[:, :, None]
    return replace(structure, atoms=np.where(asymmetric, structure.atoms, np.nan))


# DockQ 2.1.3 on these structures as PDB files: overall, then fnat, iRMSD and LRMSD by interface.
EXPECTED_DOCKQ = {
    (make_trimer, 0.5): (0.9714, {"AB": (1.0, 0.487, 1.605), "AC": (1.0, 0.288, 0.667)}),
    (make_trimer, 3): (0.5432, {"AB": (0, 2.611, 9.704), "AC": (1.0, 0.898, 3.697)}),
    (make_homotrimer, 1): (0.8070, {"AB": (0.75, 0.603, 1.614), "BC": (0.75, 1.178, 2.876)}),
    (make_homotrimer, 6): (0.1781, {"AB": (0.25, 3.105, 10.568), "BC": (0, 7.779, 16.968)}),
}
# biotite 1.6.0, which renames no atoms: `lddt`, and the same with `exclude_same_chain`.
EXPECTED_LDDT = {0.5: (0.9859, 0.9131), 3: (0.9349, 0.4569)}


@pytest.mark.parametrize(("make_native", "amplitude"), EXPECTED_DOCKQ)
def test_dockq_matches_dockq_package(make_native, amplitude):
    overall, by_interface = EXPECTED_DOCKQ[make_native, amplitude]
    actual = compute_dockq(perturb_chains(make_native(), amplitude), make_native())
    assert actual.dockq == pytest.approx(overall, abs=2e-4)
    assert {
        "".join(interface.native_chains): interface[3:6] for interface in actual.interfaces
    } == {chains: pytest.approx(values, abs=2e-3) for chains, values in by_interface.items()}
    assert actual == compare(perturb_chains(make_native(), amplitude), make_native()).docking


@pytest.mark.parametrize("amplitude", EXPECTED_LDDT)
def test_compare_lddt_matches_biotite(amplitude):
    result = compare(
        perturb_chains(make_trimer(), amplitude), remove_symmetric_atoms(make_trimer())
    )
    assert (result.lddt, result.docking.interface_lddt) == pytest.approx(
        EXPECTED_LDDT[amplitude], abs=2e-4
    )


def test_dockq_is_zero_for_detached_antigen_with_grouped_antibody():
    native = make_trimer()
    model = move_rigidly(
        join_chains(native[:60], native[60:100], translate_structure(native[100:], 100))
    )
    assert compare(model, native).docking.dockq > 0.3
    (interface,) = compute_dockq(model, Native(native, ["A,B"])).interfaces
    assert interface.native_chains == ("A+B", "C")
    assert (interface.fnat, interface.interface_lddt) == (0, 0)
    assert interface.ligand_rmsd == pytest.approx(100 * np.sqrt(3))
    assert interface.dockq < 0.01


def test_compare_selects_grouped_copy_in_crystal():
    native = make_trimer()
    parts = [native[rows] for rows in native.chain_rows.values()]
    crystal = join_chains(
        *parts, *(translate_structure(chain, 200) for chain in parts), names="ABCHLX"
    )
    assert compare(native, Native(crystal, "HL")).chains == "A:H B:L C:X"


@pytest.mark.parametrize(
    ("groups", "cause"), [("A,Z", "no chain Z"), (["AB", "BC"], "twice"), ("A,B,C", "no interface")]
)
def test_native_rejects_invalid_groups(groups, cause):
    with pytest.raises(InputError, match=cause):
        Native(make_trimer(), groups)


def test_native_sites_include_terminal_oxygen_contact():
    native = join_chains(make_protein(), translate_structure(make_protein(1), 500))
    ca, c, o = native.atoms[39, 1:4]
    axis = (c - ca) / np.linalg.norm(c - ca)
    oxt = c + Rotation.from_rotvec(np.pi * axis).apply(o - c)
    atoms = native.atoms.copy()
    atoms[40, 1] = oxt + 4.9 * (oxt - c) / np.linalg.norm(oxt - c)
    atoms[:39] -= 500
    native = replace(native, atoms=atoms)
    assert not Native(native).sites
    assert Native(replace(native, terminal=np.arange(80) == 39)).sites[0].contacts.tolist() == [
        [39, 40]
    ]
