import io
import json
from dataclasses import replace
from pathlib import Path

import gemmi
import numpy as np
import pytest
from scipy.spatial import KDTree

import foldgauge
from foldgauge.errors import InputError, InputWarning
from foldgauge.scorer_training.datasets import distortions
from foldgauge.scoring.domain_selection import (
    find_pae_domains,
    find_rigid_domains,
    merge_docked_domains,
)
from foldgauge.scoring.trimmed_system import select_molecules
from foldgauge.structures.write import to_pdb

from ..proteins import (
    create_zip,
    format_atom_lines,
    join_chains,
    pack_against,
    save_pdb,
    to_mmcif,
    translate_structure,
)
from .test_rank import run_cli
from .test_scorer import set_plddt

X_AXIS = np.array([1.0, 0, 0])


@pytest.fixture(autouse=True)
def change_to_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def format_atom(name, residue, chain, number, position, record="HETATM", b_factor=20):
    element = name if name == residue else name[0]
    coordinates = "".join(f"{value:8.3f}" for value in position)
    label = f"{name:<4} {residue:>3} {chain}{number:4}"
    return f"{record:<6}    1 {label}    {coordinates}  1.00{b_factor:6.2f}{element:>12}"


def format_strand(chain, start):
    return [
        format_atom(name, "DA", chain, index + 1, start + (6 * index + offset) * X_AXIS, "ATOM")
        for index in range(4)
        for name, offset in (("P", 0), ("C1'", 2.5), ("O3'", 4.4))
    ]


@pytest.fixture(scope="module")
def system_text(crystal):
    """5EEP with a phosphorylated threonine, and other molecules in and out of contact."""
    positions = crystal.atoms[:-5][crystal.present[:-5]]
    right, top = positions[positions[:, 0].argmax()], positions[positions[:, 2].argmax()]
    row = crystal.sequence.index("T", 20)
    lines = format_atom_lines(crystal[:row])
    lines += [
        line.replace("THR", "TPO").replace("ATOM  ", "HETATM")
        for line in format_atom_lines(crystal[row : row + 1])
    ]
    lines.append(format_atom("P", "TPO", "A", crystal.numbers[row], crystal.atoms[row, 5] + 0.9))
    lines += [*format_atom_lines(crystal[row + 1 :]), "TER"]
    # Only the first nucleotide of D touches the protein, and E touches only D.
    for chain, offset in (("D", (4, 0, 0)), ("E", (16, 3, 0)), ("F", (100, 0, 0))):
        lines += [*format_strand(chain, right + offset), "TER"]
    for name, residue, number, height in [
        ("C1", "ATP", 1, 4),
        ("O1", "ATP", 1, 5.4),
        ("MG", "MG", 2, 7.5),
        ("ZN", "ZN", 3, 60),
        ("C1", "GOL", 4, 70),
        ("O1", "GOL", 4, 71.4),
    ]:
        position = top + np.array([0, 0, height])
        lines.append(format_atom(name, residue, "L", number, position, b_factor=50))
    return "\n".join([*lines, format_atom("O", "HOH", "W", 1, top + 2), "END"])


@pytest.fixture(scope="module")
def dimer(crystal):
    return join_chains(
        crystal, pack_against(crystal, translate_structure(crystal, 25 * X_AXIS), X_AXIS)
    )


def list_atoms(structure):
    return {
        (site.chain.name, site.residue.name, site.residue.seqid.num, site.atom.name): (
            site.atom.element.name,
            *np.round(site.atom.pos.tolist(), 3),
        )
        for site in structure[0].all()
    }


def create_block_pae(labels):
    return np.where(labels[:, None] == labels, 2.0, 25.0)


def test_trim_removes_low_confidence_terminus_and_reports_ranges(crystal, tmp_path):
    plddt = np.where(np.arange(len(crystal)) < 115, 96.0, 30) - np.arange(len(crystal)) % 3
    model = distortions.add_smooth_noise(crystal, np.random.default_rng(0))
    model = replace(
        set_plddt(crystal, plddt),
        atoms=np.where(plddt[:, None, None] > 50, crystal.atoms, model.atoms),
    )
    trimmed = foldgauge.trim(model, "core.cif", confidence="plddt")
    core = foldgauge.read_structure("core.cif")
    assert 95 < len(core) <= 117
    assert core.numbers.max() <= crystal.numbers[116]
    assert core.b_factors[:, 1] == pytest.approx(8 * np.pi**2 / 3 * trimmed.errors**2, abs=0.01)
    selection = trimmed.parts.iloc[0]
    spans = [span[2:].split("-") for span in selection["ranges"].split()]
    assert [n for a, b in spans for n in range(int(a), int(b) + 1)] == core.numbers.tolist()
    assert (
        selection["predicted_rmsd"]
        < foldgauge.score(model, confidence="plddt")["predicted_rmsd"][0]
    )
    assert (
        foldgauge.score("core.cif")["evidence"][0] == "geometry"
    )  # These B-factors are not pLDDT.


def test_trim_selects_fraction_and_rejects_empty_selection(crystal, tmp_path):
    model = save_pdb(crystal, tmp_path / "model.pdb")
    parts, _ = run_cli("trim", model, "-o", "half.pdb", "--keep", 0.5)
    assert 70 <= parts["residues"][0] == len(foldgauge.read_structure("half.pdb")) < 80
    assert (
        "fewer than 10 residues"
        in run_cli("trim", model, "-o", "no.pdb", "--max-error", 0.1, status=1)[1]
    )
    assert not (tmp_path / "no.pdb").exists()
    assert "also an input" in run_cli("trim", model, "-o", model, status=2)[1]
    assert "use .pdb or .cif" in run_cli("trim", model, "-o", "core.bcif", status=2)[1]


def test_find_rigid_domains_splits_weakly_connected_folds(crystal):
    width = np.ptp(crystal.ca[:, 0])
    domains = find_rigid_domains(np.r_[crystal.ca, crystal.ca + np.array([width - 3, 0, 0])])
    first, second = domains
    assert (first >= 140).sum() + (second < 140).sum() <= 4  # Boundary residues are ambiguous.
    assert len(find_rigid_domains(crystal.ca)) == 1


@pytest.mark.parametrize("output", ["core.pdb", "core.cif.gz"])
def test_trim_writes_input_atoms_of_touching_molecules(system_text, output):
    trimmed = foldgauge.trim(io.StringIO(system_text), output, keep=1)
    expected = {
        key: atom
        for key, atom in list_atoms(gemmi.read_pdb_string(system_text)).items()
        if key[0] != "F" and key[1] not in ("ZN", "GOL", "HOH")
    }
    assert {"TPO", "ATP", "MG", "DA"} <= {key[1] for key in expected}
    assert list_atoms(gemmi.read_structure(output)) == expected
    assert trimmed.parts["removed"][0] == "nucleic acid F:1-4; ligands GOL; ions ZN; waters 1"


def test_trim_declares_entities_and_sequence_gaps_in_mmcif(crystal, system_text):
    Path("model.pdb").write_text(system_text)
    parts, messages = run_cli("trim", "model.pdb", "-o", "core.cif", "--keep", 0.9)
    assert f"Removed {parts['removed'][0]}" in messages
    written = gemmi.read_structure("core.cif")
    entities = [(entity.polymer_type.name, len(entity.subchains)) for entity in written.entities]
    assert entities == [("PeptideL", 1), ("Dna", 2), ("Unknown", 1), ("Unknown", 1)]
    block = gemmi.cif.read("core.cif")[0]
    codes = block.find_values("_entity_poly.pdbx_seq_one_letter_code_can")
    assert list(codes) == [crystal.sequence, "AAAA"]
    sequence, protein = written.entities[0].full_sequence, written[0]["A"]
    assert len(protein) < len(sequence) == len(crystal)
    for residue in protein:
        assert crystal.numbers[residue.label_seq - 1] == residue.seqid.num
        assert sequence[residue.label_seq - 1] == residue.name


def test_trim_keeps_input_column_only_with_no_b_factors(crystal):
    plddt = 96.0 - np.arange(len(crystal)) % 3
    model = set_plddt(crystal, plddt)
    foldgauge.trim(model, "core.pdb", keep=1, b_factors=False)
    assert foldgauge.read_structure("core.pdb").b_factors[:, 1].tolist() == plddt.tolist()


@pytest.mark.parametrize(("has_plddt", "error"), [(True, 1.5 * np.exp(0.8)), (False, 1)])
def test_assign_b_factors_converts_ligand_plddt(system_text, has_plddt, error):
    text = system_text.replace("1.00  0.00", "1.00 90.00")
    structure = foldgauge.read_structure(io.StringIO(text))
    trimmed = select_molecules(structure, np.ones(len(structure), dtype=bool))
    atoms = trimmed.assign_b_factors(np.ones(len(structure)), has_plddt).system.atoms
    expected = 8 * np.pi**2 / 3 * error**2
    assert atoms.b_factors[atoms.residue_names == b"ATP"] == pytest.approx(expected)


def test_trim_writes_trailing_modified_residue_in_sequence_order(crystal, system_text):
    lines = sorted(system_text.split("TER")[0].splitlines(), key=lambda line: "TPO" in line)
    trimmed = foldgauge.trim(io.StringIO("\n".join(lines)), "core.pdb", keep=1)
    assert trimmed.parts["ranges"][0] == "A:8-147"
    numbers = [residue.seqid.num for residue in gemmi.read_pdb("core.pdb")[0]["A"]]
    assert numbers == crystal.numbers.tolist()


def test_select_molecules_keeps_cap_only_with_its_residue(crystal):
    cap = format_atom("C", "ACE", "A", 7, crystal.atoms[0, 0] - 0.77)
    structure = foldgauge.read_structure(io.StringIO("\n".join([cap, *format_atom_lines(crystal)])))
    rows = np.arange(len(crystal))
    assert select_molecules(structure, rows >= 0).describe_removed() == ""
    assert select_molecules(structure, rows >= 1).describe_removed() == "protein A:7-8"
    assert select_molecules(structure[:50], rows[:50] >= 0).describe_removed() == "protein A:58-147"


def test_trim_splits_domains_by_pae_and_writes_each_as_chain(crystal, system_text):
    Path("AF-X-F1-model_v4.pdb").write_text(system_text.split("TER")[0])
    rows = np.arange(len(crystal))
    pae = create_block_pae((rows >= 40) & (rows < 100))
    Path("AF-X-F1-predicted_aligned_error_v4.json").write_text(
        json.dumps([{"predicted_aligned_error": pae.tolist()}])
    )
    arguments = "trim", "AF-X-F1-model_v4.pdb", "-o", "core.pdb", "--keep", 1, "--split-domains"
    parts, _ = run_cli(*arguments)
    assert parts["ranges"].tolist() == ["A:8-147", "A:8-47 A:108-147", "A:48-107"]
    assert parts["chain"][1:].tolist() == ["A", "B"]
    numbers = [[residue.seqid.num for residue in chain] for chain in gemmi.read_pdb("core.pdb")[0]]
    assert numbers == [[*range(8, 48), *range(108, 148)], list(range(48, 108))]
    assert len(run_cli(*arguments, "--confidence", "none")[0]) == 2


def test_split_domains_moves_ligands_to_their_domain_and_keeps_strands(system_text):
    structure = foldgauge.read_structure(io.StringIO(system_text))
    trimmed = select_molecules(structure, np.ones(len(structure), dtype=bool))
    domains = np.array_split(np.arange(len(structure)), 4)
    content = trimmed.split_domains(domains).serialize("core.cif", b_factors=False)
    model = gemmi.read_structure_string(content)[0]
    assert [chain.name for chain in model] == list("ABCFDE")
    (chain,) = (chain for chain in model if chain[-1].name == "MG")
    protein = [atom.pos.tolist() for residue in chain.get_polymer() for atom in residue]
    assert KDTree(protein).query(chain[-2][0].pos.tolist())[0] == pytest.approx(4, abs=0.01)
    assert len({residue.seqid.num for residue in chain}) == len(chain)


def test_find_pae_domains_absorbs_small_communities_and_short_segments(crystal):
    labels = np.repeat([0, 1], 70)
    labels[30:32], labels[100:107] = 1, 2
    selected = np.arange(140) < 135
    pae = create_block_pae(labels)
    first, second = find_pae_domains(pae, crystal.ca, selected)
    assert set(range(70)) <= set(first)
    assert sorted([*first, *second]) == list(range(135))
    assert len(find_pae_domains(np.full((140, 140), 2.0), crystal.ca, selected)) == 1


@pytest.mark.parametrize(
    ("iptm", "pae", "domain_count"), [(0.92, 2, 1), (0.92, 9, 2), (0.1, 25, 2)]
)
def test_trim_merges_chains_only_if_docked(dimer, iptm, pae, domain_count):
    model = save_pdb(
        dimer,
        Path("job_unrelaxed_rank_001_alphafold2_multimer_v3_model_1_seed_000.pdb"),
    )
    matrix = np.minimum(create_block_pae(np.arange(280) < 140), pae)
    Path("job_scores_rank_001_alphafold2_multimer_v3_model_1_seed_000.json").write_text(
        json.dumps({"iptm": iptm, "pae": matrix.tolist()})
    )
    parts, messages = run_cli("trim", model, "-o", "core.pdb", "--keep", 1, "--split-domains")
    assert len(parts) - 1 == domain_count
    assert ("chains A, B may be docked incorrectly" in messages) == (domain_count == 2)
    written = gemmi.read_pdb("core.pdb")[0]
    assert len(written) == domain_count
    assert len({(chain.name, residue.seqid.num) for chain in written for residue in chain}) == 280


def test_trim_separates_detached_chain_without_confidence(crystal):
    with pytest.warns(InputWarning, match="may be docked incorrectly"):
        trimmed = foldgauge.trim(join_chains(crystal, translate_structure(crystal, 80)), keep=1)
    assert trimmed.parts["ranges"][1:].tolist() == ["A:8-147", "B:8-147"]


def test_merge_docked_domains_never_joins_two_domains_of_one_chain():
    points = np.outer(np.arange(30), X_AXIS)
    domains, chains = np.split(np.arange(30), 3), np.repeat([0, 1, 0], 10)
    merged = merge_docked_domains(domains, points, chains, {(0, 1)}, None)
    assert [len(rows) for rows in merged] == [20, 10]
    assert len(merge_docked_domains(domains, points, chains, set(), None)) == 3


def test_trim_writes_many_models_and_reports_unusable_one(crystal):
    for name in ("a/model.pdb", "b/model.pdb"):
        save_pdb(crystal, Path("jobs", name))
    Path("jobs/c.cif").write_text(to_mmcif(crystal))
    Path("jobs/two.pdb").write_text(to_pdb(crystal) * 2)
    Path("jobs/empty.pdb").touch()
    parts, messages = run_cli("trim", "jobs", "-o", "out", status=1)
    assert "empty.pdb" in messages
    names = ["a/model.trimmed.pdb", "b/model.trimmed.pdb", "c.trimmed.cif", "two.trimmed.pdb"]
    rows = parts[parts["part"] == "all"]
    assert rows["output"].tolist() == [f"out/{name}" for name in [*names, "two.2.trimmed.pdb"]]
    assert [len(foldgauge.read_structure(path)) for path in rows["output"]] == [*rows["residues"]]
    assert "must be a directory" in run_cli("trim", "jobs", "-o", "core.pdb", status=1)[1]
    assert "first of 2 models" in run_cli("trim", "jobs/two.pdb", "-o", "core.pdb")[1]
    with pytest.warns(InputWarning, match="empty.pdb"):
        assert len(foldgauge.trim("jobs", "out").parts) == len(parts)


def test_trim_keeps_archive_members_in_output_directory(crystal):
    members = dict.fromkeys(["../../model.pdb", "model.pdb"], to_pdb(crystal))
    Path("job.zip").write_bytes(create_zip(members))
    foldgauge.trim("job.zip", "out")
    names = sorted(path.name for path in Path("out").iterdir())
    assert names == ["model.trimmed.pdb", "model_.trimmed.pdb"]


def test_trim_never_replaces_an_input(crystal):
    model = save_pdb(crystal, Path("models/a.trimmed.pdb"))
    save_pdb(crystal, Path("models/a.pdb"))
    Path("link.pdb").symlink_to(model)
    for source, output in [
        (model, model),
        (model, "link.pdb"),
        (foldgauge.read_structure(model), model),
        (iter([model]), model),
        ("models", "models"),
    ]:
        with pytest.raises(InputError, match="also an input"):
            foldgauge.trim(source, output)
    assert model.read_text() == to_pdb(crystal)
