"""Compares the results with Unger & Moult's, and tests their claim."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from foldgauge.experiments.lattice.plotting import draw_fold
from foldgauge.experiments.reporting import compute_sign_test
from foldgauge.landscapes.lattice.benchmarks import UNGER_MOULT
from foldgauge.pipeline.figures import create_panels, escape_label, save_figure
from foldgauge.pipeline.page import ColumnFormat, Page
from foldgauge.records import Record
from foldgauge.tables.write import write_table

type Runs = dict[str, dict[str, Record]]
"""By sequence, then by method."""

_BASELINES = {"mc": "the published Monte Carlo", "single_mc": "one long annealing of equal cost"}
_BEST_ENERGY_COLUMNS: dict[str, str | ColumnFormat] = {
    "sequence": ColumnFormat("Sequence", "", "Benchmarks are named by dimension and length."),
    "best_known": ColumnFormat("Best known", ".0f", "The lowest energy known beforehand, if any."),
    "unger_moult": ColumnFormat("Published GA", ".0f", "As reported by Unger & Moult."),
}
_COMPARISON_COLUMNS = {
    "rival": ColumnFormat("Baseline"),
    "ga_lower": ColumnFormat("GA lower", "", "Wins in runs paired by sequence and seed."),
    "tied": ColumnFormat("Tied"),
    "ga_higher": ColumnFormat("GA higher"),
    "mean_ga_advantage": ColumnFormat("GA advantage", ".2f", "In contacts, averaged over pairs."),
    "p": ColumnFormat("p", ".2g", "Of a two-sided sign test, without the ties."),
}
_HIT_RATE_COLUMNS: dict[str, str | ColumnFormat] = {
    "sequence": ColumnFormat("Sequence"),
    "their_evaluations": ColumnFormat("Published evaluations", ",.0f", "Of Unger & Moult's GA."),
    "our_evaluations": ColumnFormat(
        "Evaluations", ",.0f", "The median for ga, over the runs that reached that energy."
    ),
}


def report(records: list[Record], page: Page, output_directory: Path) -> None:
    """Add this experiment's section to `page`, and write its tables and figures."""
    params = records[0].params
    runs: Runs = {}
    for record in records:
        runs.setdefault(record.params["sequence"], {})[record.params["method"]] = record
    best = pd.DataFrame(_tabulate_best_energies(name, methods) for name, methods in runs.items())
    hit_rates = pd.DataFrame(
        _compute_hit_rates(name, runs[name]) for name in runs if name in UNGER_MOULT
    )
    comparison = pd.DataFrame(compare_with_baseline(runs, baseline) for baseline in _BASELINES)
    write_table(best, output_directory / "best_energies.csv")
    write_table(comparison, output_directory / "ga_against_mc.csv", digits=3)

    page.add_heading("Lattice proteins")
    page.add_text(
        "Chains of hydrophobic (H) and polar residues on a lattice. The energy is −1 for each "
        "contact between two H that are not neighbours in the chain, so lower is better. Unger & "
        "Moult (1993) found their genetic algorithm much better than Monte Carlo annealing."
    )
    page.add_definitions(_describe_lattice_methods(params))
    energies = best.drop(columns=list(_BEST_ENERGY_COLUMNS))
    reference = best["best_known"].fillna(energies.min(axis=1))
    reference_name = "best-known" if best["best_known"].notna().all() else "best known or found"
    hits = energies.le(reference, axis=0).sum().sort_values(ascending=False, kind="stable")
    page.conclude(
        f"Within {params['runs']} seeds, {hits.index[0]} reaches the {reference_name} energy of "
        f"{hits.iloc[0]} of {len(best)} sequences, and the next method, {hits.index[1]}, of "
        f"{hits.iloc[1]}. Their budgets differ."
    )
    page.add_text(f"The lowest energy of {params['runs']} seeds.")
    page.add_table(best, dict.fromkeys(best.columns[1:], ".0f") | _BEST_ENERGY_COLUMNS)
    page.add_figure(
        _plot_excess_energies(runs, reference, output_directory / "comparison.png"),
        f"Mean over seeds; 0 is the {reference_name} energy.",
    )
    page.add_subheading("Does the GA beat Monte Carlo at equal evaluations?")
    summaries = (
        f"{row.ga_lower} pairs of runs and loses {row.ga_higher} against {_BASELINES[row.rival]} "
        f"(p = {row.p:.2g})"
        for row in comparison.itertuples()
    )
    page.conclude(f"Unger & Moult's genetic algorithm wins {'; it wins '.join(summaries)}.")
    page.add_table(comparison, _COMPARISON_COLUMNS)
    if not hit_rates.empty:
        write_table(hit_rates, output_directory / "hit_rates.csv")
        page.add_subheading("How often each method reaches Unger & Moult's energy")
        page.add_table(hit_rates, dict.fromkeys(hit_rates.columns[1:], ".0%") | _HIT_RATE_COLUMNS)
    page.add_figure(
        _plot_folds(runs, output_directory / "folds.png"), "The lowest-energy folds. H is filled."
    )


def _describe_lattice_methods(params: dict[str, Any]) -> dict[str, str]:
    many_mc = params["many_mc"]
    return {
        "ga": "Unger & Moult's genetic algorithm.",
        "mc": f"Annealing with ga's evaluations, divided among {params['population']} chains.",
        "single_mc": "Annealing with ga's evaluations, spent on one chain.",
        "long_mc": f"One annealing of {params['long_mc_steps']:,} steps.",
        "many_mc": f"The best of {many_mc['chains']} runs of {many_mc['steps_each']:,} steps.",
        "hybrid": f"foldgauge's default search, with {params['hybrid_steps']:,} steps.",
    }


def compare_with_baseline(runs: Runs, baseline: str) -> dict[str, object]:
    """Compare the GA's energies with those of `baseline`, paired by sequence and seed."""
    advantages = np.concatenate(
        [
            np.subtract(methods[baseline].details["energies"], methods["ga"].details["energies"])
            for methods in runs.values()
        ]
    )
    lower, higher = int((advantages > 0).sum()), int((advantages < 0).sum())
    return {
        "rival": baseline,
        "ga_lower": lower,
        "tied": len(advantages) - lower - higher,
        "ga_higher": higher,
        "mean_ga_advantage": advantages.mean(),
        "p": compute_sign_test(lower, higher),
    }


def _tabulate_best_energies(name: str, methods: dict[str, Record]) -> dict[str, object]:
    best_known = methods["ga"].params["best_known"]
    return {
        "sequence": name,
        "best_known": np.nan if best_known is None else best_known,
        "unger_moult": UNGER_MOULT[name].energy if name in UNGER_MOULT else np.nan,
        **{method: int(run.metrics["best_energy"]) for method, run in methods.items()},
    }


def _compute_hit_rates(name: str, methods: dict[str, Record]) -> dict[str, object]:
    published_energy, published_evaluations = UNGER_MOULT[name]
    evaluation_counts = [
        next(steps for steps, energy in history if energy <= published_energy)
        for history in methods["ga"].details["histories"]
        if history[-1][1] <= published_energy
    ]
    return {
        "sequence": name,
        **{
            method: np.mean(np.array(run.details["energies"]) <= published_energy)
            for method, run in methods.items()
        },
        "their_evaluations": published_evaluations,
        "our_evaluations": np.median(evaluation_counts).round() if evaluation_counts else np.nan,
    }


def _format_label(name: str) -> str:
    return escape_label(name if len(name) <= 12 else f"{name[:11]}…")


def _plot_excess_energies(runs: Runs, reference: pd.Series, path: Path) -> Path:
    figure, (axis,) = create_panels(size=(8, 3.4))
    methods = list(next(iter(runs.values())))
    for index, method in enumerate(methods):
        excess_energies = [runs[name][method].metrics["mean_energy"] for name in runs] - reference
        axis.plot(np.arange(len(runs)) + 0.1 * index - 0.25, excess_energies, "o", label=method)
    axis.set_xticks(range(len(runs)), list(map(_format_label, runs)))
    axis.set_ylabel("energy above the best")
    axis.grid(axis="y", color="0.92")
    axis.legend(ncols=2)
    return save_figure(figure, path)


def _plot_folds(runs: Runs, path: Path) -> Path:
    inches, columns = 2.3, min(4, len(runs))
    rows = math.ceil(len(runs) / columns)
    figure, placeholders = create_panels(rows, columns, size=(inches, inches))
    for placeholder in placeholders:
        placeholder.remove()
    for index, (name, methods) in enumerate(runs.items(), start=1):
        lowest = min(methods.values(), key=lambda run: run.metrics["best_energy"])
        projection = "3d" if lowest.params["dim"] == 3 else None
        axis = figure.add_subplot(rows, columns, index, projection=projection)
        draw_fold(axis, lowest.params["residues"], np.array(lowest.details["coordinates"]), inches)
        axis.set_title(f"{_format_label(name)}: {lowest.metrics['best_energy']:.0f}")
    return save_figure(figure, path)
