"""Reports each optimiser's objective and RMSD to the native structure."""

from pathlib import Path

import numpy as np
import pandas as pd

from foldgauge.atomic_io import write_text
from foldgauge.experiments.reporting import (
    METHOD_COLUMN,
    describe_methods,
    group_records,
    join_names,
)
from foldgauge.pipeline.figures import create_panels, escape_label, save_figure
from foldgauge.pipeline.page import ColumnFormat, Page
from foldgauge.records import Record
from foldgauge.tables.write import write_table

_PUBLISHED_METHODS = ("ga", "pso", "de")  # Kumar & Rana 2016, Figure 10
_MEAN_COLUMNS = METHOD_COLUMN | {
    "unrefined": ColumnFormat(
        "Objective before", ".1f", "The six terms' weighted sum, dimensionless; lower is better."
    ),
    "objective": ColumnFormat("Objective after", ".1f", "The same after the local refinement."),
    "rmsd": ColumnFormat("RMSD, Å", ".1f", "The mean Cα RMSD to the native structure."),
}
_CHAIN_COLUMNS = {
    name: column._replace(definition="") for name, column in _MEAN_COLUMNS.items()
} | {
    "chain": ColumnFormat("Chain", "", "Its PDB code and chain."),
    "residues": ColumnFormat("Residues"),
    "runs": ColumnFormat("Runs"),
    "rmsd_sd": ColumnFormat("SD, Å", ".1f", "The standard deviation of the runs' RMSDs."),
    "least_rmsd": ColumnFormat("Minimum RMSD, Å", ".1f", "The minimum over runs."),
}


def report(records: list[Record], page: Page, output_directory: Path) -> None:
    """Add this experiment's section to `page`, and write its tables and figures."""
    searches = [record for record in records if record.curves]
    params = searches[0].params
    table = pd.DataFrame(map(_make_row, records))
    write_table(table, output_directory / "runs.csv", digits=4)
    by_chain = group_records(searches, "chain")
    for name, runs in by_chain.items():
        best = min(runs, key=lambda run: run.details["best"])
        write_text(output_directory / f"{Path(name).name}.pdb", best.details["pdb"])

    page.add_heading("Chain folding")
    page.add_text(
        f"Each optimiser minimises six physicochemical terms over {params['encoding']}, after "
        f"Kumar & Rana (2016, eq. 5): {params['runs']} runs of {params['population']} members and "
        f"{params['generations']:,} generations, each then refined locally."
    )
    page.add_definitions(describe_methods(table["method"].unique()))
    page.add_notice("This experiment compares optimisers; it is not a structure predictor.")
    if table["rmsd"].isna().any():
        page.add_notice("Some chains have no RMSD, because chain.natives lacks their structures.")
    page.add_subheading("Means over the chains")
    means = table.groupby("method", sort=False)[["unrefined", "objective", "rmsd"]].mean()
    page.conclude(
        format_conclusion(means, table.loc[table["method"] != "random", "rmsd_sd"].mean())
    )
    page.add_table(means.reset_index(), _MEAN_COLUMNS)
    page.add_figure(
        _plot_convergence(by_chain, output_directory / "convergence.png"),
        "The best member's objective and its energy term before refinement, averaged over runs.",
    )
    page.add_subheading("Results by chain")
    page.add_table(table, _CHAIN_COLUMNS)


def format_conclusion(means: pd.DataFrame, rmsd_std: float) -> str:
    """Summarise `means`, indexed by method. `rmsd_std` is the mean within-chain SD, in Å."""
    searches = means.drop(index="random").sort_values("objective")
    (best, lowest), *others = searches["objective"].items()
    runner_up = f", against {others[0][1]:.1f} for {others[0][0]}" if others else ""
    sentences = [f"{best} reaches the lowest objective, {lowest:.1f}{runner_up}."]
    if pd.notna(baseline_rmsd := means.at["random", "rmsd"]):
        worse_methods = searches.index[searches["rmsd"] > baseline_rmsd]
        sentences.append(
            f"The random baseline, at an RMSD of {baseline_rmsd:.1f} Å, is closer to the native "
            f"than {len(worse_methods)} of the {len(searches)} methods "
            f"({join_names(worse_methods)}); the best method is at {searches['rmsd'].min():.1f} Å."
        )
        if pd.notna(rmsd_std):
            sentences.append(f"The standard deviation between runs is {rmsd_std:.1f} Å.")
    if set(_PUBLISHED_METHODS) <= set(searches.index):
        order = searches.loc[list(_PUBLISHED_METHODS), "unrefined"].sort_values()
        ranked = join_names(f"{method} {value:.1f}" for method, value in order.items())
        sentences.append(
            "Kumar & Rana found that de converges fastest of their three; here, after equally "
            f"many generations, the objectives are {ranked}."
        )
    return " ".join(sentences)


def _make_row(record: Record) -> dict[str, object]:
    rmsd = pd.Series(record.details.get("rmsd", []), dtype=float)
    return {
        "chain": record.params["chain"],
        "residues": len(record.params["sequence"]),
        "method": record.params["method"],
        "runs": record.params["runs"],
        **{name: record.metrics.get(name, np.nan) for name in ("unrefined", "objective", "rmsd")},
        "rmsd_sd": rmsd.std(),
        "least_rmsd": rmsd.min(),
    }


def _plot_convergence(by_chain: dict[str, list[Record]], path: Path) -> Path:
    chain_count = len(by_chain)
    figure, axes = create_panels(2, chain_count, size=(2.3, 2.3), sharex=True)
    for column, (name, runs) in enumerate(by_chain.items()):
        for axis, term in zip(axes[column::chain_count], ("objective", "energy"), strict=True):
            for run in runs:
                curve = run.curves[term]
                axis.plot(curve.steps, curve.values, label=run.params["method"])
        axes[column].set_title(escape_label(name))
        axes[column + chain_count].set_xlabel("generation")
    axes[0].set_ylabel("objective")
    axes[chain_count].set_ylabel("energy term")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper left", ncols=4)
    return save_figure(figure, path)


def plot_run(history: np.ndarray, method: str, path: Path) -> Path:
    """Plot one run's convergence from rows of (generation, objective, energy term)."""
    figure, axes = create_panels(1, 2, size=(4.0, 3.0))
    for axis, values, name in zip(axes, history.T[1:], ("objective", "energy term"), strict=True):
        axis.plot(history[:, 0], values)
        axis.set(xlabel="generation", ylabel=name)
    figure.suptitle(f"The best chain of {method}, before refinement")
    return save_figure(figure, path)
