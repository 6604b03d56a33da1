from dataclasses import replace

import numpy as np
import pytest

from foldgauge.scoring.scorer import shipped_scorer
from foldgauge.structures.residues import CB, N

from ..proteins import (
    format_atom_lines,
    join_chains,
    make_protein,
    pack_against,
    parse_structures,
    translate_structure,
)

FIRST = make_protein()
SECOND = pack_against(FIRST, make_protein(1), (1, 0, 0))


def format_chain(structure, name="A", offset=0, has_oxt=False):
    labelled = replace(
        structure, chains=np.full(len(structure), name), numbers=structure.numbers + offset
    )
    lines = format_atom_lines(labelled)
    return [*lines, f"{lines[-1][:12]} OXT{lines[-1][16:]}"] if has_oxt else lines


def count_chain_residues(lines):
    (structure,) = parse_structures(lines)
    return {name: len(rows) for name, rows in structure.chain_rows.items()}


def move_atoms(lines, predicate, coordinate):
    return [
        f"{line[:30]}{f'{coordinate:8.3f}' * 3}{line[54:]}" if predicate(line) else line
        for line in lines
    ]


def rename_residues(lines, numbers, name, record="ATOM  "):
    return [
        f"{record}{line[6:17]}{name}{line[20:]}" if int(line[22:26]) in numbers else line
        for line in lines
    ]


@pytest.mark.parametrize("name", ["", "A"])
@pytest.mark.parametrize("offset", [40, 0, 240])
@pytest.mark.parametrize(("separator", "has_oxt"), [(["TER"], False), ([], True), (["TER"], True)])
def test_parse_splits_chain_at_ter_or_oxt(name, offset, separator, has_oxt):
    lines = [
        *format_chain(FIRST, name, 0, has_oxt),
        *separator,
        *format_chain(SECOND, name, offset),
    ]
    assert count_chain_residues(lines) == {name or "_": 40, f"{name or '_'}-2": 40}


def test_parse_keeps_chain_with_ter_at_missing_loop_or_bond():
    start = format_chain(FIRST[:15])
    assert count_chain_residues([*start, "TER", *format_chain(FIRST[22:])]) == {"A": 33}
    assert count_chain_residues([*start, "TER", *format_chain(FIRST[15:])]) == {"A": 40}
    renumbered = format_chain(FIRST[18:], offset=-3)
    assert count_chain_residues([*start, "TER", *renumbered]) == {"A": 37}
    fusion = [*start, "TER", *format_chain(SECOND, offset=1000), "TER", *format_chain(FIRST[22:])]
    assert count_chain_residues(fusion) == {"A": 73}
    # Without TER or OXT, a break is a gap.
    assert count_chain_residues(format_chain(FIRST) + format_chain(SECOND, offset=40)) == {"A": 80}


def test_predict_gives_same_scores_for_interleaved_chains():
    start, end, other = (
        format_chain(FIRST[:15]),
        format_chain(FIRST[15:]),
        format_chain(SECOND, "B"),
    )
    (expected,) = parse_structures([*start, *end, "TER", *other])
    (actual,) = parse_structures([*start, "TER", *other, "TER", *end])
    scorer = shipped_scorer()
    assert scorer.predict(actual).get_scores() == scorer.predict(expected).get_scores()
    assert actual.places.tolist() == [*range(15), *range(55, 80), *range(15, 55)]
    interleaved = join_chains(FIRST[:15], SECOND, FIRST[15:], names="ABA")
    assert len(scorer.predict(interleaved).interfaces) == 1


@pytest.mark.parametrize("coordinate", [0, 9999])
@pytest.mark.parametrize("first_missing", [40, 20])
def test_parse_reads_placeholder_coordinates_as_missing(coordinate, first_missing):
    protein = translate_structure(FIRST, 30)

    def is_missing(line):
        return int(line[22:26]) >= first_missing or (int(line[22:26]) == 1 and " O  " in line)

    lines = format_atom_lines(protein)
    (actual,) = parse_structures(move_atoms(lines, is_missing, coordinate))
    (expected,) = parse_structures([line for line in lines if not is_missing(line)])
    np.testing.assert_array_equal(actual.atoms, expected.atoms)


def test_parse_keeps_bonded_atom_at_origin():
    protein = translate_structure(FIRST, -FIRST.atoms[0, N])
    lines = move_atoms(format_atom_lines(protein), lambda line: line[13:16] == "CB ", 0)
    (actual,) = parse_structures(lines)
    assert actual.atoms[0, N].tolist() == [0, 0, 0]
    assert not actual.present[:, CB].any()
    trace = format_atom_lines(translate_structure(FIRST, -FIRST.ca[0]))
    assert len(parse_structures([line for line in trace if " CA " in line])[0]) == 40


@pytest.mark.parametrize("record", ["ATOM  ", "HETATM"])
@pytest.mark.parametrize("name", ["Q9X", "LIG", "UNK"])
def test_parse_keeps_bonded_residue_of_any_name(record, name):
    lines = rename_residues(format_atom_lines(FIRST), {1, 10, 11, 40}, name, record)
    (actual,) = parse_structures(lines)
    np.testing.assert_array_equal(actual.ca, FIRST.ca)
    assert actual.sequence == FIRST.sequence


def test_parse_inserts_residues_listed_after_their_chain():
    lines = rename_residues(format_atom_lines(FIRST), {1, 10, 11, 25}, "Q9X", "HETATM")
    hetero = [line for line in lines if line.startswith("HETATM")]
    (actual,) = parse_structures([*(line for line in lines if line not in hetero), "TER", *hetero])
    np.testing.assert_array_equal(actual.ca, FIRST.ca)
    assert list(actual.chain_rows) == ["A"]


def test_parse_drops_unbonded_residue_and_cap():
    free = rename_residues(format_chain(SECOND[20:21], offset=100), {121}, "SAH", "HETATM")
    lines = rename_residues(format_atom_lines(FIRST), {40}, "NMA")
    capped = [line for line in lines if "NMA" not in line or line[13:15] in ("N ", "CA")]
    assert count_chain_residues(capped + free) == {"A": 39}
