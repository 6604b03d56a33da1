"""The study's figures. Panels are stacked, so that a phone can show them."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from foldgauge.atomic_io import write_bytes
from foldgauge.evaluation.comparisons import SIGNIFICANCE_LEVEL
from foldgauge.pipeline.figures import COLORS, create_panels, escape_label, save_figure
from foldgauge.records import Record
from foldgauge.study.report.error_metrics import choose_format

_WIDTH = 4.0  # inches: a journal's column, or a phone's screen
_MAX_BARS, _MAX_LABEL_LENGTH = 20, 22
_LINE_STYLES = ("-", "--", ":")
_SVG_DPI = 300  # of the heat maps, which are the only rasterised parts


def save_png_and_svg(figure: Figure, path: Path) -> Path:
    """Write a PNG at `path`, and an SVG with editable text next to it."""
    save_figure(figure, path)
    figure.set_layout_engine(None)  # The layout is slow, and already computed.
    content = io.BytesIO()
    with mpl.rc_context({"svg.hashsalt": "foldgauge", "svg.fonttype": "none"}):
        figure.savefig(
            content, format="svg", dpi=_SVG_DPI, metadata={"Date": None, "Creator": None}
        )
    write_bytes(path.with_suffix(".svg"), content.getvalue())
    return path


def plot_ranking(
    errors: Mapping[str, tuple[float, float, float]],
    best: str,
    baseline: float,
    label: str,
    spec: str,
) -> Figure:
    """Plot each model's (error, low, high), with `best` highlighted and a line at `baseline`."""
    figure, (axis,) = create_panels(size=(_WIDTH, 0.9 + 0.22 * len(errors)))
    for index, (name, (error, low, high)) in enumerate(errors.items()):
        color = COLORS[1] if name == best else COLORS[0]
        axis.plot([low, high], [index, index], color=color)
        axis.plot(error, index, "o", color=color, markersize=4)
    axis.axvline(baseline, color="0.5", linestyle="--", linewidth=0.9)
    axis.set_yticks(range(len(errors)), errors)
    axis.set(xlabel=escape_label(label), ylim=(len(errors) - 0.5, -0.5), axisbelow=True)
    axis.grid(axis="y", color="0.93")
    axis.locator_params(axis="x", nbins=4)
    values = axis.secondary_yaxis("right")
    values.set_ticks(range(len(errors)), [format(error, spec) for error, _, _ in errors.values()])
    values.tick_params(length=0)
    values.spines["right"].set_visible(False)
    return figure


def plot_feature_sets(rows: pd.DataFrame, label: str) -> Figure:
    """Plot each model's change in error with the selected and with the weighted features."""
    models = list(dict.fromkeys(rows["model"]))
    figure, (axis,) = create_panels(size=(_WIDTH, 1.2 + 0.34 * len(models)))
    for name, offset, marker, color in zip(
        ("selected", "weighted"), (-0.15, 0.15), "oD", COLORS[::2], strict=False
    ):
        changes = rows[rows["features"] == name].dropna(subset="difference")
        positions = [models.index(model) + offset for model in changes["model"]]
        axis.hlines(positions, changes["low"], changes["high"], color=color)
        axis.plot(changes["difference"], positions, marker, color=color, ms=4, label=name)
    axis.axvline(0, color="0.6", linewidth=0.8, zorder=0)
    axis.set_yticks(range(len(models)), models)
    axis.set(xlabel=f"Change: {escape_label(label)}", ylim=(len(models) - 0.5, -0.5))
    axis.locator_params(axis="x", nbins=4)
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def plot_objective_weights(weights: Mapping[str, Mapping[str, float]]) -> Figure:
    """Plot the largest weights of the objectives `absolute` and `neighbors`, side by side."""
    table = pd.DataFrame(weights)
    table = table.loc[table.max(axis="columns").nlargest(_MAX_BARS).index]
    size = (_WIDTH / 2, 0.9 + 0.17 * len(table))
    figure, axes = create_panels(1, 2, size=size, sharex=True, sharey=True)
    titles = {"absolute": "Equation 6", "neighbors": "neighbors"}
    for axis, (name, title), color in zip(axes, titles.items(), COLORS[::2], strict=False):
        axis.barh(range(len(table)), table[name], color=color)
        axis.set(title=title, xlabel="Weight", xlim=(0, 1), ylim=(len(table) - 0.5, -0.5))
    axes[0].set_yticks(range(len(table)), map(_shorten_label, table.index))
    return figure


def plot_predictions(models: Sequence[Record], unit: str, classes: list[str]) -> Figure:
    """Plot one 2D histogram per model; for a classifier, the confusion matrix."""
    columns = min(len(models), 2)
    size = (_WIDTH / 2, 2.6 if classes else 2.3)  # Class names need more room than numbers.
    figure, axes = create_panels(-(-len(models) // columns), columns, size=size)
    for axis, record in zip(axes, models, strict=False):
        edges, counts = (np.array(record.details["joint"][key]) for key in ("edges", "counts"))
        by_class = record.params["point"] == "class"
        edges = edges - 0.5 if by_class else edges
        norm = LogNorm(0.5, max(counts.max(), 2))
        cells = np.ma.masked_equal(counts.T, 0)
        axis.pcolormesh(edges, edges, cells, cmap="Blues", norm=norm, rasterized=True)
        quantity = "class" if by_class else _append_unit(record.params["data"]["target"], unit)
        if classes:
            score = f"{record.metrics['accuracy']:.1f}% accuracy"
            _label_classes(axis, edges, counts, classes)
        else:
            rmse = record.metrics["rmse"]
            score = f"RMSE {rmse:{choose_format(rmse)}} {'' if by_class else unit}".strip()
            axis.plot(edges[[0, -1]], edges[[0, -1]], color=COLORS[1], linewidth=0.7)
            axis.locator_params(nbins=4, steps=[1, 2, 5, 10], integer=by_class)
            axis.ticklabel_format(scilimits=(-2, 4))
        title = f"{record.params['model']}\n{score}"
        axis.set(title=title, xlabel=f"True {quantity}", ylabel=f"Predicted {quantity}", aspect=1)
    for axis in axes[len(models) :]:
        axis.set_visible(False)
    return figure


def _label_classes(axis: Axes, edges: np.ndarray, counts: np.ndarray, classes: list[str]) -> None:
    if len(indices := (edges[:-1] + 0.5).astype(int)) > _MAX_BARS // 2:
        return
    names = [escape_label(classes[index][:14]) for index in indices]
    axis.set_xticks(indices, names, rotation=45, ha="right")
    axis.set_yticks(indices, names)
    for (true, predicted), count in np.ndenumerate(counts):
        color = "white" if count**2 > counts.max() else "black"
        axis.text(
            indices[true], indices[predicted], count, ha="center", va="center", size=7, color=color
        )


def plot_tolerance_curves(by_task: dict[str, list[Record]], unit: str) -> Figure:
    """Plot each model's accuracy against the tolerance, with one panel per task."""
    figure, axes = create_panels(len(by_task), size=(_WIDTH, 4.0))
    for axis, (task, models) in zip(axes, by_task.items(), strict=True):
        curves = {r.params["model"]: r.details["tolerance"] for r in models}
        _plot_lines(axis, {name: (c["tolerance"], c["accuracy"]) for name, c in curves.items()})
        axis.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2, fontsize=8)
        axis.axvline(models[0].params["evaluation"]["tolerance"], color="0.8", zorder=0)
        label = _append_unit("Tolerance", unit)
        axis.set(
            title=task.capitalize(), xlabel=label, ylabel="Test rows within it, %", ylim=(0, 100)
        )
    return figure


def plot_binary_curves(models: Sequence[Record]) -> Figure:
    """Plot the ROC, precision-recall and calibration curves."""
    figure, (roc, recall, calibration) = create_panels(3, size=(_WIDTH, 3.3))
    for axis, key in ((roc, "roc"), (recall, "precision_recall"), (calibration, "calibration")):
        _plot_lines(
            axis, {record.params["model"]: record.details["near"][key] for record in models}
        )
        baseline = [models[0].details["near"]["share"]] * 2 if axis is recall else [0, 1]
        axis.plot([0, 1], baseline, color="0.8", zorder=0)
        axis.set(xlim=(0, 1), ylim=(0, 1.02))
    figure.legend(*roc.get_legend_handles_labels(), loc="outside lower center", ncols=2, fontsize=8)
    roc.set(title="ROC", xlabel="False positive rate", ylabel="True positive rate")
    recall.set(title="Precision and recall", xlabel="Recall", ylabel="Precision")
    calibration.set(
        title="Calibration", xlabel="Predicted probability", ylabel="Observed frequency"
    )
    return figure


def plot_differences(pairs: pd.DataFrame, best: str, label: str) -> Figure:
    """Plot each model's difference from the best, and highlight intervals that include zero."""
    figure, (axis,) = create_panels(size=(_WIDTH, 1.1 + 0.24 * len(pairs)))
    for index, row in enumerate(pairs.itertuples()):
        color = COLORS[1] if row.p_value >= SIGNIFICANCE_LEVEL else COLORS[0]
        axis.plot([row.low, row.high], [index, index], color=color)
        axis.plot(
            row.difference,
            index,
            "s" if row.p_value >= SIGNIFICANCE_LEVEL else "o",
            color=color,
            ms=4,
        )
    axis.axvline(0, color="0.6", linewidth=0.8)
    axis.set_yticks(range(len(pairs)), pairs["model"])
    axis.set(xlabel=f"Difference: {escape_label(label)}", ylim=(len(pairs) - 0.5, -0.5))
    axis.set_title(f"Against {best}")
    axis.locator_params(axis="x", nbins=4)
    return figure


def plot_fold_errors(errors: Mapping[str, list[float]], pairs: pd.DataFrame, label: str) -> Figure:
    """Plot each fold's error, and a grid of the pairs with no significant difference."""
    names = sorted(errors, key=lambda name: np.mean(errors[name]))
    size, indices = len(names), range(len(names))
    figure, (dots, grid) = create_panels(2, size=(_WIDTH, 1.4 + 0.2 * size), sharey=True)
    for index, name in enumerate(names):
        dots.plot(errors[name], [index] * len(errors[name]), "|", color=COLORS[0])
    dots.set_yticks(indices, names)
    dots.set(title="Each fold", xlabel=escape_label(label), ylim=(size - 0.5, -0.5))
    insignificant = pairs[pairs["p_value"] >= SIGNIFICANCE_LEVEL]
    first, second = (
        [names.index(name) for name in insignificant[side]] for side in ("model", "other")
    )
    grid.plot(first + second, second + first, "s", color=COLORS[1], markersize=7)
    grid.plot(indices, indices, "s", color="0.85", markersize=7)
    grid.set_xticks(indices, names, rotation=90)
    grid.set(title="No significant difference", xlim=(-0.5, size - 0.5), axisbelow=True)
    grid.grid(color="0.93")
    return figure


def plot_trials(scores: Sequence[float], best_scores: np.ndarray, title: str, label: str) -> Figure:
    """Plot each trial's score, which is NaN if it failed, and the best so far."""
    figure, (axis,) = create_panels(size=(_WIDTH, 2.8))
    axis.plot(scores, "o", markersize=4, label="trial")
    axis.plot(best_scores, drawstyle="steps-post", label="best so far")
    axis.set(title=title, xlabel="Trial", ylabel=f"Validation {escape_label(label)}")
    axis.xaxis.set_major_locator(MaxNLocator(integer=True))
    axis.legend()
    return figure


def plot_weighting(record: Record, label: str) -> Figure:
    """Plot the feature weights, the ablation and the search's convergence."""
    figure, (bars, ablation, convergence) = create_panels(3, size=(_WIDTH, 2.3))
    _plot_bars(bars, {name: record.details["weights"][name] for name in record.details["ranking"]})
    bars.set(title="Weights, in order of rank", xlabel="Weight")

    curve, optimum = record.curves["convergence"], record.metrics.get("optimum")
    if optimum is None:
        convergence.plot(curve.steps, curve.values)
    else:
        relative_gaps = (np.array(curve.values) - optimum) / max(optimum, 1)
        convergence.semilogy(curve.steps, relative_gaps.clip(1e-12))
    convergence.set(
        title="Convergence of the search",
        xlabel="Evaluations",
        ylabel="Objective" if optimum is None else "Relative gap to the optimum",
    )
    convergence.xaxis.set_major_locator(MaxNLocator(4))

    curve = record.curves["ablation"]
    ablation.plot(curve.steps, curve.values, "o-", markersize=4)
    ablation.axvline(record.metrics["features_kept"], color=COLORS[1], label="selected")
    ablation.set(title="Extra trees on the top features", xlabel="Features")
    ablation.set_ylabel(f"Validation {escape_label(label)}")
    ablation.xaxis.set_major_locator(MaxNLocator(integer=True))
    ablation.legend()
    return figure


def plot_reliability(models: Sequence[Record]) -> Figure:
    """Plot the empirical coverage of prediction intervals against their nominal level."""
    figure, (axis,) = create_panels(size=(3.8, 3.6))
    axis.plot([0, 100], [0, 100], color="0.8")
    for record in models:
        curve = record.details["reliability"]
        axis.plot(
            curve["stated"], curve["covered"], "o-", markersize=4, label=record.params["model"]
        )
    axis.set(xlabel="Nominal level, %", ylabel="Test rows inside the interval, %", aspect=1)
    axis.legend()
    return figure


def plot_importances(models: Sequence[Record], labels: Sequence[str]) -> Figure:
    """Plot each model's permutation importances."""
    figure, axes = create_panels(len(models), size=(_WIDTH, 2.5))
    for axis, record, label in zip(axes, models, labels, strict=True):
        importances = pd.Series(record.details["importance"]).sort_values(ascending=False)
        _plot_bars(axis, importances.to_dict())
        axis.set(title=record.name, xlabel=f"Increase when shuffled: {escape_label(label)}")
    return figure


def _plot_lines(axis: Axes, curves: Mapping[str, Any]) -> None:
    for rank, (name, (x, y)) in enumerate(curves.items()):
        axis.plot(x, y, _LINE_STYLES[rank // len(COLORS) % len(_LINE_STYLES)], label=name)


def _plot_bars(axis: Axes, values: dict[str, float]) -> None:
    names = list(values)[:_MAX_BARS]
    labels = list(map(_shorten_label, names))
    axis.barh(range(len(names)), [values[name] for name in names], tick_label=labels)
    axis.invert_yaxis()
    if len(names) > _MAX_BARS // 2:
        axis.tick_params("y", labelsize=6)


def _shorten_label(name: str) -> str:
    """Truncate a user's name, which would otherwise leave no room for the axes."""
    is_long = len(name) > _MAX_LABEL_LENGTH
    return escape_label(f"{name[: _MAX_LABEL_LENGTH - 1]}…" if is_long else name)


def _append_unit(name: str, unit: str) -> str:
    return escape_label(f"{name}, {unit}" if unit and unit not in name else name)
