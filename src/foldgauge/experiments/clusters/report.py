"""Reports the best method, the stability and the structure for each cluster size."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from foldgauge.atomic_io import write_text
from foldgauge.experiments.clusters.plotting import plot_clusters
from foldgauge.experiments.reporting import (
    METHOD_COLUMN,
    describe_methods,
    join_names,
    tabulate_records,
)
from foldgauge.landscapes.clusters.energetics import KNOWN_MINIMA, compute_stability
from foldgauge.landscapes.clusters.potentials import format_extended_xyz, get_energy_unit
from foldgauge.pipeline.figures import create_panels, save_figure
from foldgauge.pipeline.page import ColumnFormat, Page
from foldgauge.records import Record
from foldgauge.tables.write import write_table

# Kumar & Rana 2016, Table 8: the sizes at which each method gave the lowest energy.
PUBLISHED_WINS = {
    "ga": (6, 11, 16, 21),
    "de": (2, 4, 7, 9, 15, 17),
    "pso": (3, 10, 12, 14, 18, 20),
    "abc": (5, 8, 13, 19, 22),
}
ENERGY_TOLERANCE = 1e-4
ENERGY_METRICS = ["best_found", "best_relaxed", "mean_found", "mean_relaxed", "mean_relaxation"]
_WINNER_COLUMNS = METHOD_COLUMN | {
    "published": ColumnFormat("Published", "", "Their Table 8. All entries are numbers of atoms."),
    "best before relaxing": ColumnFormat("Best before relaxing", "", "By each method's best run."),
    "best after relaxing": ColumnFormat("Best after relaxing", "", "After local minimisation."),
    "mean after relaxing": ColumnFormat("Mean after relaxing", "", "By the mean of those runs."),
}


def report(records: list[Record], page: Page, output_directory: Path) -> None:
    """Add this experiment's section to `page`, and write its tables and figures."""
    params = records[0].params
    potential, unit = params["potential"], get_energy_unit(params["potential"])
    # The last record of each size has the lowest energy, and overwrites the others.
    ranked = sorted(records, key=lambda run: (run.params["atoms"], -run.metrics["best_relaxed"]))
    best = {run.params["atoms"]: run for run in ranked}
    min_energies = {atoms: run.metrics["best_relaxed"] for atoms, run in best.items()}
    runs = tabulate_records(records, "atoms", "method")
    runs = runs.reindex(columns=["atoms", "method", *ENERGY_METRICS])
    runs["share_at_lowest"] = [
        np.mean(np.array(run.details["relaxed"]) - min_energies[atoms] < ENERGY_TOLERANCE)
        for atoms, run in zip(runs["atoms"], records, strict=True)
    ]
    write_table(runs, output_directory / "energies.csv", digits=8)

    page.add_heading("Clusters")
    page.add_text(
        f"Clusters of {min(best)} to {max(best)} atoms under the {potential} potential, "
        f"{params['runs']} runs of each method at each size. The general optimisers move "
        f"{params['population']} sets of Cartesian coordinates for {params['generations']} "
        "generations, after Kumar & Rana (2016), and the best is relaxed on the same "
        f"potential. Basin hopping gets {params['minimisations']} minimisations, which is far more "
        f"evaluations. Energies are in {unit}."
    )
    page.add_definitions(describe_methods(runs["method"].unique()))
    _report_methods(runs, unit, page, output_directory)
    _report_stability(min_energies, potential, page, output_directory)
    prefix = "LJ" if potential == "lennard-jones" else "Ni"
    structures = {f"{prefix}{atoms}": run for atoms, run in best.items()}
    page.add_subheading("Structures")
    page.add_figure(
        export_structures(structures, "best_relaxed", potential, output_directory),
        "The lowest-energy structure of each size; structures/ has them as extended XYZ.",
    )


def tabulate_winners(runs: pd.DataFrame) -> pd.DataFrame:
    """List the sizes at which each method has the unique lowest energy, by three criteria."""
    criteria = {
        "best_found": "best before relaxing",
        "best_relaxed": "best after relaxing",
        "mean_relaxed": "mean after relaxing",
    }
    methods = [*runs["method"].unique(), "tie"]
    table = {"published": [_format_sizes(PUBLISHED_WINS.get(method, ())) for method in methods]}
    for column, title in criteria.items():
        energies = runs.pivot(index="atoms", columns="method", values=column)
        is_minimal = energies.sub(energies.min(axis=1), axis=0) < ENERGY_TOLERANCE
        winner = is_minimal.idxmax(axis=1).where(is_minimal.sum(axis=1) == 1, "tie")
        table[title] = [_format_sizes(winner.index[winner == method]) for method in methods]
    return pd.DataFrame({"method": methods, **table})


def _format_sizes(sizes: pd.Index | tuple[int, ...]) -> str:
    return " ".join(map(str, sizes))


def _report_methods(runs: pd.DataFrame, unit: str, page: Page, output_directory: Path) -> None:
    page.add_subheading("Best method by size")
    general = runs[runs["method"] != "hopping"]
    if len(general):
        table = tabulate_winners(general)
        write_table(table, output_directory / "winners.csv")
        page.add_text(
            "The sizes at which each general optimiser gives the lowest energy, and Kumar & "
            "Rana's Table 8. They used DFT and give no potential or run count, so these may differ."
        )
        page.add_table(table, _WINNER_COLUMNS)
    by_method = runs.groupby("method", sort=False)
    summary = by_method[["mean_found", "mean_relaxed", "mean_relaxation", "share_at_lowest"]].mean()
    page.add_text("Means over sizes and runs. The file energies.csv has every size.")
    columns = METHOD_COLUMN | {
        "mean_found": ColumnFormat(f"Unrelaxed, {unit}", ".3f", "The energy at the search's end."),
        "mean_relaxed": ColumnFormat(f"Relaxed, {unit}", ".3f", "After local minimisation."),
        "mean_relaxation": ColumnFormat(f"Relaxation, {unit}", ".3f", "The difference of the two."),
        "share_at_lowest": ColumnFormat(
            "Success rate", ".0%", "Runs that end at the lowest energy that any method found."
        ),
    }
    page.add_table(summary.reset_index(), columns)
    success_rates = summary["share_at_lowest"].sort_values(ascending=False, kind="stable")
    rates = join_names(f"{rate:.0%} for {method}" for method, rate in success_rates.items())
    conclusion = f"The fraction of runs that end at the lowest energy found is {rates}."
    if 0 < len(general) < len(runs):
        conclusion += " Basin hopping uses far more evaluations than the others."
    page.conclude(conclusion)

    figure, (before, after, success) = create_panels(1, 3, size=(3.4, 2.9))
    for method, rows in by_method:
        reference = rows["atoms"].map(runs.groupby("atoms")["best_relaxed"].min())
        before.plot(rows["atoms"], rows["mean_found"] - reference, ".-")
        after.plot(rows["atoms"], rows["mean_relaxed"] - reference, ".-", label=method)
        success.plot(rows["atoms"], 100 * rows["share_at_lowest"], ".-")
    before.set(title="Before relaxing", ylabel=f"mean energy above the lowest ({unit})")
    after.set(title="After relaxing")
    success.set(title="Success rate (%)")
    for axis in (before, after, success):
        axis.set_xlabel("atoms")
        axis.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside upper left", ncols=len(by_method))
    path = save_figure(figure, output_directory / "methods.png")
    page.add_figure(path, "Relative to the lowest energy found.")


def _report_stability(
    min_energies: dict[int, float], potential: str, page: Page, output_directory: Path
) -> None:
    table, unit = compute_stability(min_energies), get_energy_unit(potential)
    table.insert(2, "known_minimum", table["atoms"].map(KNOWN_MINIMA.get(potential, {})))
    write_table(table, output_directory / "stability.csv", digits=8)
    page.add_subheading("Stability")
    magic = table[table["magic"]].sort_values("second_difference", ascending=False)["atoms"]
    sizes = ", ".join(map(str, magic)) or "none"
    page.conclude(f"Magic, or unusually stable, sizes, the most stable first: {sizes}.")
    page.add_text(
        "From the lowest energy at each size. A size is magic if its second difference is positive "
        "and above its neighbours'; the dimer is excluded."
    )
    if total := table["known_minimum"].count():
        hits = (table["energy"] < table["known_minimum"] + ENERGY_TOLERANCE).sum()
        page.conclude(f"The searches reached {hits} of the {total} known minima (Doye & Wales).")

    figure, axes = create_panels(1, 3, size=(3.4, 2.9))
    groups = {
        "Binding energy per atom": ["binding_per_atom"],
        "Fragmentation energy": ["to_lose_atom", "to_lose_dimer"],
        "Second difference": ["second_difference"],
    }
    for axis, (title, columns) in zip(axes, groups.items(), strict=True):
        for column in columns:
            axis.plot(table["atoms"], table[column], ".-", label=column.replace("_", " "))
        axis.set(title=title, xlabel="atoms", ylabel=unit)
        axis.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes[1].legend()
    for atoms, height in table.loc[table["magic"], ["atoms", "second_difference"]].to_numpy():
        axes[2].annotate(f"{atoms:g}", (atoms, height), (4, 0), textcoords="offset points")
    path = save_figure(figure, output_directory / "stability.png")
    page.add_figure(path, "Stability by size; magic sizes are labelled.")
    page.add_table(table.drop(columns="magic"), make_stability_columns(unit, ".4f"))


def make_stability_columns(unit: str, spec: str) -> dict[str, ColumnFormat]:
    """Return the stability table's columns, with energies in `unit` and the format `spec`."""
    descriptions = {
        "energy": ("Energy", "E(n), the lowest found for n atoms."),
        "known_minimum": ("Known minimum", "The lowest published."),
        "binding_per_atom": ("Binding per atom", "E(1) − E(n)/n."),
        "to_lose_atom": ("Atom loss", "E(1) + E(n−1) − E(n)."),
        "to_lose_dimer": ("Dimer loss", "E(2) + E(n−2) − E(n)."),
        "easiest_split": ("Fragmentation", "The minimum of E(m) + E(n−m) − E(n) over all m."),
        "second_difference": ("Second difference", "E(n+1) + E(n−1) − 2E(n)."),
    }
    return {"atoms": ColumnFormat("Atoms")} | {
        name: ColumnFormat(f"{title}, {unit}", spec, text)
        for name, (title, text) in descriptions.items()
    }


def export_structures(runs: dict[str, Record], metric: str, model: str, directory: Path) -> Path:
    """Write each run's cluster as XYZ with the energy `metric`; return the path of their figure."""
    structures = {name: np.array(run.details["positions"]) for name, run in runs.items()}
    for name, positions in structures.items():
        text = format_extended_xyz(positions, runs[name].metrics[metric], model)
        write_text(directory / "structures" / f"{name}.xyz", text)
    return plot_clusters(structures, directory / "structures.png")
