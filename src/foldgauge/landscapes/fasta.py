"""Parses FASTA text with a single record, whose header is optional."""

import re

from foldgauge.errors import FileFormatError, InputError

AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
MIN_CHAIN_LENGTH, MAX_CHAIN_LENGTH = 5, 1000
MAX_BYTES = 1_000_000


def strip_header(text: str) -> str:
    """Return the sequence lines, without the header, comments, or a title above the header."""
    lines = [line.strip() for line in text.splitlines()]
    lines = [line for line in lines if line and not line.startswith((";", "#"))]
    headers = [index for index, line in enumerate(lines) if line.startswith(">")]
    if len(headers) > 1:
        raise FileFormatError(f"the FASTA text contains {len(headers)} sequences; expected one")
    if not headers:
        return "\n".join(lines)
    if any(re.fullmatch(r"[A-Z\d()]+", line) for line in lines[: headers[0]]):
        raise FileFormatError("the text above the FASTA header may be another sequence; remove it")
    return "\n".join(lines[headers[0] + 1 :])


def parse_fasta(text: str) -> str:
    """Return the amino acid sequence in `text`, ignoring case, whitespace and digits."""
    return validate_amino_acids(re.sub(r"[\s\d]", "", strip_header(text)).upper().removesuffix("*"))


def validate_amino_acids(sequence: str) -> str:
    """Return `sequence`, or raise InputError if its letters or length are invalid for folding."""
    if invalid := re.search(f"[^{AMINO_ACIDS}]", sequence):
        raise InputError(
            f"{invalid[0]!r} at position {invalid.start() + 1} is not one of the 20 amino acids"
        )
    if not MIN_CHAIN_LENGTH <= len(sequence) <= MAX_CHAIN_LENGTH:
        raise InputError(
            f"sequence must have {MIN_CHAIN_LENGTH} to {MAX_CHAIN_LENGTH} residues, "
            f"got {len(sequence)}"
        )
    return sequence
