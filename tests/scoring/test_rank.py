import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import foldgauge
from foldgauge.cli import main
from foldgauge.cli.scoring import resolve_esm_option
from foldgauge.errors import InputError
from foldgauge.scoring.annotation import write_annotated
from foldgauge.scoring.grouping import assign_target_ids
from foldgauge.scoring.rank import score_files
from foldgauge.structures.structure import concatenate_structures
from foldgauge.structures.write import to_pdb

from ..proteins import join_chains, make_protein, move_rigidly, save_pdb, translate_structure


@pytest.fixture(autouse=True)
def change_to_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_cli(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return pd.read_csv(io.StringIO(result.stdout)) if result.stdout else None, result.stderr


def test_score_ranks_models_within_each_target(tmp_path):
    for seed in range(2):
        for noise in (40, 0):
            save_pdb(make_protein(seed, noise), tmp_path / f"models/{seed}-{noise}.pdb")
    table, _ = run_cli("score", "models", "--threshold", 8, "--residues", "residues.csv")
    assert ",".join(table) == (
        "file,model,rank,predicted_rmsd,lower_90,upper_90,predicted_gdt,predicted_lddt,"
        "probability_below,target,residues,evidence,predicted_dockq,iptm,ipsae,job"
    )
    assert table["file"].str[7:-4].tolist() == ["0-0", "0-40", "1-0", "1-40"]
    assert (table["target"].tolist(), table["rank"].tolist()) == ([1, 1, 2, 2], [1, 2, 1, 2])
    assert ((table["probability_below"] > 0.5) == (table["predicted_rmsd"] < 8)).all()
    by_residue = foldgauge.score("models", by="residue").round(4)
    written = pd.read_csv("residues.csv", keep_default_na=False)
    assert written.to_numpy().tolist() == by_residue.to_numpy().tolist()
    assert len(written) == table["residues"].sum() == 160


def test_assign_target_ids_groups_by_sequence_in_any_chain_order():
    first, second = make_protein(0), translate_structure(make_protein(1), 50)
    mutant = replace(first, types=np.where(np.arange(40) == 20, first.types[0], first.types))
    models = [
        first,
        second,
        first[5:30],
        mutant,
        join_chains(first, second),
        join_chains(second, first),
    ]
    assert assign_target_ids([*models, join_chains(first, first)]) == [1, 2, 1, 1, 3, 3, 4]


def create_similar_models():
    return [move_rigidly(make_protein(torsion_noise=2, decoy=decoy), decoy) for decoy in range(3)]


def test_consensus_ranks_outlier_last_and_separates_targets():
    models = [
        *create_similar_models(),
        create_similar_models()[0][4:],
        make_protein(torsion_noise=50),
        make_protein(1),
    ]
    baseline = foldgauge.score(models).sort_values("file", ignore_index=True)
    table = foldgauge.score(models, consensus=True).sort_values("file", ignore_index=True)
    assert table["consensus"][:4].min() > table["consensus"][4]
    assert (table["predicted_rmsd"] != baseline["predicted_rmsd"]).tolist() == [True] * 5 + [False]
    assert table["evidence"].tolist() == ["geometry+consensus"] * 5 + ["geometry"]
    assert table["consensus"][5] == table["predicted_gdt"][5]


def test_consensus_excludes_native_file_from_references(tmp_path):
    for index, model in enumerate([*create_similar_models(), make_protein(torsion_noise=30)]):
        save_pdb(model, tmp_path / f"models/{index}.pdb")
    columns = ["consensus", "predicted_rmsd", "upper_90"]
    before = foldgauge.score("models", consensus=True).set_index("file")[columns]
    save_pdb(make_protein(), tmp_path / "models/native.pdb")
    after = foldgauge.score("models", consensus=True).set_index("file")[columns]
    assert after.loc[before.index].to_numpy() == pytest.approx(before.to_numpy())


def test_consensus_is_independent_of_worker_count(monkeypatch):
    models = [make_protein(torsion_noise=9, decoy=decoy) for decoy in range(7)]
    baseline = foldgauge.score(models, consensus=True)
    monkeypatch.setattr("foldgauge.scoring.heads.consensus._MODELS_PER_TASK", 2)
    monkeypatch.setattr("foldgauge.scoring.heads.consensus._MIN_PARALLEL_MODELS", 2)
    assert foldgauge.score(models, consensus=True, workers=2).equals(baseline)


@pytest.fixture(scope="module")
def halves(crystal):
    """Split a fold into two halves, which pack like a real interface."""
    return crystal[:68], crystal[71:]


def dock_halves(halves, offset=0.0, rotation=None):
    first, second = halves
    if rotation is not None:
        center = second.ca.mean(axis=0)
        second = replace(second, atoms=(second.atoms - center) @ rotation + center)
    return concatenate_structures([first, translate_structure(second, offset)])


def test_score_ranks_native_interface_first_and_reports_detached_chain(halves, tmp_path):
    save_pdb(dock_halves(halves), tmp_path / "poses/right.pdb")
    save_pdb(dock_halves(halves, (9, 9, 9), np.diag([-1.0, -1, 1])), tmp_path / "poses/wrong.pdb")
    save_pdb(dock_halves(halves, (100, 0, 0)), tmp_path / "poses/apart.pdb")
    table, notes = run_cli("score", "poses", "--interfaces", "interfaces.csv")
    correct, incorrect, detached = table.itertuples()
    assert [correct.file, detached.file] == ["poses/right.pdb", "poses/apart.pdb"]
    assert (
        correct.predicted_dockq
        > 0.49
        > 0.23
        > incorrect.predicted_dockq
        > detached.predicted_dockq
        == 0
    )
    assert detached.predicted_lddt < correct.predicted_lddt
    assert detached.predicted_gdt < 0.55
    true_rmsd = foldgauge.compare("poses/right.pdb", "poses/apart.pdb")["rmsd"][0]
    assert detached.lower_90 < true_rmsd < detached.upper_90
    assert notes == "Note: poses/apart.pdb: chain B does not touch the rest\n"
    interfaces = pd.read_csv("interfaces.csv")
    assert interfaces["contacts"].gt(0).tolist() == [True, True, False, False]
    assert interfaces["partner"].isna().tolist() == [False, False, True, True]


def test_score_is_invariant_to_chain_order_and_names(halves):
    models = [dock_halves(halves, offset) for offset in (0, 0.3, 2)]
    swapped = [join_chains(model[68:], model[:68], names="XY") for model in models]
    tables = [
        foldgauge.score(batch, consensus=True) for batch in (models, [models[0], *swapped[1:]])
    ]
    first, second = (table.select_dtypes("number").to_numpy() for table in tables)
    assert first == pytest.approx(second, abs=2e-3, nan_ok=True)
    assert tables[0]["consensus"].is_monotonic_decreasing


def test_score_uses_iptm_unless_disabled(halves, tmp_path):
    for index, iptm in enumerate((0.15, 0.92)):
        save_pdb(dock_halves(halves), tmp_path / f"job/x_model_{index}.pdb")
        confidence = {
            "iptm": iptm,
            "pair_chains_iptm": {"0": {"0": 1, "1": iptm}, "1": {"0": iptm, "1": 1}},
        }
        (tmp_path / f"job/confidence_x_model_{index}.json").write_text(json.dumps(confidence))
    table, _ = run_cli("score", "job")
    assert table["iptm"].tolist() == [0.92, 0.15]
    assert table["evidence"].tolist() == ["geometry+iptm"] * 2
    assert table["predicted_dockq"][0] > 0.49 > 0.23 > table["predicted_dockq"][1]
    assert run_cli("score", "job", "--confidence", "none")[0]["predicted_dockq"].nunique() == 1


def test_resolve_esm_option_returns_consumed_model_argument(tmp_path):
    (tmp_path / "a.pdb").touch()
    assert resolve_esm_option("a.pdb", ("b.pdb",)) == (True, ("a.pdb", "b.pdb"))
    assert resolve_esm_option("models", ()) == (True, ("models",))
    assert resolve_esm_option("folder", ("models",)) == ("folder", ("models",))


def test_annotate_writes_predicted_lddt_as_b_factors(tmp_path):
    model = save_pdb(make_protein(), tmp_path / "model.pdb")
    run_cli("score", model, "--annotate", "copies")
    copy, expected = (
        foldgauge.read_structure("copies/model.pdb"),
        foldgauge.score(model, by="residue"),
    )
    assert copy.b_factors[:, 1] == pytest.approx(100 * expected["predicted_lddt"], abs=0.01)
    assert foldgauge.score("copies")["evidence"][0] == "geometry"


def test_write_annotated_stays_in_output_directory_and_preserves_other_files(tmp_path):
    with zipfile.ZipFile(tmp_path / "models.zip", "w") as archive:
        archive.writestr("../../../escape.pdb", to_pdb(make_protein()))
    paths = [tmp_path / "models.zip", save_pdb(make_protein(1), tmp_path / "a/escape.pdb")]
    write_annotated(paths, score_files(paths), tmp_path / "out")
    assert len(list((tmp_path / "out").rglob("escape.pdb"))) == 2
    with pytest.raises(InputError, match="would replace"):
        write_annotated(paths[1], score_files(paths[1]), tmp_path / "a")
    save_pdb(make_protein(2), tmp_path / "b/escape.pdb")
    with pytest.raises(InputError, match="not an annotated copy"):
        write_annotated(paths[1], score_files(paths[1]), tmp_path / "b")
