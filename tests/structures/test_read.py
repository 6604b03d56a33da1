import io
from dataclasses import replace

import numpy as np
import pytest

from foldgauge.errors import FileFormatError, InputError, LimitExceededError
from foldgauge.structures.compare import compare
from foldgauge.structures.geometry import compute_backbone_torsions
from foldgauge.structures.io.extraction import extract_protein
from foldgauge.structures.read import parse_models, read_structure
from foldgauge.structures.residues import NAMES
from foldgauge.structures.sources import Limits
from foldgauge.structures.write import to_pdb

from ..proteins import (
    format_atom_lines,
    make_protein,
    pack_against,
    parse_structures,
    to_mmcif,
    translate_structure,
)

D_NAMES = "DAL DAR DSG DAS DCY DGN DGL GLY DHI DIL DLE DLY MED DPN DPR DSN DTH DTR DTY DVA"
WATER = "HETATM 9001  O   HOH A 901      50.000  50.000  50.000  1.00 20.00           O"
CALCIUM = "HETATM 9002 CA    CA A 902      55.000  50.000  50.000  1.00 20.00          CA"
FREE_GLYCINE = "HETATM 9003  CA  GLY A 903      60.000  50.000  50.000  1.00 20.00           C"


def add_hydrogens(lines):
    return [record for line in lines for record in (line, f"{line[:12]} HB2{line[16:66]}")]


def add_alternate_locations(lines):
    second = [f"{line[:16]}B{line[17:30]}   1.000{line[38:]}" for line in lines]
    return [
        record
        for line, b in zip(lines, second, strict=True)
        for record in (f"{line[:16]}A{line[17:]}", b)
    ]


def substitute_selenomethionine(lines):
    return [
        f"HETATM{line[6:]}".replace("MET", "MSE").replace(" SD ", "SE  ") if "MET" in line else line
        for line in lines
    ]


def format_minimal_mmcif(lines):
    columns = ["label_atom_id", "label_comp_id", "auth_asym_id", "label_seq_id"]
    header = [f"_atom_site.{name}" for name in [*columns, "Cartn_x", "Cartn_y", "Cartn_z"]]
    return ["data_x", "loop_", *header, *(line[12:54] for line in lines)]


def modify_arginines(lines):
    return [f"HETATM{line[6:]}".replace("ARG", "Q9X") if "ARG" in line else line for line in lines]


def format_modified_mmcif(declaration):
    return [*format_minimal_mmcif(modify_arginines(format_atom_lines(make_protein()))), declaration]


TERMINI = {1: "N", 40: "C"}
DIALECTS = {
    "CASP headers": lambda lines: [
        "PFRMAT TS",
        "TARGET T1",
        "MODEL  1",
        "PARENT N/A",
        *lines,
        "END",
    ],
    "no occupancy, B or element": lambda lines: [line[:54] for line in lines],
    "blank chain": lambda lines: [f"{line[:21]} {line[22:]}" for line in lines],
    "line numbers for charges": lambda lines: [f"{line[:72]}1ABC 153" for line in lines],
    "insertion codes": lambda lines: [
        f"{line[:22]}{int(line[22:26]) // 2:4}{' A'[int(line[22:26]) % 2]}{line[27:]}"
        for line in lines
    ],
    "ligands": lambda lines: [*lines, "TER", WATER, CALCIUM, FREE_GLYCINE],
    "force-field names": lambda lines: [
        line.replace("HIS", "HSD").replace("CD1 ILE", "CD  ILE") for line in lines
    ],
    "Windows": lambda lines: "\ufeff" + "\r\n".join(lines),
    "hydrogens": add_hydrogens,
    "alternate locations": add_alternate_locations,
    "selenomethionine": substitute_selenomethionine,
    "mmCIF with few columns": format_minimal_mmcif,
    "mmCIF": lambda _: to_mmcif(make_protein()),
    "Amber's termini": lambda lines: [
        f"{line[:17]}{end}{line[17:20]}{line[21:]}"
        if (end := TERMINI.get(int(line[22:26])))
        else line
        for line in lines
    ],
    "GROMACS names": lambda lines: "\n".join(lines).replace("HIS ", "HISE").replace("LYS ", "LYSH"),
    "phosphates and sugars": lambda lines: (
        "\n".join(lines).replace("TYR", "Y1P").replace("THR ", "THP2").replace("ASN", "NLN")
    ),
    "selenocysteine": lambda lines: "\n".join(lines).replace(" SG ", "SE  ").replace("CYS", "SEC"),
    "MODRES": lambda lines: ["MODRES 1ABC Q9X A   21  ARG", *modify_arginines(lines)],
    "_chem_comp parent": lambda _: format_modified_mmcif(
        "_chem_comp.id Q9X _chem_comp.mon_nstd_parent_comp_id ARG"
    ),
    "_chem_comp type": lambda _: format_modified_mmcif(
        "_chem_comp.id Q9X _chem_comp.type 'L-peptide linking'"
    ),
    "_pdbx_struct_mod_residue": lambda _: format_modified_mmcif(
        "_pdbx_struct_mod_residue.label_comp_id Q9X _pdbx_struct_mod_residue.parent_comp_id ARG"
    ),
    "mmCIF with a long chain name": lambda _: to_mmcif(make_protein()).replace(
        " A 1\n", " 'chain no. 1' 1\n"
    ),
    "mmCIF with an odd table": lambda _: (
        to_mmcif(make_protein()) + "_refine.ls_d_res_high é _cell.length_a x"
    ),
    "mmCIF with a broken table": lambda _: to_mmcif(make_protein()) + "loop_ _a.b _a.c 1 2 3",
    "mmCIF without a block": lambda lines: format_minimal_mmcif(lines)[1:],
    "mmCIF in capitals": lambda _: to_mmcif(make_protein()).upper(),
    "chain in columns 21 and 22": lambda lines: [f"{line[:20]}AB{line[22:]}" for line in lines],
    "chain that shifts the columns": lambda lines: [f"{line[:21]}A12{line[22:]}" for line in lines],
    "serial that shifts the columns": lambda lines: [
        f"ATOM  1{line[6:].replace(' ', '0', 5 - len(line[6:11].strip()))}" for line in lines
    ],
    "number that shifts the columns": lambda lines: [
        f"{line[:22]}{10_000 + int(line[22:26])}{line[26:]}" for line in lines
    ],
    "side chains at the end": lambda lines: sorted(
        lines, key=lambda line: line[13:16].strip() not in ("N", "CA", "C", "O")
    ),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_parse_gives_same_protein_for_every_dialect(dialect):
    (actual,) = parse_structures(DIALECTS[dialect](format_atom_lines(make_protein())))
    assert actual.sequence == make_protein().sequence
    np.testing.assert_allclose(actual.atoms, make_protein().atoms, atol=1e-9)


@pytest.mark.parametrize("between", [["ENDMDL", "MODEL        2"], ["END", "PFRMAT TS", "MODEL 2"]])
def test_parse_preserves_model_order(between):
    first, second = make_protein(), make_protein(torsion_noise=20)
    models = parse_structures(
        ["MODEL 1", *format_atom_lines(first), *between, *format_atom_lines(second), "END"]
    )
    np.testing.assert_allclose([model.ca for model in models], [first.ca, second.ca])


def test_parse_requires_ter_between_distant_chains_of_same_name():
    first, second = (
        format_atom_lines(make_protein()),
        format_atom_lines(translate_structure(make_protein(), 40)),
    )
    (dimer,) = parse_structures([*first, "TER", *second])
    assert np.flatnonzero(~dimer.linked).tolist() == [39]
    assert np.isnan(compute_backbone_torsions(dimer)[39:41, :2]).tolist() == [
        [False, True],
        [True, False],
    ]
    with pytest.raises(InputError, match="appears twice"):
        parse_structures([*first, *second])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("<html>Not found</html>", "not a PDB or mmCIF file"),
        ("\0\1\2", "binary"),
        (WATER, "no amino acids"),
        (" " + format_atom_lines(make_protein())[0], "no coordinates"),
        (FREE_GLYCINE[:45], "no coordinates"),
        (FREE_GLYCINE.replace(" ", "\N{NO-BREAK SPACE}"), "no-break spaces"),
        (FREE_GLYCINE.replace("  60.000", "     nan"), "no coordinates"),
        (FREE_GLYCINE.replace("  60.000", "********"), "no coordinates"),
        (FREE_GLYCINE.replace("  60.000", "-1060.000"), "shifted"),
        (FREE_GLYCINE.replace("  50.000  1", "-1050.000  1"), "shifted"),
        ("data_x\nloop_\n_atom_site.id\n_atom_site.Cartn_x\n1", "Wrong number of values"),
    ],
)
def test_parse_reports_cause_for_invalid_text(text, cause):
    with pytest.raises(FileFormatError, match=cause):
        parse_structures(text)


def test_extract_protein_rejects_coincident_or_excess_atoms():
    with pytest.raises(InputError, match="on top of each other"):
        parse_structures(to_pdb(replace(make_protein(), atoms=make_protein().atoms * 0)))
    with pytest.raises(LimitExceededError, match="100 atoms"):
        extract_protein(parse_models(to_pdb(make_protein()).encode())[0], Limits(model_atoms=100))


def test_parse_rejects_millions_of_short_lines():
    with pytest.raises(InputError, match="too short"):
        parse_structures(FREE_GLYCINE + "\n" * 2 * 10**6)


def format_dimer_lines():
    return format_atom_lines(make_protein()), format_atom_lines(
        pack_against(make_protein(), make_protein(), (1, 0, 0))
    )


def test_parse_reads_charmm_segments_as_chains():
    first, second = (
        format_atom_lines(make_protein()),
        format_atom_lines(translate_structure(make_protein(), 40)),
    )
    (dimer,) = parse_structures(
        [f"{line[:72]}PROA" for line in first] + [f"{line[:72]}PROB" for line in second]
    )
    assert {name: len(rows) for name, rows in dimer.chain_rows.items()} == {"PROA": 40, "PROB": 40}


def test_parse_reads_packed_copy_as_second_chain():
    first, second = format_dimer_lines()
    assert list(parse_structures(first + second)[0].chain_rows) == ["A", "A-2"]


def test_read_structure_merges_models_if_packed_or_named_as_assembly(tmp_path):
    first, packed = format_dimer_lines()
    distant, ensemble = (
        format_atom_lines(translate_structure(make_protein(), 200)),
        format_atom_lines(make_protein(torsion_noise=3)),
    )
    sizes = {}
    for name, second in (("beside", packed), ("apart", distant), ("ensemble", ensemble)):
        for suffix in ("pdb", "pdb1"):
            path = tmp_path / f"{name}.{suffix}"
            path.write_text("\n".join(["MODEL 1", *first, "ENDMDL", "MODEL 2", *second]))
            sizes.setdefault(name, []).append(len(read_structure(path)))
    assert sizes == {"beside": [80, 80], "apart": [40, 80], "ensemble": [40, 40]}


def test_read_structure_rejects_assembly_with_corrupt_model(tmp_path):
    first, second = format_dimer_lines()
    path = tmp_path / "dimer.pdb1"
    path.write_text("\n".join(["MODEL 1", *first, "ENDMDL", "MODEL 2", *second])[:-40])
    with pytest.raises(InputError, match="MODEL 2 of the assembly: no coordinates"):
        read_structure(path)


def test_origin_counts_dropped_components_and_tokens():
    lines = (
        add_hydrogens(modify_arginines(format_atom_lines(make_protein()))[:3])
        + modify_arginines(format_atom_lines(make_protein()))[3:]
    )
    (actual,) = parse_structures([*lines, "TER", WATER, CALCIUM, FREE_GLYCINE])
    assert actual.origin.dropped == {
        ("ligand", "CA"): 1,
        ("ligand", "GLY"): 1,
        ("water", ""): 1,
        ("hydrogen", ""): 3,
    }
    tokens = [11 if letter == "R" else 1 for letter in make_protein().sequence]
    origin = actual.origin
    assert np.where(origin.standard, 1, origin.heavy_atoms).tolist() == [*tokens, 1, 1]
    assert actual.places.tolist() == list(range(40))


def test_require_all_atoms_rejects_d_protein_and_unk_chain():
    text = "\n".join(format_atom_lines(make_protein()))
    mirrored = unknown = text
    for name, d_name in zip(NAMES, D_NAMES.split(), strict=True):
        mirrored, unknown = mirrored.replace(name, d_name), unknown.replace(name, "UNK")
    assert parse_structures(mirrored)[0].sequence == make_protein().sequence
    assert parse_structures(unknown)[0].sequence == "G" * 40
    for text, cause in ((mirrored, "D-amino acids"), (unknown, "UNK")):
        with pytest.raises(InputError, match=cause):
            parse_structures(text)[0].require_all_atoms()
    with pytest.raises(InputError, match="D-amino acids, and the native's chain A of L"):
        compare(parse_structures(mirrored)[0], make_protein())


@pytest.mark.parametrize(
    ("pdb", "method", "expected"),
    [
        ("EXPDTA    SOLUTION NMR", "X-RAY DIFFRACTION", True),
        ("EXPDTA    THEORETICAL MODEL", "THEORETICAL MODEL", False),
    ],
)
def test_origin_detects_experimental_method(pdb, method, expected):
    lines = format_atom_lines(make_protein())
    for text in ([pdb, *lines], [*format_minimal_mmcif(lines), f"_exptl.method '{method}'"]):
        assert parse_structures(text)[0].origin.experimental == expected


def test_read_structure_selects_plddt_among_modelcif_metrics():
    columns = ["metric_id", "label_asym_id", "label_seq_id", "metric_value"]
    text = [
        *(
            line.replace("auth_asym", "label_asym")
            for line in format_minimal_mmcif(format_atom_lines(make_protein()))
        ),
        "loop_ _ma_qa_metric.id _ma_qa_metric.type _ma_qa_metric.mode",
        "1 distance local 2 pLDDT local",
        "loop_",
        *(f"_ma_qa_metric_local.{name}" for name in columns),
        *(f"{metric} A {number} {metric * number}" for metric in (1, 2) for number in range(1, 40)),
    ]
    actual = read_structure(io.StringIO("\n".join(text)))
    np.testing.assert_array_equal(actual[37:].plddt, [76, 78, np.nan])
