import bz2
import gzip
import io
import json
import lzma
import pickle
import shutil
import zipfile
from compression import zstd

import numpy as np
import pytest

from foldgauge.structures.predictors import parse, read_confidence
from foldgauge.structures.read import read_structure

from ...proteins import make_protein
from .jobs import (
    BOTH_PLDDT,
    DIMER,
    EMPTY_CONFIDENCE,
    PAIR,
    PLDDT,
    PREDICTORS,
    RESIDUES,
    create_job,
    format_chain,
    format_residue,
    make_pae,
    read_interface_confidence,
    write_and_read,
    write_files,
)


@pytest.mark.parametrize("predictor", PREDICTORS)
def test_read_confidence_matches_side_files_to_each_sample(predictor, tmp_path):
    # Chai-1 names its chains A, B, and writes no pLDDT that could confirm the order.
    notes = ["the confidence files name no chains: assuming the order A, B"] * (predictor == "chai")
    first, first_files = create_job(predictor, 1, 0.8, make_pae(1))
    second, second_files = create_job(predictor, 11, 0.3, make_pae(2))
    assert write_and_read(tmp_path, first, first_files | second_files) == (
        0.8,
        {PAIR: 0.8},
        {PAIR: 0.5},
        notes,
    )
    assert write_and_read(tmp_path, second, {}) == (
        0.3,
        {PAIR: 0.3},
        {PAIR: pytest.approx(0.2)},
        notes,
    )
    assert (
        write_and_read(tmp_path, create_job(predictor, 2, 0, None)[0], {})[:3]
        == EMPTY_CONFIDENCE[:3]
    )


def test_read_confidence_resolves_alphafold2_ranks(tmp_path):
    best, worst = "model_2_multimer_v3_pred_0", "model_1_multimer_v3_pred_0"
    files = {
        "ranking_debug.json": {"iptm+ptm": {worst: 0.3, best: 0.8}, "order": [best, worst]},
        f"pae_{best}.json": [
            {"predicted_aligned_error": make_pae(), "max_predicted_aligned_error": 31}
        ],
        f"confidence_{best}.json": {"confidenceScore": BOTH_PLDDT},
    }
    note = "ranking_debug.json has no ipTM: using 0.8 ipTM + 0.2 pTM instead"
    for name in ("ranked_0.pdb", f"relaxed_{best}.pdb", f"unrelaxed_{best}.cif"):
        assert write_and_read(tmp_path, name, files) == (0.8, {PAIR: 0.8}, {PAIR: 0.5}, [note])
    assert write_and_read(tmp_path, "ranked_1.pdb", {}) == (0.3, {PAIR: 0.3}, {}, [note])
    assert "doesn't list this model" in write_and_read(tmp_path, "ranked_2.pdb", {}).notes[0]
    stale = write_and_read(
        tmp_path, "ranked_0.pdb", {f"confidence_{best}.json": {"confidenceScore": BOTH_PLDDT - 1}}
    )
    assert stale == (
        None,
        {},
        {},
        [f"confidence_{best}.json is not used: its pLDDT differs from the model's"],
    )


@pytest.mark.parametrize("directory", ["decoys", "confidence", "decoys/confidence"])
@pytest.mark.parametrize(
    "input_path", ["job", "job.zip", "job.tar.gz", "job/decoys", "job/decoys/MODEL"]
)
def test_read_confidence_finds_side_files_in_directories_and_archives(
    directory, input_path, tmp_path
):
    model, files = create_job("server", 0, 0.8, make_pae())
    write_files(tmp_path / "job", {f"decoys/{model}": DIMER})
    write_files(tmp_path / "job" / directory, files)
    for archive_format in ("zip", "gztar"):
        shutil.make_archive(tmp_path / "job", archive_format, tmp_path, "job")
    structure = read_structure(tmp_path / input_path.replace("MODEL", model))
    assert read_interface_confidence(structure) == (0.8, {PAIR: 0.8}, {PAIR: 0.5}, [])


@pytest.mark.parametrize("modified_tokens", [10, 1], ids=["Boltz-1", "Boltz-2"])
def test_read_confidence_counts_ligand_nucleotide_and_modified_residue_tokens(
    modified_tokens, tmp_path
):
    phosphoserine = ["N", "CA", "CB", "OG", "C", "O", "P", "O1P", "O2P", "O3P"]
    lines = [
        *format_residue("HETATM", "LIG", "L", 1, ["C1", "C2", "O1"]),
        *format_residue("ATOM", "DA", "D", 1, ["P", "C1'"]),
        *format_residue("ATOM", "DT", "D", 2, ["P", "C1'"]),
        "TER",
        *format_residue("ATOM", "SEP", "B", 0, phosphoserine),
        *DIMER,
    ]
    errors = make_pae(0.0, 5 + modified_tokens + 2 * RESIDUES)
    alpha = 5 + (modified_tokens > 1)
    rows = np.r_[alpha, len(errors) - 2 * RESIDUES : len(errors)]
    errors[np.ix_(rows, rows)] = 3
    errors[alpha, -RESIDUES:] = 1
    matrix = np.arange(16).reshape(4, 4) / 20
    files = {
        "confidence_x_model_0.json": {
            "iptm": 0.2,
            "pair_chains_iptm": {i: dict(enumerate(row)) for i, row in enumerate(matrix)},
        },
        "pae_x_model_0.npz": {"pae": errors},
    }
    assert write_and_read(tmp_path, "x_model_0.pdb", files, lines) == (
        0.2,
        {PAIR: 0.7},
        {PAIR: 0.5},
        [],
    )


def test_read_confidence_maps_colabfold_pairs_by_chain_name(tmp_path):
    model, files = create_job("colabfold", 1, 0.5, make_pae(size=3 * RESIDUES))
    (scores,) = files.values()
    scores |= {"plddt": np.tile(PLDDT, 3), "pairwise_iptm": {"A-B": 0.1, "A-C": 0.2, "B-C": 0.3}}
    confidence = write_and_read(tmp_path, model, files, DIMER + format_chain("C", 24))
    assert confidence.pair_iptm == {("B", "A"): 0.1, ("A", "C"): 0.2, ("B", "C"): 0.3}


def test_read_confidence_is_empty_for_unknown_name(tmp_path):
    for name in ("docked.pdb", "model.pdb", "my_model_1.pdb"):
        assert write_and_read(tmp_path, name, {}) == EMPTY_CONFIDENCE
    assert read_interface_confidence(make_protein()) == EMPTY_CONFIDENCE


def test_read_confidence_reports_renamed_model_beside_confidence_files(tmp_path):
    confidence = write_and_read(tmp_path, "best.cif", create_job("server", 0, 0.8, make_pae())[1])
    assert confidence.notes == ["the confidence files beside it are not used: none has its name"]


@pytest.mark.parametrize(
    ("summary", "cause"),
    [
        ({"chain_pair_iptm": np.eye(3)}, "3 chains, and the model 2"),
        ({"iptm": 80}, "between 0 and 1"),
    ],
)
def test_read_confidence_reports_invalid_summary_and_uses_pae(summary, cause, tmp_path):
    model, files = create_job("server", 0, 0.8, make_pae())
    *values, (note,) = write_and_read(
        tmp_path, model, files | {"fold_x_summary_confidences_0.json": summary}
    )
    assert values == [None, {}, {PAIR: 0.5}]
    assert cause in note


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "missing"),
        (b"", "corrupt"),
        (b'{"pae": [[1, 2], [1', "corrupt"),
        (b'{"pae": [[1, 2], [1]]}', "unexpected type or shape"),
        (b'{"pae": [[]]}', "not a square"),
        pytest.param(b"[" * 100_000, "corrupt", id="nested"),
        ([1, 2], "corrupt"),
        ({}, "neither ipTM nor aligned errors"),
        ({"pae": "high"}, "unexpected type or shape"),
        ({"pae": make_pae(np.nan)}, "not a square"),
        ({"pae": make_pae(size=41)}, "41 tokens, and the model 40"),
        ({"pae": make_pae(), "token_chain_ids": ["A"] * 10 + ["B"] * 30}, "lengths"),
        (
            {"pae": make_pae(), "atom_plddts": [80] * (len(DIMER) - 2)},
            "pLDDT differs from the model's",
        ),
    ],
)
def test_read_confidence_reports_invalid_file_and_uses_valid_one(content, cause, tmp_path):
    model, files = create_job("server", 0, 0.8, make_pae())
    files["fold_x_full_data_0.json"] = content
    confidence = write_and_read(
        tmp_path, model, {name: value for name, value in files.items() if value is not None}
    )
    assert confidence[:3] == (0.8, {PAIR: 0.8}, {})
    (note,) = confidence.notes
    assert note.startswith("fold_x_full_data_0.json is not used: ")
    assert cause in note


def test_read_confidence_never_unpickles(tmp_path):
    for content in ({"iptm": np.array([0.8], object)}, pickle.dumps({"iptm": 0.8})):
        confidence = write_and_read(
            tmp_path, "pred.model_idx_0.cif", {"scores.model_idx_0.npz": content}
        )
        assert confidence.iptm is None
        assert confidence.notes == [
            "scores.model_idx_0.npz is not used: corrupt, or not plain NPZ data"
        ]


def test_read_confidence_checks_npz_size_before_decompression(tmp_path, monkeypatch):
    monkeypatch.setattr(parse, "MAX_NPZ_BYTES", 2**20)
    files = {"scores.model_idx_0.npz": {"iptm": np.zeros(2**18)}}
    assert (
        "over the limit of 1 MB" in write_and_read(tmp_path, "pred.model_idx_0.cif", files).notes[0]
    )


def test_read_confidence_reports_array_with_oversized_header_shape(tmp_path):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive, archive.open("iptm.npy", "w") as member:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**7, 10**7)}
        np.lib.format.write_array_header_1_0(member, header)
    files = {"scores.model_idx_0.npz": content.getvalue()}
    assert "corrupt" in write_and_read(tmp_path, "pred.model_idx_0.cif", files).notes[0]


def create_trimer(order, plddt_offsets=(0, 10, 20)):
    """Return the lines of the chains A, B and C in `order`. Their pLDDT differs by the offsets."""
    return [
        line if line == "TER" else f"{line[:60]}{float(line[60:]) - plddt_offsets[index]:6.2f}"
        for name in order
        for index in ["ABC".index(name)]
        for line in format_chain(name, 12 * index)
    ]


TRIMER_IPTM = [[1, 0.88, 0.12], [0.88, 1, 0.45], [0.12, 0.45, 1]]
TRIMER_PAE = np.kron([[0, 1, 2], [1, 0, 3], [2, 3, 0]], np.ones((RESIDUES, RESIDUES)))
TRIMER_PLDDT = np.r_[PLDDT, PLDDT - 10, PLDDT - 20]
TRIMER_JOBS = {
    "x_model.pdb": {
        "x_summary_confidences.json": {"chain_pair_iptm": TRIMER_IPTM},
        "x_confidences.json": {"pae": TRIMER_PAE, "token_chain_ids": np.repeat([*"ABC"], RESIDUES)},
    },
    "x_model_0.pdb": {
        "confidence_x_model_0.json": {
            "pair_chains_iptm": {i: dict(enumerate(row)) for i, row in enumerate(TRIMER_IPTM)}
        },
        "pae_x_model_0.npz": {"pae": TRIMER_PAE},
        "plddt_x_model_0.npz": {"plddt": TRIMER_PLDDT / 100},
    },
    "x_unrelaxed_model_1_seed_0.pdb": {
        "x_scores_model_1_seed_0.json": {
            "pairwise_iptm": {"A-B": 0.88, "A-C": 0.12, "B-C": 0.45},
            "pae": TRIMER_PAE,
            "plddt": TRIMER_PLDDT,
        }
    },
    "x_seed_1_sample_1_model.pdb": {
        "x_seed_1_sample_1_confidences_aggregated.json": {
            "chain_pair_iptm": {"(A, B)": 0.88, "(A, C)": 0.12, "(B, C)": 0.45}
        },
        "x_seed_1_sample_1_confidences.json": {
            "pae": TRIMER_PAE,
            "plddt": [float(line[60:]) for line in create_trimer("ABC") if line != "TER"],
        },
    },
}


@pytest.mark.parametrize("model", TRIMER_JOBS)
def test_read_confidence_follows_chain_names_in_reordered_model(model, tmp_path):
    confidence = write_and_read(tmp_path, model, TRIMER_JOBS[model], create_trimer("CAB"))
    assert confidence.pair_iptm == {("A", "B"): 0.88, ("C", "A"): 0.12, ("C", "B"): 0.45}
    assert confidence.pair_ipsae == pytest.approx(
        {("A", "B"): 0.5, ("C", "A"): 0.2, ("C", "B"): 0.1}
    )
    assert confidence.notes == []


def test_read_confidence_reports_assumed_chain_order(tmp_path):
    files = {"scores.model_idx_0.npz": {"per_chain_pair_iptm": [TRIMER_IPTM]}}
    confidence = write_and_read(tmp_path, "pred.model_idx_0.cif", files, create_trimer("CAB"))
    assert confidence.pair_iptm["A", "B"] == 0.88
    assert confidence.notes == ["the confidence files name no chains: assuming the order A, B, C"]


def test_read_confidence_skips_ligand_that_model_lists_last_or_lacks(tmp_path):
    rows = np.r_[0:RESIDUES, [RESIDUES] * 3, 2 * RESIDUES : 3 * RESIDUES]
    files = TRIMER_JOBS["x_model.pdb"] | {
        "x_confidences.json": {
            "pae": TRIMER_PAE[np.ix_(rows, rows)],
            "token_chain_ids": np.repeat([*"ABC"], RESIDUES)[rows],
        }
    }
    for ligand in ([], format_residue("HETATM", "LIG", "B", 1, ["C1", "C2", "O1"])):
        confidence = write_and_read(tmp_path, "x_model.pdb", files, create_trimer("AC") + ligand)
        assert confidence[1:] == ({("A", "C"): 0.12}, {("A", "C"): pytest.approx(0.2)}, [])


def test_read_confidence_counts_atoms_of_free_amino_acid(tmp_path):
    glycine = format_residue("HETATM", "GLY", "L", 1, ["N", "CA", "C", "O", "OXT"])
    pae = np.pad(make_pae(1.0), (5, 0), constant_values=30)
    files = {"confidence_x_model_0.json": {"iptm": 0.2}, "pae_x_model_0.npz": {"pae": pae}}
    confidence = write_and_read(tmp_path, "x_model_0.pdb", files, [*glycine, "TER", *DIMER])
    assert confidence == (0.2, {}, {PAIR: 0.5}, [])


def test_read_confidence_returns_pae_of_sliced_chain_in_both_alphafold_db_formats(tmp_path):
    pae = np.random.default_rng(0).integers(30, size=(RESIDUES, RESIDUES))
    rows, columns = np.indices(pae.shape).reshape(2, -1) + 1
    pairs = {"residue1": rows, "residue2": columns, "distance": pae.ravel()}
    for fields in (pairs, {"predicted_aligned_error": pae}):
        files = {"AF-P1-F1-predicted_aligned_error_v2.json": [fields]}
        write_files(tmp_path, files | {"AF-P1-F1-model_v2.pdb": format_chain("A", 0)})
        confidence = read_confidence(read_structure(tmp_path / "AF-P1-F1-model_v2.pdb")[3:9])
        assert confidence.pae.tolist() == pae[3:9, 3:9].tolist()


@pytest.mark.parametrize(
    ("suffix", "module"), [("zst", zstd), ("xz", lzma), ("bz2", bz2), ("gz", gzip)]
)
def test_read_confidence_decompresses_files_and_isolates_corrupt_one(suffix, module, tmp_path):
    model, files = create_job("alphafold3", 1, 0.8, make_pae())
    write_files(tmp_path / "job", {model: DIMER, **files})
    for path in list((tmp_path / "job").iterdir()):
        path.with_name(f"{path.name}.{suffix}").write_bytes(module.compress(path.read_bytes()))
        path.unlink()
    assert read_interface_confidence(read_structure(tmp_path / "job")) == (
        0.8,
        {PAIR: 0.8},
        {PAIR: 0.5},
        [],
    )
    (path,) = (tmp_path / "job").glob("*0_confidences.*")
    path.write_bytes(path.read_bytes()[:-20])
    archive = shutil.make_archive(tmp_path / "job", "tar", tmp_path, "job")
    confidence = read_interface_confidence(read_structure(archive))
    assert confidence[:3] == (0.8, {PAIR: 0.8}, {})
    assert "0_confidences.json is not used: can't be unpacked" in confidence.notes[0]


def test_parse_fields_exempts_any_large_array_from_json_limit(monkeypatch):
    monkeypatch.setattr(parse, "MAX_JSON_FIELD_BYTES", 1000)
    matrix = np.random.default_rng(0).integers(100, size=(100, 100)) / 4
    arrays = {"pde": matrix, "distance": matrix.ravel()}
    content = json.dumps(arrays, indent=4, default=np.ndarray.tolist).encode()
    fields = parse.parse_fields("x.json", content)
    assert all(np.array_equal(np.asarray(fields[key]), arrays[key]) for key in arrays)


def test_read_confidence_uses_modelcif_scores_of_alphafold_db_dimer(shared_directory):
    """The entry states ipTM 0.95, and ipSAE 0.921113 and 0.921295."""
    structure = read_structure(shared_directory / "cases/afdb-complex/entry.tar.xz")
    confidence = read_interface_confidence(structure)
    assert confidence == (
        0.95,
        {("A", "B"): 0.95},
        {("A", "B"): pytest.approx(0.9213, abs=1e-3)},
        [],
    )
    assert read_confidence(structure).pae.shape == (922, 922)


TRIALS = 60


def mutate_bytes(content, rng):
    start, stop = sorted(rng.integers(len(content), size=2))
    flipped = bytearray(content)
    flipped[start % rng.choice([150, len(content)])] = rng.integers(256)
    return [content[:stop], content[:start] + content[stop:], bytes(flipped)][rng.integers(3)]


def mutate_value(value, rng):
    """Replace or delete one element at a random depth."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    if not isinstance(value, dict | list) or not value or rng.random() < 0.15:
        replacements = [
            None,
            "A",
            -1,
            1e300,
            10**400,
            np.nan,
            True,
            [],
            [[]],
            {},
            {"A": 1},
            [1],
            ["A", "A"],
            [value],
        ]
        return replacements[rng.integers(len(replacements))]
    value = value.copy()
    key = list(value if isinstance(value, dict) else range(len(value)))[rng.integers(len(value))]
    if rng.random() < 0.2:
        del value[key]
    else:
        value[key] = mutate_value(value[key], rng)
    return value


@pytest.mark.parametrize("predictor", [*PREDICTORS, "alphafold_db"])
def test_read_confidence_returns_valid_values_for_mutated_files(predictor, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    model, files = create_job(predictor, 1, 0.8, make_pae())
    write_files(tmp_path, {model: DIMER, **files})
    structure = read_structure(tmp_path / model)
    noted_count = 0
    for _ in range(TRIALS):
        monkeypatch.setattr(parse, "_MIN_LAZY_BYTES", rng.choice([100, 10**6]))
        name = rng.choice(list(files))
        original = (tmp_path / name).read_bytes()
        if name.endswith(".json") and rng.random() < 0.7:
            write_files(tmp_path, {name: mutate_value(files[name], rng)})
        else:
            (tmp_path / name).write_bytes(mutate_bytes(original, rng))
        iptm, pair_iptm, pair_ipsae, notes = read_interface_confidence(structure)
        assert all(
            0 <= value <= 1 for value in [iptm or 0, *pair_iptm.values(), *pair_ipsae.values()]
        )
        assert all(note.isprintable() for note in notes)
        noted_count += bool(notes)
        (tmp_path / name).write_bytes(original)
    assert noted_count > TRIALS / 4


@pytest.mark.parametrize("case", ["reordered-chains", "openfold3", "zstd-output"])
def test_read_confidence_gives_same_values_for_trimer_in_each_layout(case, shared_directory):
    confidence = read_interface_confidence(read_structure(shared_directory / "cases" / case))
    pair_iptm = {"".join(sorted(pair)): iptm for pair, iptm in confidence.pair_iptm.items()}
    assert (confidence.iptm, pair_iptm) == (0.6, {"AB": 0.88, "AC": 0.12, "BC": 0.45})
    assert np.mean([*confidence.pair_ipsae.values()]) == pytest.approx(0.3546, abs=1e-4)


def test_read_confidence_accepts_rounded_plddt_of_rf3_model(shared_directory):
    confidence = read_interface_confidence(read_structure(shared_directory / "cases/rf3"))
    assert confidence[2:] == ({("A", "B"): pytest.approx(0.59, abs=0.005)}, [])
