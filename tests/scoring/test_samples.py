import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from foldgauge.scoring.grouping import assign_target_ids
from foldgauge.scoring.rank import score_files
from foldgauge.structures.read import find_entries
from foldgauge.structures.structure import concatenate_structures

from ..proteins import make_protein, save_pdb, translate_structure


@pytest.fixture(autouse=True)
def change_to_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_models(directory, decoys):
    for name, decoy in decoys.items():
        save_pdb(make_protein(torsion_noise=20, decoy=decoy), directory / name)


TAG = "rank_001_alphafold2_ptm_model_1_seed_000"
# For each layout: its files as {name: coordinates}, and those that represent a sample.
LAYOUTS = {
    "AlphaFold 2": (
        {"ranked_0.pdb": 0, "ranked_0.cif": 0, "relaxed_model_2.pdb": 0, "unrelaxed_model_2.pdb": 1}
        | {"ranked_1.pdb": 2, "unrelaxed_model_1.pdb": 2, "unrelaxed_model_1.cif": 2},
        ["ranked_0.cif", "ranked_1.pdb"],
    ),
    "AlphaFold 2 without its ranking": (
        {"j_ranked_0.pdb": 0, "j_relaxed_model_2.pdb": 0, "j_unrelaxed_model_2.pdb": 1},
        ["j_relaxed_model_2.pdb"],
    ),
    "AlphaFold 3": (
        {"j_model.cif": 1}
        | {f"seed-1_sample-{n}/j_seed-1_sample-{n}_model.cif": n for n in range(2)},
        [f"seed-1_sample-{n}/j_seed-1_sample-{n}_model.cif" for n in range(2)],
    ),
    "AlphaPulldown": (
        {"ranked_0_model.cif": 0, "seed-1_sample-0/model.cif": 0},
        ["seed-1_sample-0/model.cif"],
    ),
    "AlphaFold 3 without its best sample": (
        {"j_model.cif": 1, "seed-1_sample-0/model.cif": 0},
        ["j_model.cif", "seed-1_sample-0/model.cif"],
    ),
    "ColabFold": (
        {f"j_unrelaxed_{TAG}.r0.pdb": 0, f"j_unrelaxed_{TAG}.pdb": 1, f"j_relaxed_{TAG}.pdb": 2},
        [f"j_relaxed_{TAG}.pdb"],
    ),
    "Protenix": (
        {f"seed_{n}/predictions/j_sample_0.cif": n for n in range(2)},
        [f"seed_{n}/predictions/j_sample_0.cif" for n in range(2)],
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_score_gives_one_row_per_sample_with_job_name(layout, tmp_path):
    decoys, expected = LAYOUTS[layout]
    save_models(tmp_path / "j", decoys)
    (tmp_path / "j/ranking_debug.json").write_text('{"order": ["model_2", "model_1"]}')
    for path in ("j", shutil.make_archive("j", "zip", "j")):
        ranking = score_files(path)
        assert sorted(ranking.table["file"]) == [f"{path}/{name}" for name in expected]
        assert set(ranking.table["job"]) == {"j"}
        assert bool(ranking.notes()) == (len(expected) < len(decoys))


def test_score_separates_jobs_with_equal_file_names(tmp_path):
    save_models(tmp_path, {"a/ranked_0.pdb": 0, "b/ranked_0.pdb": 0, "design_7.pdb": 0})
    assert sorted(score_files(tmp_path).table["job"]) == ["a", "b", "design_7"]


def test_score_names_job_after_displayed_name_of_archive(tmp_path):
    save_models(tmp_path / "j", {"ranked_0.pdb": 0})
    (entry,) = find_entries(shutil.make_archive("temporary", "zip", "j"))
    assert score_files(entry._replace(name="kinase.zip/ranked_0.pdb")).table["job"][0] == "kinase"


def test_consensus_does_not_count_duplicates_as_agreement(tmp_path):
    save_models(tmp_path / "unique", {"a.pdb": 0, "b.pdb": 1, "c.pdb": 2})
    save_models(tmp_path / "copies", {"a.pdb": 0, "b.pdb": 0})
    expected, actual = (
        score_files(paths, consensus=True).table.set_index("file")[["consensus", "predicted_rmsd"]]
        for paths in ("unique", ["unique", "copies"])
    )
    assert actual.loc[expected.index].to_numpy() == pytest.approx(expected.to_numpy())
    assert actual.loc["copies/a.pdb"].tolist() == pytest.approx(
        expected.loc["unique/a.pdb"].tolist()
    )


def save_dimer(crystal, path, offset, iptm=None, pae=None):
    save_pdb(
        concatenate_structures([crystal[:68], translate_structure(crystal[71:], offset)]), path
    )
    if iptm is not None:
        path.with_name(f"confidence_{path.stem}.json").write_text(json.dumps({"iptm": iptm}))
    if pae is not None:
        np.savez(path.with_name(f"pae_{path.stem}.npz"), pae=np.full((137, 137), pae))


@pytest.mark.parametrize("consensus", [False, True])
def test_model_without_interface_confidence_cannot_win(consensus, crystal, tmp_path):
    save_dimer(crystal, tmp_path / "j/x_model_0.pdb", 0, iptm=0.2)
    save_dimer(crystal, tmp_path / "j/x_model_1.pdb", 0.1, iptm=0.1)
    save_dimer(crystal, tmp_path / "j/copy.pdb", 0)
    save_dimer(crystal, tmp_path / "j/relaxed.pdb", 0.05)
    ranking = score_files("j", consensus=consensus)
    assert ranking.table["file"].tolist() == ["j/x_model_0.pdb", "j/x_model_1.pdb", "j/relaxed.pdb"]
    assert ranking.table["predicted_dockq"].idxmax() == 2
    assert ranking.notes() == [
        "j/x_model_0.pdb: its copy copy.pdb gets no row",
        "j/relaxed.pdb: the confidence files beside it are not used: none has its name",
        "j/relaxed.pdb: no ipTM: ranked after the models that have it",
    ]


def test_notes_count_missing_files_of_all_samples(crystal, tmp_path):
    for index in range(3):
        save_dimer(crystal, tmp_path / f"j/fold_x_model_{index}.pdb", 0)
    assert score_files("j").notes() == [
        f"j/fold_x_model_0.pdb and 2 more: fold_x_{name}_0.json is not used: it is missing"
        for name in ("summary_confidences", "full_data")
    ]


def test_models_are_ranked_without_ipsae_if_one_lacks_pae(crystal, tmp_path):
    save_dimer(crystal, tmp_path / "j/x_model_0.pdb", 0, iptm=0.8, pae=9.0)
    save_dimer(crystal, tmp_path / "j/x_model_1.pdb", 0, iptm=0.7)
    save_dimer(crystal, tmp_path / "j/x_model_2.pdb", 0, iptm=0.6, pae=1.0)
    table = score_files("j").table
    assert table["iptm"].tolist() == [0.8, 0.7, 0.6]
    assert table["predicted_dockq"][0] < table["predicted_dockq"][1]


def test_chain_without_plddt_cannot_win_unless_experimental(crystal):
    plain = replace(crystal, origin=None, b_factors=None)
    plddt = 40.0 - np.arange(len(crystal)) % 3
    experimental = replace(crystal, origin=replace(crystal.origin, experimental=True))
    table = score_files([plain, replace(plain, plddt=plddt), experimental]).table
    assert table["file"][2] == "structure 1"
    assert table["evidence"].tolist() == ["geometry", "geometry+plddt", "geometry"]
    assert table["predicted_gdt"][2] > table["predicted_gdt"][1]


def test_assign_target_ids_matches_truncated_models_to_their_designs(crystal):
    rng = np.random.default_rng(0)
    designs = []
    for _ in range(300):
        types = crystal.types.copy()
        types[30:110:4] = rng.integers(20, size=20)
        designs.append(replace(crystal, types=types))
    expected = list(range(1, 301)) * 2
    gapped = np.r_[3:60, 63:140]
    for first, second in [
        (slice(None), slice(4, None)),
        (slice(9, None), slice(-9)),
        (slice(None), gapped),
    ]:
        models = [design[rows] for rows in (first, second) for design in designs]
        assert assign_target_ids(models) == expected
