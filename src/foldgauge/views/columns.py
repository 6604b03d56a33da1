"""Column definitions for the workbench's tables."""

from typing import NamedTuple

import pandas as pd


class DisplayColumn(NamedTuple):
    """A table column's key, title, number of decimals and tooltip."""

    key: str
    title: str
    digits: int | None = None
    description: str = ""
    significant: int = 0
    """The minimum number of significant digits, for which decimals are added."""


# The columns that determine the rank come first, so that they fit on a narrow screen.
RANKING = [
    DisplayColumn(
        "rank", "Rank", 0, "Among the models of one target, which share their sequences."
    ),
    DisplayColumn("name", "Model"),
    DisplayColumn(
        "consensus",
        "Consensus",
        2,
        "GDT_TS, or DockQ for a complex, estimated again from the agreement among the models.",
    ),
    DisplayColumn(
        "predicted_dockq",
        "DockQ",
        2,
        "How well the chains are docked, from 0 to 1: acceptable from 0.23, high from 0.80.",
    ),
    DisplayColumn("true_dockq", "True DockQ", 2),
    DisplayColumn(
        "predicted_gdt",
        "GDT_TS",
        2,
        "The mean fraction of Cα atoms within 1, 2, 4 and 8 Å of the native's, from 0 to 1.",
    ),
    DisplayColumn(
        "true_gdt", "True GDT_TS", 2, "Like every true value, measured against the native."
    ),
    DisplayColumn("predicted_rmsd", "RMSD, Å", 1, "The median Cα RMSD to expect."),
    DisplayColumn("true_rmsd", "True RMSD", 1),
    DisplayColumn(
        "interval", "90% interval", None, "It holds the true RMSD of nine models in ten, in Å."
    ),
    DisplayColumn(
        "predicted_lddt",
        "lDDT",
        2,
        "How well the distances between nearby atoms are preserved, from 0 to 1.",
    ),
    DisplayColumn("true_lddt", "True lDDT", 2),
    DisplayColumn(
        "iptm", "ipTM", 2, "The predictor's own confidence in the interfaces, from 0 to 1."
    ),
    DisplayColumn("ipsae", "ipSAE", 2, "Like ipTM, from the predicted aligned errors under 10 Å."),
    DisplayColumn("job", "Job", None, "The name of the predictor's run that made the model."),
]
SEGMENTS = [
    DisplayColumn("residues", "Residues"),
    DisplayColumn("predicted_lddt", "lDDT", 2),
    DisplayColumn("true_lddt", "True lDDT", 2),
    DisplayColumn("predicted_error", "Error, Å", 1),
    DisplayColumn("true_error", "True error", 1),
]
INTERFACES = [
    DisplayColumn("chains", "Chains"),
    DisplayColumn("predicted_dockq", "DockQ", 2),
    DisplayColumn("true_dockq", "True DockQ", 2),
    DisplayColumn("iptm", "ipTM", 2),
    DisplayColumn("ipsae", "ipSAE", 2),
    DisplayColumn("contacts", "Atom contacts", 0),
]


def serialize_table(table: pd.DataFrame, columns: list[DisplayColumn]) -> dict[str, object]:
    """Convert `table` to the JSON that `table.js` reads, omitting empty columns."""
    visible = [
        column for column in columns if column.key in table and table[column.key].notna().any()
    ]
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    return {"columns": [column._asdict() for column in visible], "rows": rows}
