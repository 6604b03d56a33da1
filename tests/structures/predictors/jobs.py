"""Builds jobs in each predictor's layout."""

import json
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from foldgauge.scoring.confidence.ipsae import compute_pair_ipsae
from foldgauge.structures.predictors import read_confidence
from foldgauge.structures.read import read_structure

from ...proteins import format_atom_lines, make_protein, translate_structure

RESIDUES = 20
PLDDT = np.linspace(98, 90, RESIDUES).round(2)
BOTH_PLDDT = np.tile(PLDDT, 2)
PAIR = ("B", "A")
EMPTY_CONFIDENCE = (None, {}, {}, [])


def format_chain(name, offset):
    chain = replace(
        translate_structure(make_protein()[:RESIDUES], offset), chains=np.full(RESIDUES, name)
    )
    lines = format_atom_lines(chain)
    return [*(f"{line[:60]}{PLDDT[int(line[22:26]) - 1]:6.2f}" for line in lines), "TER"]


def format_residue(record, residue, chain, number, atoms):
    return [
        f"{record:6}{1:5}  {atom:3} {residue:>3} {chain}{number:4}    "
        f"{50 + 2 * index:8.3f}{5 * number:8.3f}{ord(chain):8.3f}  1.00 90.00"
        for index, atom in enumerate(atoms)
    ]


DIMER = format_chain("B", 0) + format_chain("A", 12)


def make_pae(error=1.0, size=2 * RESIDUES):
    """Return a constant PAE. With 20 residues per chain, ipSAE is 1 / (1 + error²)."""
    return np.full((size, size), error)


def write_files(directory, files):
    for name, content in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            path.write_bytes(content)
        elif name.endswith(".json"):
            path.write_text(
                json.dumps(content, default=np.ndarray.tolist, indent=len(name) % 2 or None)
            )
        elif name.endswith(".npz"):
            np.savez_compressed(path, **content)
        elif name.endswith(".npy"):
            np.save(path, content)
        else:
            path.write_text("\n".join(content))


class InterfaceConfidence(NamedTuple):
    iptm: float | None
    pair_iptm: dict
    pair_ipsae: dict
    notes: list


def read_interface_confidence(structure):
    confidence = read_confidence(structure)
    pair_ipsae = compute_pair_ipsae(structure, confidence)
    return InterfaceConfidence(confidence.iptm, confidence.pair_iptm, pair_ipsae, confidence.notes)


def write_and_read(directory, model, files, lines=DIMER):
    write_files(directory, {model: lines, **files})
    return read_interface_confidence(read_structure(directory / model))


def create_job(predictor, sample, iptm, errors):
    """Return a sample's model name and side files, in the format of `predictor`."""
    summary = {"iptm": iptm, "chain_pair_iptm": [[0.9, iptm], [iptm, 0.9]]}
    full = {
        "contact_probs": make_pae(0),
        "pae": errors,
        "token_chain_ids": np.repeat(PAIR, RESIDUES),
    }
    scores = {"plddt": BOTH_PLDDT, "pae": errors, "iptm": iptm}
    tag = f"rank_00{sample}_alphafold2_multimer_v3_model_1_seed_00{sample}"
    asymmetric_iptm = [[0.9, 0.1], [iptm, 0.9]]
    return {
        "server": (
            f"fold_x_model_{sample}.cif",
            {
                f"fold_x_summary_confidences_{sample}.json": summary,
                f"fold_x_full_data_{sample}.json": full,
            },
        ),
        "alphafold3": (
            f"x_seed-{sample}_sample-0_model.cif",
            {
                f"x_seed-{sample}_sample-0_summary_confidences.json": summary,
                f"x_seed-{sample}_sample-0_confidences.json": full,
            },
        ),
        "alphafold3.0.0": (
            f"seed-1_sample-{sample}/model.cif",
            {
                f"seed-1_sample-{sample}/summary_confidences.json": summary,
                f"seed-1_sample-{sample}/confidences.json": full,
            },
        ),
        "colabfold": (f"x_relaxed_{tag}.pdb", {f"x_scores_{tag}.json": scores}),
        "colabfold1.3": (
            f"x_relaxed_rank_{sample}_model_2.pdb",
            {f"x_unrelaxed_rank_{sample}_model_2_scores.json": scores},
        ),
        "boltz": (
            f"fold_x_model_{sample}.pdb",
            {
                f"confidence_fold_x_model_{sample}.json": {
                    "iptm": iptm,
                    "complex_plddt": 0.94,
                    "pair_chains_iptm": {
                        i: dict(enumerate(row)) for i, row in enumerate(asymmetric_iptm)
                    },
                },
                f"pae_fold_x_model_{sample}.npz": {"pae": errors},
            },
        ),
        "chai": (
            f"msa_pred.model_idx_{sample}.cif",
            {
                f"msa_scores.model_idx_{sample}.npz": {
                    "iptm": [iptm],
                    "per_chain_pair_iptm": [asymmetric_iptm],
                },
                f"msa_pae.model_idx_{sample}.npz": {"pae": errors},
            },
        ),
        "protenix": (
            f"x_seed_4_sample_{sample}.cif",
            {
                f"x_seed_4_summary_confidence_sample_{sample}.json": summary | {"plddt": 94.0},
                f"x_seed_4_full_data_sample_{sample}.json": {
                    "token_pair_pae": errors,
                    "token_asym_id": np.repeat([0, 1], RESIDUES),
                },
            },
        ),
        "openfold3": (
            f"x_seed_4_sample_{sample}_model.cif",
            {
                f"x_seed_4_sample_{sample}_confidences_aggregated.json": {
                    "iptm": iptm,
                    "chain_pair_iptm": {"(A, B)": iptm},
                },
                f"x_seed_4_sample_{sample}_confidences.npz": {"pae": errors},
            },
        ),
        "rf3": (
            f"x_seed-0_sample-{sample}_model.cif",
            {
                f"x_seed-0_sample-{sample}_summary_confidences.json": {
                    "iptm": iptm,
                    "overall_plddt": 0.94,
                },
                f"x_seed-0_sample-{sample}_confidences.json": {
                    "pae": errors,
                    "token_chain_ids": np.repeat(["B_1", "A_1"], RESIDUES),
                    "atom_plddts": [
                        round(float(line[60:66]) / 100, 2) for line in DIMER if line != "TER"
                    ],
                },
            },
        ),
        "alphapulldown": (
            f"x_and_{sample}/ranked_0.pdb",
            {
                f"x_and_{sample}/ranking_debug.json": {
                    "iptm+ptm": {"model_1": 0.5},
                    "iptm": {"model_1": iptm},
                    "order": ["model_1"],
                },
                f"x_and_{sample}/confidence_model_1.json": {"confidenceScore": BOTH_PLDDT},
                f"x_and_{sample}/pae_model_1.json": [{"predicted_aligned_error": errors}],
            },
        ),
        "alphafold_db": (
            "AF-1-model_v1.cif",
            {
                "AF-1-confidence_v1.json": {"confidenceScore": BOTH_PLDDT},
                "AF-1-predicted_aligned_error_v1.json": {
                    "predicted_aligned_error": errors,
                    "chains": [
                        {"label_asym_id": name, "sequenceStart": 1, "sequenceEnd": RESIDUES}
                        for name in PAIR
                    ],
                },
            },
        ),
    }[predictor]


PREDICTORS = [
    "server",
    "alphafold3",
    "alphafold3.0.0",
    "colabfold",
    "colabfold1.3",
    "boltz",
    "chai",
    "protenix",
    "openfold3",
    "rf3",
    "alphapulldown",
]
