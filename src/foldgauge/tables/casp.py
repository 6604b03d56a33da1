"""Metadata of the UCI table of CASP5–9 decoys.

Rana, P. (2013), Physicochemical Properties of Protein Tertiary Structure, doi:10.24432/C5QW3H,
CC BY 4.0.
"""

FILE_NAME = "CASP.csv"
SHA256 = "4277cfcb4e91a181746cbc654f001b57951c9e6a80f4f795fdb5c807e0848f40"
URLS = (
    "https://archive.ics.uci.edu/static/public/265/"
    "physicochemical+properties+of+protein+tertiary+structure.zip",
    "https://archive.ics.uci.edu/ml/machine-learning-databases/00265/CASP.csv",
)

FEATURES = {
    "F1": "total surface area",
    "F2": "non-polar exposed area",
    "F3": "fractional area of exposed non-polar residues",
    "F4": "fractional area of the exposed non-polar part of residues",
    "F5": "mass-weighted exposed area",
    "F6": "mean deviation from standard exposed area",
    "F7": "Euclidean distance",
    "F8": "secondary-structure penalty",
    "F9": "spatial distribution constraint",
}
BACKBONE_FEATURE = "F7"  # Decoys that share a backbone share this value.
FAILED_F9 = 46.5464  # appears at every protein size
MAX_VALID_F7 = 20_000
