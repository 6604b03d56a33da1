import pytest

from foldgauge.errors import InputError
from foldgauge.landscapes.lattice.sequences import parse_sequence


@pytest.mark.parametrize(
    "text",
    [
        "HHPHPHPH",
        "bbwbwbwb",
        "H2(PH)3",
        "h_2 [ph]^{3}",
        "H₂(PH)₃",
        "H((HP)1)3H",
        "H-H-P-H, P H P H",
        ">chain 1 (of 2)\r\nHHPH\r\n\r\nPHPH*\r\n",
        "# a note\nHHPHPHPH",
        ">peptide\nMVKLEAGF",
        "My chains\n\n>peptide\nMVKLEAGF",
    ],
)
def test_parse_sequence_accepts_equivalent_notations(text):
    assert parse_sequence(text)[0] == "HHPHPHPH"


def test_parse_sequence_thresholds_hydropathy_at_zero():
    by_descending_hydropathy = "IVLFCMAGTSWYPHEQDNKR"
    assert parse_sequence(by_descending_hydropathy) == ("H" * 7 + "P" * 13, "protein")


def test_parse_sequence_uses_explicit_alphabet():
    assert parse_sequence("HHPA", "protein")[0] == "PPPH"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (">name", "empty"),
        ("HPHPPGHP", "residue 6 is G in a sequence that is mostly H/P"),
        ("BWBWWHB", "residue 6 is H in a sequence that is mostly B/W"),
        ("HPBW", "residue 3 is B"),
        ("ACGTTGCA", "DNA"),
        ("MKVXLA", "residue 4 is X"),
        ("Title\nMKVLA", "start a title with >"),
        ("MKV2LA", "can't have repeat counts"),
        ("2H3P", "unexpected '2'"),
        ("0110", "unexpected '0'"),
        ("HPHP 10\nHHPP 20", "must directly follow"),
        ("H0P", "count of 0"),
        ("(HP", "unmatched opening"),
        ("HP)2", "unmatched closing"),
        ("((H999)999)999", "limit"),
        ("H" + "9" * 5000, "limit"),
        (">a\nHP\n>b\nPH", "2 sequences"),
        ("HP\n>a\nPH", "above the FASTA header"),
    ],
    ids=lambda value: value[:16],
)
def test_parse_sequence_rejects_ambiguous_or_invalid_text(text, message):
    with pytest.raises(InputError, match=message):
        parse_sequence(text)
