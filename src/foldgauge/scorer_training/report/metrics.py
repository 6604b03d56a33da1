"""Evaluates predicted against true quality, with the metrics of CASP's assessors."""

from typing import Literal

import numpy as np
import pandas as pd
from sklearn.linear_model import QuantileRegressor

from foldgauge.scorer_training.report import global_metrics
from foldgauge.scoring.assessment import NEAR_NATIVE_RMSD, from_log_rmsd, to_log_rmsd
from foldgauge.scoring.heads.interfaces import DOCKQ_THRESHOLDS

RANKING_METRICS = ("pearson_gdt", "pearson_rmsd", "top1_loss")
_INTERVAL_LEVELS = {"lower_90": 0.05, "predicted_rmsd": 0.5, "upper_90": 0.95}
_HIGH_RMSD = 10.0  # Å


def evaluate_ranking(
    decoys: pd.DataFrame, score: str, rmsd_score: str | None = None
) -> pd.DataFrame:
    """Return each protein's Pearson r with GDT_TS and with RMSD, and its top-1 loss in GDT_TS.

    A higher `score` means a better model, and correct rankings give positive correlations.
    `rmsd_score` names the column of predicted RMSD, if the method has one.
    """

    def evaluate_protein(protein: pd.DataFrame) -> pd.Series:
        gdt, error_score = protein["gdt_ts"], protein[rmsd_score] if rmsd_score else -protein[score]
        loss = gdt.max() - gdt[protein[score].idxmax()]
        return pd.Series(
            [protein[score].corr(gdt), error_score.corr(protein["rmsd"]), loss], RANKING_METRICS
        )

    return decoys.groupby(["group", "target"]).apply(evaluate_protein)


def bootstrap_mean(values: pd.Series, resample_count: int, seed: int) -> tuple[float, float, float]:
    """Return the mean over proteins and its 95% interval, from resampling homology groups."""
    groups = values.groupby("group").agg(["sum", "count"]).to_numpy()
    resampled = (
        np.random.default_rng(seed).choice(groups, (resample_count, len(groups))).sum(axis=1)
    )
    lower, upper = np.nanquantile(resampled[:, 0] / resampled[:, 1], [0.025, 0.975])
    return values.mean(), lower, upper


def evaluate_rmsd(decoys: pd.DataFrame) -> dict[str, float]:
    """Evaluate the predicted RMSD and its interval over all decoys."""
    return {
        "decoys": len(decoys),
        "targets": decoys["target"].nunique(),
        "median_rmsd": decoys["rmsd"].median(),
        "coverage_90": decoys["rmsd"].between(decoys["lower_90"], decoys["upper_90"]).mean(),
        "median_width": (decoys["upper_90"] - decoys["lower_90"]).median(),
        "median_rmsd_error": (decoys["predicted_rmsd"] - decoys["rmsd"]).abs().median(),
        "spearman_rmsd": _correlate_columns(decoys["predicted_rmsd"], decoys["rmsd"], "spearman"),
    }


def evaluate_chains(decoys: pd.DataFrame) -> dict[str, float]:
    """Evaluate all predicted scores of single chains."""
    return evaluate_rmsd(decoys) | {
        "probability_error": _compute_calibration_error(decoys),
        "gdt_mae": (decoys["predicted_gdt"] - decoys["gdt_ts"]).abs().mean(),
        "lddt_mae": (decoys["predicted_lddt"] - decoys["lddt"]).abs().mean(),
        "pooled_pearson_gdt": _correlate_columns(decoys["predicted_gdt"], decoys["gdt_ts"]),
        "residue_pearson": decoys["residue_pearson"].mean(),
        "residue_error": decoys["residue_error"].mean(),
    }


def bootstrap_rmsd_metrics(
    baseline: pd.DataFrame, scorer: pd.DataFrame, weights: np.ndarray
) -> dict[str, float]:
    """Bootstrap the coverage and error of `baseline`, and its excess error over `scorer`.

    Both tables have the same decoys. `weights` is from `sample_bootstrap_weights`.
    """
    covered = baseline["rmsd"].between(baseline["lower_90"], baseline["upper_90"]).to_numpy(float)
    error, scorer_error = (
        global_metrics.compute_weighted_median(
            (table["predicted_rmsd"] - table["rmsd"]).abs().to_numpy(), weights
        )
        for table in (baseline, scorer)
    )
    return (
        global_metrics.summarize_bootstrap(
            "coverage_90", global_metrics.compute_weighted_mean(covered, weights)
        )
        | global_metrics.summarize_bootstrap("median_rmsd_error", error)
        | global_metrics.summarize_bootstrap("lead_rmsd_error", error - scorer_error)
    )


def evaluate_plddt_baselines(
    decoys: pd.DataFrame, training: pd.DataFrame, weights: np.ndarray
) -> dict[str, dict[str, float]]:
    """Evaluate the baselines on decoys with pLDDT. The RMSD baselines are fitted to `training`."""

    def transform_plddt(table: pd.DataFrame) -> np.ndarray:
        return np.log(1.01 - table[["plddt"]].to_numpy())

    constant = {name: training["rmsd"].quantile(level) for name, level in _INTERVAL_LEVELS.items()}
    fitted = {
        name: from_log_rmsd(
            QuantileRegressor(quantile=level, alpha=0)
            .fit(transform_plddt(training), to_log_rmsd(training["rmsd"]))
            .predict(transform_plddt(decoys))
        )
        for name, level in _INTERVAL_LEVELS.items()
    }

    def average_residue_metrics(name: str) -> dict[str, float]:
        return {
            f"residue_{metric}": decoys[f"{name}_{metric}"].mean()
            for metric in ("pearson", "error")
        }

    def evaluate_baseline(baseline: pd.DataFrame) -> dict[str, float]:
        return evaluate_rmsd(baseline) | bootstrap_rmsd_metrics(baseline, decoys, weights)

    return {
        "pLDDT, and a fit to it alone": evaluate_baseline(decoys.assign(**fitted))
        | average_residue_metrics("plddt"),
        "pLDDT of Cα": average_residue_metrics("ca_plddt"),
        "A constant guess": evaluate_baseline(decoys.assign(**constant)),
    }


def evaluate_trimming(decoys: pd.DataFrame) -> dict[str, float]:
    """Compare the true RMSD of whole models, of trimmed ones, and of those trimmed by pLDDT."""
    decoys = decoys.dropna(subset="trimmed_rmsd")
    rmsds = decoys[["rmsd", "trimmed_rmsd", "plddt_trimmed_rmsd"]]
    return {
        "decoys": len(decoys),
        "share_kept": decoys["trimmed_share"].mean(),
        **rmsds.mean().add_prefix("mean_"),
        **rmsds.median().add_prefix("median_"),
    }


def evaluate_complexes(decoys: pd.DataFrame) -> dict[str, float]:
    """Evaluate the predicted RMSD and DockQ of complexes."""
    inaccurate = decoys[decoys["rmsd"] > _HIGH_RMSD]
    return evaluate_rmsd(decoys) | {
        "far_off": len(inaccurate),
        "far_off_rmsd": inaccurate["rmsd"].median(),
        "far_off_predicted_rmsd": inaccurate["predicted_rmsd"].median(),
        "dockq_mae": (decoys["predicted_dockq"] - decoys["dockq"]).abs().mean(),
        "mean_dockq": decoys["dockq"].mean(),
        "mean_predicted_dockq": decoys["predicted_dockq"].mean(),
    }


def evaluate_docking(decoys: pd.DataFrame, score: str, weights: np.ndarray) -> dict[str, float]:
    """Evaluate the column `score` against DockQ, and its paired difference from the scorer."""
    dockq, score_columns = (
        decoys["dockq"].to_numpy(),
        decoys[[score, "predicted_dockq"]].to_numpy().T,
    )
    acceptable = dockq >= DOCKQ_THRESHOLDS[0]
    measured = {
        "auc": [
            global_metrics.compute_weighted_auc(acceptable, scores, weights)
            for scores in score_columns
        ],
        "pearson_dockq": [
            global_metrics.compute_weighted_pearson(dockq, scores, weights)
            for scores in score_columns
        ],
    }
    results = {
        "decoys": len(decoys),
        "targets": decoys["target"].nunique(),
        "acceptable": acceptable.sum(),
    }
    for name, (method_values, scorer_values) in measured.items():
        results |= global_metrics.summarize_bootstrap(
            name, method_values
        ) | global_metrics.summarize_bootstrap(f"lead_{name}", scorer_values - method_values)
    return results


def _compute_calibration_error(decoys: pd.DataFrame) -> float:
    """Return the mean absolute calibration error of `probability_below` over its deciles."""
    probabilities = decoys["probability_below"]
    deciles = (probabilities.rank(method="first") - 1) * 10 // len(probabilities)
    return float(
        (probabilities - (decoys["rmsd"] < NEAR_NATIVE_RMSD)).groupby(deciles).mean().abs().mean()
    )


def _correlate_columns(
    first: pd.Series, second: pd.Series, method: Literal["pearson", "spearman"] = "pearson"
) -> float:
    return first.corr(second, method) if min(first.nunique(), second.nunique()) > 1 else np.nan
