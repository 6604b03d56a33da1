import io

import numpy as np
import pytest

import foldgauge
from foldgauge.errors import InputError
from foldgauge.structures.compare import compare
from foldgauge.structures.native import Native

from ..proteins import make_protein
from .molecules import format_duplex, format_strand, format_system, parse_system

BOUND = make_protein().ca[8] + (-13, 0, -15)

# DockQ 2.1.3's mean over the interfaces, and biotite 1.6.0's lDDT, by (is_dna, noise).
EXPECTED_ALONE = {
    (True, 0.3): (0.9669, 0.9389),
    (True, 1.0): (0.8073, 0.6676),
    (False, 0.6): (0.8949, 0.8027),
}
# DockQ 2.1.3 with the protein, by the duplex's displacement in Å.
EXPECTED_BOUND = {2: 0.7533, 100: 0.3300}


def build_duplex_pair(is_dna, noise):
    return [format_system(None, format_duplex(0, level, is_dna)) for level in (0, noise)]


def build_complex_pair(displacement):
    moved = format_duplex(BOUND - (displacement, 0, 0), 0.2)
    return [format_system(make_protein(), duplex) for duplex in (format_duplex(BOUND), moved)]


@pytest.mark.parametrize("key", EXPECTED_ALONE)
def test_compare_matches_dockq_and_biotite_without_protein(key):
    row = foldgauge.compare(*map(io.StringIO, build_duplex_pair(*key))).iloc[0]
    assert (row.dockq, row.lddt) == pytest.approx(EXPECTED_ALONE[key], abs=1e-3)
    assert (row.matched, row.matched_nucleotides, row.chains) == (24, 24, "X:X Y:Y")
    assert 0.5 * key[1] < row.rmsd < 2.5 * key[1]


@pytest.mark.parametrize("displacement", EXPECTED_BOUND)
def test_compare_matches_dockq_with_protein(displacement):
    row = foldgauge.compare(*map(io.StringIO, build_complex_pair(displacement))).iloc[0]
    assert row.dockq == pytest.approx(EXPECTED_BOUND[displacement], abs=1e-3)
    assert (row.rmsd, row.tm_score) == pytest.approx((0, 1), abs=1e-3)
    assert (row.matched, row.native_residues, row.matched_nucleotides) == (40, 40, 24)
    assert row.lddt < 0.95


def test_compare_counts_missing_duplex_as_error_unless_excluded():
    native = parse_system(make_protein(), format_duplex(BOUND))
    assert compare(make_protein(), native).lddt < 0.6
    assert compare(make_protein(), Native(native, nucleic_acids=False)).lddt == 1
    assert compare(native, make_protein()).lddt == 1
    assert compare(native, native).residue_lddt.tolist() == [1] * 40


def test_compare_maps_renamed_strands_with_old_atom_names_and_missing_ends():
    lines = [line for line in format_duplex(BOUND) if line[22:26] != "   1"]
    renamed = [line.replace(" X ", " Q ").replace("'", "*").replace("OP1", "O1P") for line in lines]
    native = parse_system(make_protein(), renamed)
    result = compare(parse_system(make_protein(), format_duplex(BOUND)), Native(native, "Q,Y"))
    assert (result.lddt, result.docking.dockq) == pytest.approx((1, 1))
    assert (result.chains, result.matched_nucleotides) == ("A:A X:Q Y:Y", 22)
    assert [interface.native_chains for interface in result.docking.interfaces] == [("A", "Q+Y")]


def test_compare_swaps_identical_strands_by_position():
    def parse_palindrome(names):
        strands = (
            format_strand("CGCGAATTCGCG", name, direction, BOUND)
            for name, direction in zip(names, (1, -1), strict=True)
        )
        return parse_system(make_protein(), *strands)

    result = compare(parse_palindrome("YX"), parse_palindrome("XY"))
    assert (result.chains, result.lddt) == ("A:A Y:X X:Y", 1)


def test_compare_never_pairs_nucleotides_with_amino_acids():
    strand = parse_system(None, format_strand("ACGT" * 10, "X"))
    with pytest.raises(InputError, match="does not match"):
        compare(make_protein(), strand)
    with pytest.raises(InputError, match="no protein"):
        compare(strand, make_protein())


def test_compare_lists_nucleotides_by_residue():
    table = foldgauge.compare(*map(io.StringIO, build_complex_pair(100)), residues=True)
    assert table["residue"].tolist()[40:43] == ["DG", "DA", "DT"]
    assert np.allclose(table["distance"], np.repeat([0, 100], [40, 24]), atol=1)
