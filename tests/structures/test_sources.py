import gzip
import pickle
import shutil
from pathlib import Path

import pytest

from foldgauge.errors import InputError
from foldgauge.structures import batch
from foldgauge.structures.read import find_entries, read_structure
from foldgauge.structures.sources import LIMITS, InputProblem, Limits, find_sources
from foldgauge.structures.targets import infer_target_id, read_natives

from ..proteins import create_tar, format_atom_lines, make_protein, save_pdb, translate_structure

ATOM_LINE = b"ATOM      1  CA  GLY A   1       0.000   0.000   0.000"


@pytest.fixture
def model_directory(tmp_path):
    model_directory = tmp_path / "T1"
    (model_directory / "more").mkdir(parents=True)
    (model_directory / "server_TS1").write_bytes(ATOM_LINE)
    (model_directory / "more/b.pdb.gz").write_bytes(gzip.compress(b"two"))
    (model_directory / ".DS_Store").write_text("hidden")
    (model_directory / "ranking.json").write_text("{}")
    return model_directory


def create_archive(model_directory, archive_format):
    return (
        shutil.make_archive(str(model_directory.parent / "models"), archive_format, model_directory)
        if archive_format
        else model_directory
    )


@pytest.mark.parametrize("archive_format", [None, "tar", "gztar", "bztar", "xztar", "zip"])
def test_find_sources_is_equal_for_directory_and_archives(model_directory, archive_format):
    path = create_archive(model_directory, archive_format)
    expected = {f"{path}/more/b.pdb.gz": b"two", f"{path}/server_TS1": ATOM_LINE}
    assert dict(find_sources(path)) == expected


@pytest.mark.parametrize("archive_format", [None, "gztar", "zip"])
def test_find_sources_applies_limits_after_decompression(model_directory, archive_format):
    (model_directory / "bomb.pdb.gz").write_bytes(gzip.compress(b"A" * 10**6))
    path = create_archive(model_directory, archive_format)
    sources = list(find_sources(path, Limits(file_bytes=10**5)))
    (problem,) = [item for item in sources if isinstance(item, InputProblem)]
    assert str(problem) == f"{path}/bomb.pdb.gz: over the limit of 0.1 MB a file"
    assert len(sources) == 3
    with pytest.raises(InputError, match="unpacked"):
        list(find_sources(path, Limits(total_bytes=10**5)))
    with pytest.raises(InputError, match="2 files"):
        list(find_sources(path, Limits(files=2)))


def test_find_sources_reports_unreadable_paths_and_continues(model_directory, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "cut.gz").write_bytes(gzip.compress(b"text" * 100)[:-10])
    paths = [tmp_path / name for name in ("absent", "empty", "cut.gz", "T1/server_TS1")]
    absent, empty, truncated, valid = find_sources(paths)
    assert "No such file" in absent.reason
    assert "no structure files" in empty.reason
    assert "can't be unpacked" in truncated.reason
    assert valid.content == ATOM_LINE


def test_find_entries_numbers_duplicate_names_and_keeps_extension(tmp_path):
    parts = [
        "\n".join(format_atom_lines(translate_structure(make_protein(), offset)))
        for offset in (0, 300)
    ]
    content = "\nEND\n".join(parts).encode()
    (path := tmp_path / "a.tar").write_bytes(create_tar([("T1.pdb1.gz", content)] * 2))
    names = [f"{path}/T1.pdb1.gz{number}" for number in ("", " (2)", " (3)", " (4)")]
    entries = list(find_entries([path, path]))
    assert [item.name for item in entries] == names
    assert [item.name for item in find_sources([path, path])] == names
    assert [len(item.load_models(LIMITS)) for item in entries] == [1] * 4
    with pytest.raises(InputError, match=r"a second native of the target T1$"):
        read_natives(path)


@pytest.mark.parametrize("workers", [1, 2])
def test_map_models_preserves_order_across_tasks(tmp_path, small_tasks, workers):
    for index, residues in enumerate([40, 60, 80]):
        save_pdb(make_protein(residues=residues), tmp_path / f"{index}.pdb")
    (tmp_path / "1b.pdb").write_text("404")
    counts = []
    results, problems = batch.map_models(len, tmp_path, LIMITS, workers, counts.append)
    assert [item.value for item in results] == [40, 60, 80]
    assert [Path(item.file).name for item in problems] == ["1b.pdb"]
    assert counts == [1, 2, 2, 3]


def test_map_models_raises_limit_error_with_busy_workers(tmp_path, small_tasks):
    for index in range(30):
        save_pdb(make_protein(residues=40), tmp_path / f"{index}.pdb")
    with pytest.raises(InputError, match=r"^over the limit of 25 files$"):
        batch.map_models(len, tmp_path, Limits(files=25), workers=2)


def test_read_natives_supports_nested_and_flat_layouts(tmp_path):
    for name in ("sets/T1/native.pdb", "sets/T1/model.pdb", "flat/T1.pdb", "flat/T11.pdb"):
        save_pdb(make_protein(), tmp_path / name)
    assert list(read_natives(tmp_path / "sets")) == ["T1"]
    targets = read_natives(tmp_path / "flat")
    assert infer_target_id(str(Path("T11/decoys/x.pdb")), targets) == "T11"
    assert infer_target_id("T11TS042_1", targets) == "T11"
    assert infer_target_id("job.zip/fold_t11_model_0.cif", targets) == "T11"
    with pytest.raises(InputError, match="no native"):
        infer_target_id("T2/x.pdb", targets)


JOBS = {
    "AlphaFold Server": (
        ["fold_j_model_0.cif", "fold_j_model_1.cif"],
        ["templates/fold_j_template_hit_0_chains_a.cif"],
        ["fold_j_full_data_0.json", "terms_of_use.md", "msas/fold_j_paired_msa_chains_a.a3m"],
    ),
    "AlphaFold 2": (["ranked_0.pdb"], [], ["features.pkl", "msas/pdb_hits.sto", "slurm-7.out"]),
    "ColabFold": (
        ["j_unrelaxed_rank_001.pdb"],
        ["j_env/templates_101/1abc.cif"],
        ["j.done.txt", "log.txt", "j_env/pdb70.m8", "j_env/templates_101/pdb70_a3m.ffdata"],
    ),
    "ColabFold's notebook": (["j/j_unrelaxed_rank_001.pdb"], ["j/template/1abc.cif"], []),
    "Zipped on Windows": (["j\\model_0.cif"], ["j\\Templates\\1abc.cif"], []),
    "Boltz": (
        ["predictions/j/j_model_0.cif"],
        [],
        ["lightning_logs/version_0/events.out.tfevents.1.host.2.0", "processed/mols/j.pkl"],
    ),
    "OpenFold3": (
        ["j/seed_1/j_seed_1_sample_1_model.cif"],
        ["template_data/template_structures/1abc.cif"],
        ["j/seed_1/timing.json", "summary.txt"],
    ),
    "AlphaPulldown": (["ranked_0.cif"], [], ["ranked_0_local_pairwise_qa.cif", "result.pkl.xz"]),
    "Chai": (["pred.model_idx_0.cif"], ["templates/1abc.cif.gz"], ["msas/ab.aligned.pqt"]),
}


@pytest.mark.parametrize("archive_format", [None, "zip"])
@pytest.mark.parametrize("predictor", JOBS)
def test_map_models_reads_only_models_of_predictor_job(tmp_path, caplog, predictor, archive_format):
    caplog.set_level("INFO", logger="foldgauge")
    models, templates, others = JOBS[predictor]
    job = tmp_path / "templates/job"  # Only names below the input path are filtered.
    for name in [*models, *templates, *others]:
        save_pdb(make_protein(), job / name)
    for name in others:
        (job / name).write_text("Query 1/1\n")
    (tmp_path / "msa").mkdir()
    (tmp_path / "msa/uniref.a3m").write_text(">101\nMKV")
    shutil.make_archive(str(job / "out"), "gztar", tmp_path / "msa")
    path = create_archive(job, archive_format)
    results, problems = batch.map_models(len, path, LIMITS)
    assert (sorted(item.file for item in results), problems) == (
        [f"{path}/{name}" for name in models],
        [],
    )
    assert caplog.messages == (["Dropped 1 template"] if templates else [])


@pytest.mark.parametrize("archive_format", [None, "xztar", "zip"])
def test_side_files_are_listed_and_read_after_pickling(tmp_path, archive_format):
    job = save_pdb(make_protein(), tmp_path / "job/decoys/m.pdb").parents[1]
    (job / "confidence").mkdir()
    (job / "confidence/pae.json.gz").write_bytes(gzip.compress(b"[1]"))
    (job / "decoys/m.npz").write_bytes(b"PK")
    (job / "decoys/large.json").write_text(" " * 10**6)
    origin = read_structure(create_archive(job, archive_format), Limits(file_bytes=10**5)).origin
    side_files = pickle.loads(pickle.dumps(origin.side_files))
    assert (
        side_files.model,
        sorted(side_files.list_paths()),
        list(side_files.list_paths("absent")),
    ) == (
        "m.pdb",
        ["large.json", "m.npz"],
        [],
    )
    assert [side_files.read(name) for name in side_files.list_paths("../confidence").values()] == [
        b"[1]"
    ]
    assert side_files.read("m.npz") == b"PK"
    with pytest.raises(InputError, match="over the limit"):
        side_files.read("large.json")


def test_map_models_continues_after_unexpected_exception(tmp_path):
    for residues in (40, 60, 80):
        save_pdb(make_protein(residues=residues), tmp_path / f"{residues}.pdb")
    results, (problem,) = batch.map_models(lambda model: 20 // (len(model) - 60), tmp_path, LIMITS)
    assert [item.value for item in results] == [-1, 1]
    assert "60.pdb: internal error, ZeroDivisionError" in str(problem)


def test_map_models_splits_large_file_by_model(tmp_path, small_tasks, monkeypatch):
    models = [format_atom_lines(make_protein(residues=residues)) for residues in (40, 60, 80)]
    models.insert(1, ["ATOM      1  CA  GLY A   1     nothing"])
    (tmp_path / "all.pdb").write_text("\nEND\n".join(map("\n".join, models)))
    monkeypatch.setattr(batch, "_MIN_SPLIT_BYTES", 1)
    tasks = []

    def parallel_map(function, items, workers, inherited):
        for item in items:
            tasks.append(pickle.dumps(item))
            yield function(pickle.loads(tasks[-1]))

    monkeypatch.setattr(batch, "iterate_parallel_map", parallel_map)
    results, (problem,) = batch.map_models(len, tmp_path, LIMITS, workers=2)
    assert [(item.model, item.value) for item in results] == [(1, 40), (3, 60), (4, 80)]
    assert problem.model == 2
    assert len(tasks) == 4
    assert sum(map(len, tasks)) < 1.1 * (tmp_path / "all.pdb").stat().st_size
