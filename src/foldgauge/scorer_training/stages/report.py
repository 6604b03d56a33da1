"""Evaluates the predictions and the baselines, and writes the records and the page."""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from foldgauge.records import Record
from foldgauge.scorer_training import params as workspace
from foldgauge.scorer_training.report import global_metrics, metrics
from foldgauge.scorer_training.report.page import SCORER_NAME, write_reports
from foldgauge.scorer_training.report.predictions import CONSENSUS, DEFAULT, NO_CONFIDENCE
from foldgauge.tables.read import read_file

logger = logging.getLogger(__name__)

_KEYS = ["target", "decoy"]
_REFERENCE_COLUMNS = ["rmsd_ca", "rmsd", "tm", "tm_score", "gdt_ts", "lddt", "dockq"]
_WITH_IPTM = "with ipTM"
_BANDS = (0, 1, 2, 4, 8, 16, np.inf)  # Å of predicted RMSD


def main() -> None:
    """Evaluate both splits, and write the records and the reports."""
    params = workspace.load_scorer_params()
    baselines = [_read_baselines(path) for path in params.report.baselines]
    tables = {}
    for split in ("cross_validation", "test"):
        rows = pd.DataFrame(Record.read(workspace.PREDICTIONS / f"{split}.json").details)
        if not rows.empty:
            tables[split] = rows.astype(dict.fromkeys(rows.columns[rows.isna().all()], float))
    records: list[Record] = []
    for split, rows in tables.items():
        chains, complexes = rows[rows["chains"] == 1], rows[rows["chains"] > 1]
        records += _build_plddt_records(split, chains, tables["cross_validation"], params)
        records += _build_ranking_records(split, chains, baselines, params)
        records += _build_accuracy_records(split, chains)
        records += _build_complex_records(split, complexes, baselines, params)
        records += _build_detection_records(split, rows)
    for index, record in enumerate(records):
        record.write(workspace.RECORDS / f"{index:03}.json")
    write_reports(records, tables, workspace.REPORTS)


def _read_baselines(path: Path) -> pd.DataFrame:
    if not path.is_file():
        logger.warning("Skipping the baseline file %s, which does not exist.", path)
        return pd.DataFrame(columns=_KEYS).set_index(_KEYS)
    table = read_file(path, _KEYS)
    names = [name for name in table.cells if name.casefold() not in (*_KEYS, *_REFERENCE_COLUMNS)]
    keys = pd.MultiIndex.from_arrays([table.get_text(key) for key in _KEYS], names=_KEYS)
    return pd.DataFrame(table.parse_numbers(names), keys, names)


def _join_baselines(
    decoys: pd.DataFrame, baselines: list[pd.DataFrame]
) -> Iterator[tuple[str, pd.Series]]:
    """Yield the scores of each baseline that covers all of `decoys`."""
    for baseline in baselines:
        joined = decoys[_KEYS].join(baseline, on=_KEYS)
        yield from ((name, joined[name]) for name in baseline if joined[name].notna().all())


def _create_record(category: str, values: Mapping[str, float], **params: object) -> Record:
    name = "/".join(map(str, (category, *params.values())))
    return Record(kind=category, name=name, params=params, metrics=dict(values))


def _format_method_name(setting: str) -> str:
    return SCORER_NAME if setting == DEFAULT else f"{SCORER_NAME} {setting}"


def _build_plddt_records(
    split: str, rows: pd.DataFrame, training: pd.DataFrame, params: workspace.ScorerParams
) -> Iterator[Record]:
    """Compare the scorer with the pLDDT baselines, on the models that have pLDDT."""
    if "plddt" not in rows or "plddt" not in training or rows["plddt"].isna().all():
        return
    training = training[(training["setting"] == DEFAULT) & (training["chains"] == 1)]
    rows = rows.dropna(subset="plddt")
    default = rows[rows["setting"] == DEFAULT]
    methods = {
        _format_method_name(setting): metrics.evaluate_chains(part)
        for setting, part in rows.groupby("setting", sort=False)
    }
    weights = global_metrics.sample_bootstrap_weights(
        default["group"], params.report.bootstrap, params.seed
    )
    methods[SCORER_NAME] |= metrics.bootstrap_rmsd_metrics(default, default, weights)
    methods |= metrics.evaluate_plddt_baselines(default, training.dropna(subset="plddt"), weights)
    for method, values in methods.items():
        yield _create_record("plddt", values, split=split, method=method)
    if "trimmed_rmsd" in default and default["trimmed_rmsd"].notna().any():
        yield _create_record("trimming", metrics.evaluate_trimming(default), split=split)


def _build_detection_records(split: str, rows: pd.DataFrame) -> Iterator[Record]:
    """Count each source's models in which pLDDT was detected."""
    for source, part in rows[rows["setting"] == DEFAULT].groupby("source"):
        detected_count = part["plddt"].count() if "plddt" in part else 0
        counts = {"decoys": len(part), "with_plddt": detected_count}
        yield _create_record("detection", counts, split=split, models=source)


def _build_ranking_records(
    split: str, rows: pd.DataFrame, baselines: list[pd.DataFrame], params: workspace.ScorerParams
) -> list[Record]:
    sizes = rows.groupby(["setting", "target"])["decoy"].transform("size")
    rows = rows[sizes >= params.report.least_decoys]
    if rows.empty:
        return []
    methods = {
        _format_method_name(setting): metrics.evaluate_ranking(
            part, "consensus" if setting == CONSENSUS else "predicted_gdt", "predicted_rmsd"
        )
        for setting, part in rows.groupby("setting", sort=False)
    }
    decoys = rows[rows["setting"] == DEFAULT]
    for name, values in [
        ("radius of gyration", decoys["radius"]),
        *_join_baselines(decoys, baselines),
    ]:
        # Choose the sign that favours the baseline: a lower energy is better.
        by_sign = (
            metrics.evaluate_ranking(decoys.assign(baseline=sign * values), "baseline")
            for sign in (1, -1)
        )
        methods[name] = max(by_sign, key=lambda table: table["pearson_gdt"].mean())

    def bootstrap_metrics(table: pd.DataFrame, prefix: str = "") -> dict[str, float]:
        return {
            f"{prefix}{name}{suffix}": value
            for name in metrics.RANKING_METRICS
            for suffix, value in zip(
                ("", "_lower", "_upper"),
                metrics.bootstrap_mean(table[name], params.report.bootstrap, params.seed),
                strict=True,
            )
        }

    return [
        Record(
            kind="ranking",
            name=f"{split}/{method}",
            params={"split": split, "method": method, "least_decoys": params.report.least_decoys},
            metrics={"targets": len(table), "decoys": len(decoys), **bootstrap_metrics(table)}
            | bootstrap_metrics(methods[SCORER_NAME] - table, "lead_"),
            plots=[(workspace.REPORTS / f"{split}_ranking.png").as_posix()],
        )
        for method, table in methods.items()
    ]


def _build_accuracy_records(split: str, rows: pd.DataFrame) -> Iterator[Record]:
    for setting, decoys in rows.groupby("setting", sort=False):
        parts = {"all": decoys}
        if setting in (DEFAULT, NO_CONFIDENCE):
            for column in ("era", "source"):
                if column in decoys and decoys[column].nunique() > 1:
                    parts |= {f"{column} {name}": part for name, part in decoys.groupby(column)}
            for band, part in decoys.groupby(
                pd.cut(decoys["predicted_rmsd"], _BANDS, right=False), observed=True
            ):
                parts[f"predicted {band.left:g} to {band.right:g} Å"] = part
        for name, part in parts.items():
            yield _create_record(
                "accuracy", metrics.evaluate_chains(part), split=split, setting=setting, models=name
            )


def _build_complex_records(
    split: str, rows: pd.DataFrame, baselines: list[pd.DataFrame], params: workspace.ScorerParams
) -> Iterator[Record]:
    rows = rows.dropna(subset="dockq")
    decoys = rows[rows["setting"] == DEFAULT]
    if decoys.empty:
        return
    parts = {"all": decoys, **dict(iter(decoys.groupby("source")))}
    with_iptm = {_WITH_IPTM: decoys.dropna(subset="iptm")} if decoys["iptm"].notna().any() else {}
    for name, part in (parts | with_iptm).items():
        yield _create_record(
            "complexes", metrics.evaluate_complexes(part), split=split, models=name
        )
    for name, part in list(parts.items())[1:]:
        # Chains that were docked as one body are correct in every pose, which inflates all scores.
        subsets = {name: part, f"{name}, two chains": part[part["chains"] == 2]}
        subsets |= {
            f"{label}, without {substring}": subset[
                ~subset["decoy"].str.contains(substring, regex=False)
            ]
            for label, subset in subsets.items()
            for substring in params.report.also_without
        }
        distinct = {
            len(subset): label for label, subset in reversed(subsets.items()) if len(subset)
        }
        parts |= {label: subset for label, subset in subsets.items() if label in distinct.values()}
    for name, part in sorted((parts | with_iptm).items()):
        baseline_scores = dict(_join_baselines(part, baselines)) | (
            {"ipTM": part["iptm"]} if name == _WITH_IPTM else {}
        )
        weights = global_metrics.sample_bootstrap_weights(
            part["target"], params.report.bootstrap, params.seed
        )
        for method, values in ({SCORER_NAME: part["predicted_dockq"]} | baseline_scores).items():
            results = (
                metrics.evaluate_docking(part.assign(baseline=sign * values), "baseline", weights)
                for sign in ((1,) if method == SCORER_NAME else (1, -1))
            )
            best = max(results, key=lambda result: (result["auc"] > 0.5, result["pearson_dockq"]))
            yield _create_record("docking", best, split=split, models=name, method=method)
