import gzip
import io
from dataclasses import replace

import gemmi
import numpy as np
import pytest

from foldgauge.errors import InputError
from foldgauge.structures.io.atom_table import ERROR_REMARK
from foldgauge.structures.read import read_structure
from foldgauge.structures.serialization import serialize_system
from foldgauge.structures.system import build_system
from foldgauge.structures.write import (
    annotate_b_factors,
    require_replaceable,
    to_pdb,
)

from ..proteins import (
    format_atom_lines,
    join_chains,
    make_protein,
    parse_structures,
    to_mmcif,
    translate_structure,
)

ZINC = "HETATM 9002 ZN    ZN A 902      55.000  50.000  50.000  0.50 33.00          ZN2+"
VALUES = np.arange(40.0)


def read_content(content):
    return read_structure(io.BytesIO(content))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_annotate_pdb_changes_only_protein_b_factors_and_remark(newline):
    model = [*format_atom_lines(make_protein()), "TER", ZINC]
    lines = [
        "HEADER    CAF\xc9",
        "MODEL 1",
        *model,
        "ENDMDL",
        "MODEL 2",
        *model,
        "CONECT 9002    5",
        "END",
    ]
    annotated = annotate_b_factors(newline.join(lines).encode("latin-1"), {2: VALUES})
    written = annotated.decode("latin-1").split(newline)
    assert written.pop(1).startswith("REMARK  99 FOLDGAUGE")
    second = lines.index("MODEL 2")
    assert written == [
        f"{line[:60]}{int(line[22:26]) - 1:6.2f}{line[66:]}"
        if index > second and line.startswith("ATOM")
        else line
        for index, line in enumerate(lines)
    ]
    assert annotate_b_factors(annotated, {2: VALUES}) == annotated


def test_annotate_mmcif_preserves_other_values():
    text = (
        "# Terms of use\n" + to_mmcif(make_protein()[np.r_[:10, 15:40]]) + "_struct.title 'a # b'\n"
    )
    annotated = annotate_b_factors(text.encode(), {1: VALUES[:35]})
    before, after = (gemmi.cif.read_string(item) for item in (text, annotated.decode()))
    column = after[0].find_values("_atom_site.B_iso_or_equiv")
    assert sorted(set(map(float, column))) == VALUES[:35].tolist()
    for row in range(len(column)):
        column[row] = "0"
    assert after.as_string() == before.as_string()
    assert annotated.startswith(b"# Terms of use\n")


def test_annotate_adds_missing_b_factor_column():
    lines = [line[:54] for line in format_atom_lines(make_protein())]
    names = [
        "label_atom_id",
        "label_comp_id",
        "auth_asym_id",
        "auth_seq_id",
        "Cartn_x",
        "Cartn_y",
        "Cartn_z",
    ]
    table = [
        "data_x",
        "loop_",
        *(f"_atom_site.{name}" for name in names),
        *(line[12:] for line in lines),
    ]
    for text in (lines, table, [f"{line[:21]}ABC{line[22:]}" for line in lines]):
        content = "\n".join(text).encode()
        annotated = read_content(annotate_b_factors(content, {1: VALUES}))
        assert annotated.b_factors[:, 1].tolist() == VALUES.tolist()
        np.testing.assert_allclose(annotated.atoms, make_protein().atoms)
        assert (read_content(content).origin.annotated, annotated.origin.annotated) == (False, True)


def test_annotate_continues_values_across_assembly_models():
    text = "\n".join(
        [
            *format_atom_lines(make_protein()),
            "ENDMDL",
            *format_atom_lines(translate_structure(make_protein(), 50)),
        ]
    )
    models = parse_structures(annotate_b_factors(text.encode(), {1: np.arange(80.0)}).decode())
    assert [item.b_factors[-1, 1] for item in models] == [39, 79]


def test_require_replaceable_accepts_only_annotated_copy(tmp_path):
    path = tmp_path / "model.pdb"
    path.write_bytes(annotate_b_factors(to_pdb(make_protein()).encode(), {1: VALUES}))
    require_replaceable(path)
    path.write_text(to_pdb(make_protein()))
    with pytest.raises(InputError, match="not an annotated copy"):
        require_replaceable(path)


@pytest.mark.parametrize("name", ["part.pdb", "part.cif", "part.cif.gz"])
def test_serialize_system_preserves_atoms_and_numbers_of_slice(name):
    dimer = join_chains(
        make_protein(), translate_structure(make_protein(1), 40), names=["heavy", "light"]
    )
    part = replace(dimer, b_factors=np.full((80, 14), 7.0))[30:50]
    content = serialize_system(build_system(part), name)
    text = gzip.decompress(content) if "gz" in name else content
    assert (b"_atom_site" in text) == ("cif" in name)
    actual = read_content(content)
    np.testing.assert_allclose(actual.atoms, part.atoms, atol=1e-9)
    assert actual.numbers.tolist() == part.numbers.tolist()
    assert list(actual.chain_rows) == (["heavy", "light"] if "cif" in name else ["A", "B"])
    assert actual.b_factors[3, 1] == 7
    assert not actual.origin.annotated
    assert read_content(
        serialize_system(build_system(part), name, remark=ERROR_REMARK)
    ).origin.annotated


def test_serialize_system_keeps_alternate_locations_of_first_amino_acid_only():
    lines = to_pdb(make_protein()).splitlines()
    name = lines[1][17:20]
    labels = [f"A{name}", f"B{name}", "CMSE"]
    lines[1:2] = [lines[1][:16] + label + lines[1][20:] for label in labels]
    system = build_system(read_content("\n".join(lines).encode()))
    written = serialize_system(system, "model.pdb").decode().splitlines()
    assert [line[16:20] for line in written if line[16] != " "] == labels[:2]
