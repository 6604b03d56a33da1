"""Parses plain, run-length and FASTA sequences into strings of H and P."""

import re

from foldgauge.errors import InputError, LimitExceededError
from foldgauge.landscapes.fasta import AMINO_ACIDS, strip_header

MAX_RESIDUES = 2000
HYDROPHOBIC_AMINO_ACIDS = "ACFILMV"
"""Those above 0 on the hydropathy scale of Kyte & Doolittle 1982."""
ALPHABETS = {
    "hp": {"H": "H", "P": "P"},
    "bw": {"B": "H", "W": "P"},
    "protein": {acid: "H" if acid in HYDROPHOBIC_AMINO_ACIDS else "P" for acid in AMINO_ACIDS},
}
NUCLEOTIDES = "ACGTUN"

_ASCII_TRANSLATION = str.maketrans("₀₁₂₃₄₅₆₇₈₉⁰¹²³⁴⁵⁶⁷⁸⁹[]", "0123456789" * 2 + "()")
# A repeat count follows its unit, bare or in TeX notation: H2, H^2, H_{12}.
_TOKEN = re.compile(r"(?P<symbol>[A-Z)])(?:[_^]?(?P<count>[0-9]+|\{[0-9]+\}))?|\(")


def check_sequence(sequence: str) -> None:
    """Raise InputError unless `sequence` has 1 to `MAX_RESIDUES` letters, all H or P."""
    if not sequence:
        raise InputError("the sequence is empty")
    _check_length(len(sequence))
    if invalid := set(sequence) - set("HP"):
        raise InputError(f"the sequence must contain only H and P, got {min(invalid)!r}")


def parse_sequence(text: str, alphabet: str | None = None) -> tuple[str, str]:
    """Return the HP string of `text`, and the alphabet in which it was read."""
    body = strip_header(text)
    normalized = body.upper().translate(_ASCII_TRANSLATION)
    if re.search(r"[\s,;-][0-9]", normalized):
        raise InputError("a repeat count must directly follow its letter, as in H2(PH)3")
    letters = _expand_repeats(re.sub(r"[\s,;-]", "", normalized).removesuffix("*"))
    if not letters:
        raise InputError("the sequence is empty")
    if alphabet is None:
        alphabet = _detect_alphabet(letters)
        # Mixed case suggests a title, and most words are valid peptides.
        if alphabet == "protein" and body not in (body.upper(), body.lower()):
            raise InputError(
                "the sequence mixes upper and lower case: start a title with >, "
                "or pass --alphabet protein"
            )
    if alphabet == "protein" and re.search("[0-9]", normalized):
        raise InputError("an amino acid sequence can't have repeat counts; remove the digits")
    mapping = ALPHABETS[alphabet]
    for position, letter in enumerate(letters, start=1):
        if letter not in mapping:
            raise InputError(
                f"residue {position} is {letter}, but the {alphabet} alphabet has only "
                f"{''.join(mapping)}"
            )
    return "".join(mapping[letter] for letter in letters), alphabet


def _expand_repeats(text: str) -> str:
    groups = [""]
    position = 0
    while position < len(text):
        if not (token := _TOKEN.match(text, position)):
            raise InputError(
                f"unexpected {text[position]!r} in the sequence; write letters, with counts after "
                "them, as in H2(PH)3"
            )
        position = token.end()
        if token[0] == "(":
            groups.append("")
            continue
        if token["symbol"] == ")" and len(groups) == 1:
            raise InputError("the sequence has an unmatched closing bracket")
        unit = groups.pop() if token["symbol"] == ")" else token["symbol"]
        count = float((token["count"] or "1").strip("{}"))
        if count == 0 or not unit:
            raise InputError("the sequence has a count of 0 or empty brackets")
        _check_length(len(groups[-1]) + len(unit) * count)
        groups[-1] += unit * int(count)
    if len(groups) > 1:
        raise InputError("the sequence has an unmatched opening bracket")
    return groups[0]


def _check_length(residues: float) -> None:
    if residues > MAX_RESIDUES:
        raise LimitExceededError(f"the sequence is over the limit of {MAX_RESIDUES:,} residues")


def _detect_alphabet(letters: str) -> str:
    distinct_letters = set(letters)
    for name in ("hp", "bw"):
        if distinct_letters <= set(ALPHABETS[name]):
            return name
    if distinct_letters <= set(NUCLEOTIDES):
        raise InputError("the sequence looks like DNA or RNA; if not, pass --alphabet protein")
    for name in ("hp", "bw"):
        invalid = [index for index, letter in enumerate(letters) if letter not in ALPHABETS[name]]
        if 2 * len(invalid) < len(letters):
            raise InputError(
                f"residue {invalid[0] + 1} is {letters[invalid[0]]} in a sequence that is mostly "
                f"{'/'.join(ALPHABETS[name])}; correct it, or pass --alphabet protein"
            )
    return "protein"
