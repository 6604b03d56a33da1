"""Writes the tables, figures and HTML page in reports/scorer."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from foldgauge.pipeline.figures import COLORS, create_panels, escape_label, save_figure
from foldgauge.pipeline.page import Page
from foldgauge.records import Record
from foldgauge.scorer_training.report.predictions import DEFAULT
from foldgauge.tables.write import write_table

SCORER_NAME = "foldgauge"
_SPLITS = {
    "test": ("Test targets", "Nothing was fitted or calibrated on these targets."),
    "cross_validation": (
        "Cross-validation",
        "Each training decoy is predicted by a scorer that saw no label of its homology group. "
        "The scorer's settings were chosen on these figures, so they are slightly optimistic.",
    ),
}
_RANKING_TITLES = {
    "pearson_gdt": "Pearson with GDT_TS",
    "pearson_rmsd": "Pearson with RMSD",
    "top1_loss": "Top-1 loss in GDT_TS",
}
_LABELS = {"method": "Method", "setting": "Setting", "models": "Models"}
_COUNTS = {"decoys": "Decoys", "targets": "Targets"}
_RMSD = {
    "coverage_90": "Coverage",
    "median_width": "Width, Å",
    "median_rmsd_error": "RMSD error, Å",
    "spearman_rmsd": "Spearman",
}
_RESIDUES = {"residue_pearson": "Residue r", "residue_error": "Residue error"}
# By record type: the heading, the description and the columns.
_TABLES = {
    "plddt": (
        "Comparison with pLDDT",
        "On the single chains that have pLDDT. Coverage is how often the 90% interval holds the "
        "true Cα RMSD. The width and the error are medians, and Spearman's correlation is with the "
        "true RMSD. Residue r and error are Pearson's r and the mean absolute error of a residue's "
        "lDDT, within each model and then averaged. A residue's pLDDT is its atoms' mean. The fit "
        "to pLDDT and the constant baseline use the training models. The row with --consensus "
        "has only the targets with several models.",
        _COUNTS | _RMSD | _RESIDUES,
    ),
    "trimming": (
        "Trimming",
        "The true RMSD of whole models, of what foldgauge trim keeps by default, and of as many "
        "residues of the highest pLDDT.",
        {"decoys": "Decoys", "share_kept": "Fraction selected"}
        | {
            f"{average}_{name}": f"{title}, {average} Å"
            for average in ("mean", "median")
            for name, title in (
                ("rmsd", "Whole"),
                ("trimmed_rmsd", "trim"),
                ("plddt_trimmed_rmsd", "By pLDDT"),
            )
        },
    ),
    "complexes": (
        "Complexes",
        "The RMSD of the whole complex. Far off means a true RMSD of over 10 Å; for those, the "
        "median true and predicted RMSD are given. The DockQ error is the mean absolute one.",
        _COUNTS
        | _RMSD
        | {
            "far_off": "Far off",
            "far_off_rmsd": "True, Å",
            "far_off_predicted_rmsd": "Predicted, Å",
        }
        | {"dockq_mae": "DockQ error"},
    ),
    "docking": (
        "Classifying interfaces",
        "Over the models of all targets. AUC is the probability that an acceptable model (DockQ ≥ "
        "0.23) scores above an incorrect one. A baseline's sign is chosen in its favour. "
        f"The lead is {SCORER_NAME}'s Pearson minus the method's, with its 95% interval from a "
        "paired bootstrap over targets.",
        _COUNTS
        | {"acceptable": "Acceptable", "auc": "AUC", "pearson_dockq": "Pearson with DockQ"}
        | {
            "lead_pearson_dockq": "Lead",
            "lead_pearson_dockq_lower": "From",
            "lead_pearson_dockq_upper": "To",
        },
    ),
    "detection": (
        "Detecting pLDDT",
        "How many of each source's models were classified as having pLDDT.",
        {"decoys": "Decoys", "with_plddt": "With pLDDT"},
    ),
    "accuracy": (
        "Single chains, by setting, source and band",
        "The probability error is the mean absolute difference, over deciles, between P(RMSD < 2 "
        "Å) and the observed frequency. The GDT_TS and lDDT errors are mean absolute errors.",
        _COUNTS
        | _RMSD
        | {
            "probability_error": "Probability error",
            "gdt_mae": "GDT_TS error",
            "lddt_mae": "lDDT error",
        }
        | _RESIDUES,
    ),
}
_TERMS = {
    "Decoy": "A model of a target protein, whose experimental structure is its native.",
    "RMSD": "The root mean square distance in Å between the Cα atoms of a model and its native, "
    "once they are superposed.",
    "GDT_TS": "The fraction of Cα atoms that can be superposed within 1, 2, 4 and 8 Å, averaged.",
    "lDDT": "The fraction of the native's short distances that a model keeps, from 0 to 1.",
    "pLDDT": "A predictor's own estimate of each residue's or atom's lDDT.",
    "DockQ": "The quality of an interface from 0 to 1, averaged over a complex's interfaces.",
    "ipTM": "A predictor's own confidence in how it placed the chains, from 0 to 1.",
    "--confidence none": "pLDDT and ipTM are hidden from foldgauge.",
    "--esm": "foldgauge also uses the protein language model ESM-2.",
    "--consensus": "foldgauge also uses the agreement among a target's models.",
    "Other methods": "The radius of gyration is the trivial baseline. The rest are named as in the "
    "files of report.baselines, which hold their scores.",
}
_INTEGER_COLUMNS = ("Decoys", "Targets", "Far off", "Acceptable", "With pLDDT")


def write_reports(
    records: Sequence[Record], decoys: Mapping[str, pd.DataFrame], output_directory: Path
) -> None:
    """Write all reports. `decoys` holds each split's true and predicted values."""
    tables = {category: _tabulate_records(records, category) for category in ("ranking", *_TABLES)}
    for category, table in tables.items():
        if len(table):
            write_table(table, output_directory / f"{category}.csv", digits=4)
    page = Page("Structure scorer", "Predicted against true quality, on proteins it has not seen.")
    splits = [split for split in _SPLITS if split in decoys]
    for split in splits:
        split_tables = {
            category: table[table["split"] == split] for category, table in tables.items()
        }
        if split == splits[0]:
            page.add_notice(_summarize_results(_SPLITS[split][0].lower(), split_tables))
        page.add_heading(_SPLITS[split][0])
        page.add_text(_SPLITS[split][1])
        default = decoys[split][decoys[split]["setting"] == DEFAULT]
        page.add_figure(
            _plot_accuracy(default, output_directory / f"{split}_accuracy.png"),
            "One point a decoy, by default.",
        )
        if len(split_tables["ranking"]):
            _add_ranking(page, split_tables["ranking"], output_directory / f"{split}_ranking.png")
        for category, (heading, text, columns) in _TABLES.items():
            if len(table := split_tables[category]):
                page.add_subheading(heading)
                page.add_text(text)
                titles = {
                    name: title for name, title in (_LABELS | columns).items() if name in table
                }
                formats = {
                    column: ".0f" if column in _INTEGER_COLUMNS else ".3f"
                    for column in columns.values()
                }
                page.add_table(table[list(titles)].rename(columns=titles), formats)
    page.add_heading("Terms")
    page.add_definitions(_TERMS)
    page.write(output_directory / "index.html")


def _summarize_results(split: str, tables: Mapping[str, pd.DataFrame]) -> str:
    sentences = []
    if len(tables["plddt"]):
        scorer = tables["plddt"].iloc[0]
        baseline = tables["plddt"][tables["plddt"]["method"].str.startswith("pLDDT")].iloc[0]
        sentences.append(
            f"On {scorer['decoys']:.0f} chains with pLDDT, the median RMSD error is "
            f"{scorer['median_rmsd_error']:.2f} Å, against {baseline['median_rmsd_error']:.2f} Å "
            f"for a fit to pLDDT alone, and the 90% interval covers {scorer['coverage_90']:.0%}."
        )
    ranking = tables["ranking"]
    if len(ranking):
        baselines = ranking[~ranking["method"].str.startswith(SCORER_NAME)]
        scorer, baseline = ranking.iloc[0], baselines.loc[baselines["pearson_gdt"].idxmax()]
        sentences.append(
            f"Within each of {scorer['targets']:.0f} targets, its ranking has a Pearson of "
            f"{scorer['pearson_gdt']:.2f} with GDT_TS, against {baseline['pearson_gdt']:.2f} for "
            f"the best baseline, {baseline['method']}."
        )
    if len(tables["complexes"]):
        scorer = tables["complexes"].iloc[0]
        sentences.append(
            f"On {scorer['decoys']:.0f} complexes of {scorer['targets']:.0f} targets, the "
            f"interval covers {scorer['coverage_90']:.0%}, and the mean DockQ error is "
            f"{scorer['dockq_mae']:.2f}."
        )
    return " ".join([*sentences, f"These figures are from the {split}, by default."])


def _tabulate_records(records: Sequence[Record], category: str) -> pd.DataFrame:
    rows = [record.params | record.metrics for record in records if record.kind == category]
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=["split"])


def _add_ranking(page: Page, ranking: pd.DataFrame, plot: Path) -> None:
    ranking = ranking.sort_values("pearson_gdt", ascending=False)
    first = ranking.iloc[0]
    page.add_subheading("Ranking the models of one target")
    page.add_text(
        f"Means over the {first['targets']:.0f} targets with at least {first['least_decoys']} "
        f"decoys ({first['decoys']:,.0f} in all), with 95% bootstrap intervals over homology "
        f"groups. {SCORER_NAME}'s lead is the paired difference in Pearson with GDT_TS. Its "
        "Pearson with RMSD uses its predicted RMSD; a baseline has one score for both. The top-1 "
        "loss is the GDT_TS of the best model minus that of the first-ranked one."
    )
    columns = _RANKING_TITLES | {"lead_pearson_gdt": f"{SCORER_NAME}'s lead"}
    cells = {"Method": ranking["method"]} | {
        title: [
            f"{row[name]:.3f} ({row[f'{name}_lower']:.3f} to {row[f'{name}_upper']:.3f})"
            for _, row in ranking.iterrows()
        ]
        for name, title in columns.items()
    }
    page.add_table(pd.DataFrame(cells))
    page.add_figure(_plot_ranking(ranking, plot), "Means and 95% intervals.")


def _plot_ranking(ranking: pd.DataFrame, path: Path) -> Path:
    figure, axes = create_panels(1, 3, size=(3.3, 0.9 + 0.25 * len(ranking)), sharey=True)
    names = [escape_label(name) for name in ranking["method"]]
    colors = [COLORS[0] if name.startswith(SCORER_NAME) else COLORS[-1] for name in names]
    for axis, (name, title) in zip(axes, _RANKING_TITLES.items(), strict=True):
        axis.hlines(names, ranking[f"{name}_lower"], ranking[f"{name}_upper"], colors=colors)
        axis.scatter(ranking[name], names, c=colors)
        axis.locator_params(axis="x", nbins=4)
        axis.set(xlabel=title, ylim=(len(names) - 0.5, -0.5))
    return save_figure(figure, path)


def _plot_accuracy(decoys: pd.DataFrame, path: Path) -> Path:
    chains, complexes = decoys[decoys["chains"] == 1], decoys[decoys["chains"] > 1]
    figure, axes = create_panels(2 if len(complexes) else 1, 2, size=(3.6, 3.2))
    marker_style: dict[str, Any] = {"s": 6, "alpha": 0.5, "linewidths": 0}
    panel_specs = [
        (chains, "gdt", "gdt_ts", "GDT_TS", "Single chains"),
        (complexes, "dockq", "dockq", "DockQ", "Complexes"),
    ]
    for score, rmsd, (part, predicted, true, name, title) in zip(
        axes[::2], axes[1::2], panel_specs, strict=False
    ):
        score.scatter(part[f"predicted_{predicted}"], part[true], **marker_style)
        is_covered = part["rmsd"].between(part["lower_90"], part["upper_90"])
        for label, subset in {
            "in its interval": part[is_covered],
            "outside": part[~is_covered],
        }.items():
            # A logarithmic axis has no zero.
            rmsd.scatter(
                *(subset[column].clip(0.1) for column in ("predicted_rmsd", "rmsd")),
                label=label,
                **marker_style,
            )
        rmsd.set(xscale="log", yscale="log")
        rmsd.legend(markerscale=2)
        for axis, metric in ((score, name), (rmsd, "RMSD (Å)")):
            axis.axline((0.5, 0.5), (1, 1), color="black", linewidth=0.6)
            axis.set(xlabel=f"predicted {metric}", ylabel=f"true {metric}", title=title)
    return save_figure(figure, path)
