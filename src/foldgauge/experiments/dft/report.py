"""Reports the relaxed clusters, with experimental reference values."""

from pathlib import Path

import numpy as np
import pandas as pd

from foldgauge.experiments.clusters.plotting import find_bonds
from foldgauge.experiments.clusters.report import export_structures, make_stability_columns
from foldgauge.landscapes.clusters.energetics import compute_stability
from foldgauge.pipeline.page import ColumnFormat, Page
from foldgauge.records import Record
from foldgauge.tables.write import write_table

EXPERIMENTAL_VALUES = (
    "Experimentally, Ni₂ has a bond of 2.154 Å and a binding energy of 2.04 eV. Ni₃ in solid argon "
    "is bent, at 90° to 100° (Moskovits & DiLella 1980)."
)
_RELAXATION_COLUMNS = {
    "atoms": ColumnFormat("Atoms"),
    "method": ColumnFormat("Method", "", "The search whose best cluster was relaxed."),
    "energy": ColumnFormat("Energy, eV", ".3f", "Relative to the calculator's zero."),
    "binding_energy": ColumnFormat("Binding, eV", ".3f", "E(isolated atoms) − E(cluster)."),
    "mean_bond_before": ColumnFormat("Bond before, Å", ".3f", "The mean neighbour distance."),
    "mean_bond": ColumnFormat("Bond after, Å", ".3f"),
    "status": ColumnFormat("Status"),
}


def report(records: list[Record], page: Page, output_directory: Path) -> None:
    """Add this experiment's section to `page`, and write its tables and figures."""
    page.add_heading("Relaxation by DFT")
    if not records:
        page.add_text(
            "Disabled. Set dft.calculator in params.yaml to enable it; see docs/clusters.md."
        )
        return
    calculator = records[0].params["calculator"]
    page.add_text(
        f"Relaxed with {calculator}. Energies are in eV and lengths in Å. {EXPERIMENTAL_VALUES}"
    )
    for run in records:
        if "failure" in run.details:
            page.add_notice(f"{_format_name(run)} has no result: {run.details['failure']}")

    isolated_atom, *clusters = records
    atom_energy = isolated_atom.metrics.get("energy", np.nan)
    table = pd.DataFrame(_make_row(run, atom_energy) for run in clusters)
    write_table(table, output_directory / "relaxed.csv", digits=10)
    page.add_table(table, _RELAXATION_COLUMNS)
    converged_count = table["energy"].count()
    page.conclude(f"{converged_count} of {len(table)} clusters converged under {calculator}.")

    completed = {_format_name(run): run for run in clusters if "energy" in run.metrics}
    if not completed:
        return
    stability = compute_stability(
        table.groupby("atoms")["energy"].min().dropna().to_dict(), atom_energy
    )
    write_table(stability, output_directory / "stability.csv", digits=10)
    page.add_table(stability.drop(columns="magic"), make_stability_columns("eV", ".3f"))
    path = export_structures(completed, "energy", calculator, output_directory)
    page.add_figure(path, "The relaxed structures.")


def _format_name(run: Record) -> str:
    return f"Ni{run.params['atoms']}-{run.params['method']}"


def _make_row(run: Record, atom_energy: float) -> dict[str, object]:
    atoms, energy = run.params["atoms"], run.metrics.get("energy", np.nan)
    return {
        "atoms": atoms,
        "method": run.params["method"],
        "energy": energy,
        "binding_energy": atoms * atom_energy - energy,
        "mean_bond_before": _compute_mean_bond_length(run.details["start"]),
        "mean_bond": _compute_mean_bond_length(run.details["positions"]) if run.metrics else np.nan,
        "status": run.details.get("failure", "converged"),
    }


def _compute_mean_bond_length(positions: list[list[float]]) -> float:
    endpoints = np.array(positions)[find_bonds(np.array(positions))]
    return float(np.linalg.norm(endpoints[:, 0] - endpoints[:, 1], axis=1).mean())
