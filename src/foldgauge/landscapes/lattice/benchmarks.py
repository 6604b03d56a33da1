"""The standard HP benchmark sequences, with their best-known energies.

The 2-D sequences, the 48-mers and the mean seconds of REMC on a 2.4 GHz Pentium 4 are from Thachuk,
Shmygelska & Hoos, BMC Bioinformatics 8, 342 (2007). The four longer 3-D chains and the results of
Unger & Moult's genetic algorithm (1993) are as quoted by later papers.
"""

from typing import NamedTuple

from foldgauge.landscapes.lattice.sequences import parse_sequence


class LatticeBenchmark(NamedTuple):
    """A benchmark instance."""

    dim: int
    best_energy: int
    remc_seconds: float | None  # 1 stands for "under 1".
    run_length_code: str

    @property
    def sequence(self) -> str:
        """The expanded HP string."""
        return parse_sequence(self.run_length_code)[0]


class PublishedResult(NamedTuple):
    """The energy that Unger & Moult reached, and their evaluation count."""

    energy: int
    evaluations: int


BENCHMARKS = {
    "2D20": LatticeBenchmark(2, -9, 1, "HPHP2H2PHP2HPH2P2HPH"),
    "2D24": LatticeBenchmark(2, -9, 1, "H2P2HP2HP2HP2HP2HP2HP2H2"),
    "2D25": LatticeBenchmark(2, -8, 1, "P2HP2H2P4H2P4H2P4H2"),
    "2D36": LatticeBenchmark(2, -14, 1, "P3H2P2H2P5H7P2H2P4H2P2HP2"),
    "2D48": LatticeBenchmark(2, -23, 1, "P2HP2H2P2H2P5H10P6H2P2H2P2HP2H5"),
    "2D50": LatticeBenchmark(2, -21, 1, "H2PHPHPHPH4PHP3HP3HP4HP3HP3HPH4PHPHPHPH2"),
    "2D60": LatticeBenchmark(2, -36, 13, "P2H3PH8P3H10PHP3H12P4H6PH2PHP"),
    "2D64": LatticeBenchmark(2, -42, 6, "H12PHPHP2H2P2H2P2HP2H2P2H2P2HP2H2P2H2P2HPHPH12"),
    "2D85": LatticeBenchmark(2, -53, 38, "H4P4H12P6H12P3H12P3H12P3HP2H2P2H2P2HPH"),
    "2D100a": LatticeBenchmark(
        2, -48, 72, "P6HPH2P5H3PH5PH2P4H2P2H2PH5PH10PH2PH7P11H7P2HPH3P6HPH2"
    ),
    "2D100b": LatticeBenchmark(
        2, -50, 480, "P3H2P2H4P2H3PH2PH2PH4P8H6P2H6P9HPH2PH11P2H3PH2PHP2HPH3P6H3"
    ),
    "3D48.1": LatticeBenchmark(3, -32, 6, "HPH2P2H4PH3P2H2P2HPH3PHPH2P2H2P3HP8H2"),
    "3D48.2": LatticeBenchmark(3, -34, 12, "H4PH2PH5P2HP2H2P2HP6HP2HP3HP2H2P2H3PH"),
    "3D48.3": LatticeBenchmark(3, -34, 6, "PHPH2PH6P2HPHP2HPH2PHPHP3HP2H2P2H2P2HPHP2HP"),
    "3D48.4": LatticeBenchmark(3, -33, 6, "PHPH2P2HPH3P2H2PH2P3H5P2HPH2PHPHP4HP2HPHP"),
    "3D48.5": LatticeBenchmark(3, -32, 6, "P2HP3HPH4P2H4PH2PH3P2HPHPHP2HP6H2PH2PH"),
    "3D48.6": LatticeBenchmark(3, -32, 6, "H3P3H2PHPH2PH2PH2PHP7HPHP2HP3HP2H6PH"),
    "3D48.7": LatticeBenchmark(3, -32, 18, "PHP4HPH3PHPH4PH2PH2P3HPHP3H3P2H2P2H2P3H"),
    "3D48.8": LatticeBenchmark(3, -31, 6, "PH2PH3PH4P2H3P6HPH2P2H2PHP3H2PHPHPH2P3"),
    "3D48.9": LatticeBenchmark(3, -34, 54, "PHPHP4HPHPHP2HPH6P2H3PHP2HPH2P2HPH3P4H"),
    "3D48.10": LatticeBenchmark(3, -33, 6, "PH2P6H2P3H3PHP2HPH2P2HP2HP2H2P2H7P2H2"),
    "3D88": LatticeBenchmark(
        3,
        -72,
        None,
        "PHPH2PH2PHP2H2P2HP2HP2HP2HP2HP2H2P2H3P2H3P2H3P2H3P2HPH2PH2PHP2HP2HP2H2P2HP2HP2H2P2HP",
    ),
    "3D103": LatticeBenchmark(
        3, -58, None, "P2H2P5H2P2H2PHP2HP7HP3H2PH2P6HP2HPHP2HP5H3P4H2PH2P5H2P4H4PHP8H5P2HP2"
    ),
    "3D124": LatticeBenchmark(
        3,
        -75,
        None,
        "P3H3PHP4HP5H2P4H2P2H2P4HP4HP2HP2H2P3H2PHPH3P4H3P6H2P2HP2HPHP2HP7HP2H3P4HP3H5P4H2PHPHPHPH",
    ),
    "3D136": LatticeBenchmark(
        3,
        -83,
        None,
        "HP5HP4HPH2PH2P4HPH3P4HPHPH4P11HP2HP3HPH2P3H2P2HP2HPHPHP8HP3H6P3H2P2H3P3H2PH5P9HP4HPHP4",
    ),
}

UNGER_MOULT = {
    "2D20": PublishedResult(-9, 30_492),
    "2D24": PublishedResult(-9, 30_491),
    "2D25": PublishedResult(-8, 20_400),
    "2D36": PublishedResult(-14, 301_339),
    "2D48": PublishedResult(-22, 126_547),
    "2D50": PublishedResult(-21, 592_887),
    "2D60": PublishedResult(-34, 208_781),
    "2D64": PublishedResult(-37, 187_393),
}
