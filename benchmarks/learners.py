"""The study's learners beside the R and Weka originals, on TabArena's first split.

./run python benchmarks/learners.py [--originals]

The originals' figures are those of `RECORDED_BASELINES`, unless `--originals` runs them too.
That takes about ten minutes. It needs Rscript with conda-forge's r-rpart,
r-randomforest, r-e1071, r-cubist, r-c50 and r-kernlab, and Debian's weka.
"""

import io
import os
import re
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import record
from casp_table import fit_entry, load_casp

from foldgauge.evaluation.assess import score_model
from foldgauge.study.layout import Study
from foldgauge.tables.split import split_rows

R_CALLS = {
    "regression.decision_tree": "predict(rpart::rpart(y ~ ., train), test)",
    "regression.random_forest": "predict(randomForest::randomForest(train[-1], train$y), test[-1])",
    "regression.svm": "predict(e1071::svm(y ~ ., train), test)",
    "regression.linear": "predict(lm(y ~ ., train), test)",
    "regression.cubist": "predict(Cubist::cubist(train[-1], train$y), test[-1])",
    "classification.decision_tree": "predict(C50::C5.0(train[-1], class), test[-1])",
    "classification.svm": "kernlab::predict(kernlab::ksvm(class ~ ., train[-1]), test[-1])",
    "classification.random_forest": "predict(randomForest::randomForest(train[-1], class), test)",
    "classification.naive_bayes": "predict(e1071::naiveBayes(train[-1], class), test[-1])",
}
R_SCRIPT = """
train <- read.csv("train.csv"); test <- read.csv("test.csv"); class <- factor(floor(train$y))
set.seed(0); seconds <- system.time(values <- {call})
cat(sum(seconds[1:2]), as.character(values), sep = "\\n")
"""
WEKA_CLASSES = {"regression.m5p": "M5P", "regression.decision_stump": "DecisionStump"}
# Each original, with its RMSE and CPU-seconds on this split in a separate run on two cores of an
# AMD EPYC: randomForest 4.7, e1071 1.7, Cubist 0.6, C50 0.2, kernlab 0.9 and Weka 3.6.
RECORDED_BASELINES = [
    ("regression.decision_tree", "rpart", 5.386, 0.6),
    ("regression.random_forest", "randomForest", 3.582, 178.6),
    ("regression.svm", "e1071", 4.691, 57.5),
    ("regression.linear", "lm", 5.148, 0.1),
    ("regression.m5p", "Weka", 4.604, 34.5),
    ("regression.decision_stump", "Weka", 5.755, 4.9),
    ("regression.cubist", "Cubist", 4.408, 4.0),
    ("classification.decision_tree", "C50", 5.063, 2.5),
    ("classification.svm", "kernlab", 5.954, 492.2),
    ("classification.random_forest", "randomForest", 4.338, 33.1),
    ("classification.naive_bayes", "e1071", 8.457, 2.7),
]


def measure_learners(dataset, split):
    for row in Study().params.models.iterate_rows():
        if row.group == "both":
            continue
        # A small fit first, so that imports and compilation are not timed.
        fit_entry(row.group, row.entry, dataset, split.training[:500]).predict(dataset.X[:9])
        start_time = time.process_time()
        model = fit_entry(row.group, row.entry, dataset, split.training)
        model = replace(
            model, lower_bound=-np.inf
        )  # The originals' negative predictions count too.
        metrics = score_model(model, dataset.X[split.test], dataset.y[split.test], [row.point])[
            row.point
        ]
        accuracy = metrics.get("class_window_accuracy", metrics["accuracy"])  # as published
        yield row.name, metrics["rmse"], accuracy, time.process_time() - start_time


def measure_originals(dataset, split, directory):
    table = pd.DataFrame(dataset.X, columns=dataset.features)
    table.insert(0, "y", dataset.y)
    header = "@relation casp\n" + "".join(f"@attribute {c} numeric\n" for c in table) + "@data\n"
    for part, rows in (("train", split.training), ("test", split.test)):
        table.iloc[rows].to_csv(directory / f"{part}.csv", index=False)
        csv_text = table.iloc[rows].to_csv(index=False, header=False)
        (directory / f"{part}.arff").write_text(header + csv_text)

    def run_command(*command):
        return subprocess.run(
            command, cwd=directory, check=True, capture_output=True, text=True
        ).stdout

    for name, call in R_CALLS.items():
        output = np.loadtxt(io.StringIO(run_command("Rscript", "-e", R_SCRIPT.format(call=call))))
        y_true = dataset.y[split.test]
        errors = output[1:] - (y_true if name.startswith("regression") else np.floor(y_true))
        yield name, np.sqrt(np.mean(errors**2)), output[0]
    for name, class_name in WEKA_CLASSES.items():
        start_seconds = sum(os.times()[2:4])
        options = ["-t", "train.arff", "-T", "test.arff", "-c", "1", "-o", "-v"]
        output = run_command(
            "java",
            "-cp",
            "/usr/share/java/weka.jar",
            f"weka.classifiers.trees.{class_name}",
            *options,
        )
        rmse = float(re.search(r"Root mean squared error +(\S+)", output)[1])
        yield name, rmse, sum(os.times()[2:4]) - start_seconds


def main():
    parser = record.create_parser(__doc__)
    parser.add_argument("--originals", action="store_true", help="run R and Weka too")
    options = parser.parse_args()
    dataset = load_casp()
    split = split_rows(dataset, "tabarena", seed=0)
    table = pd.DataFrame(
        measure_learners(dataset, split), columns=["model", "rmse", "accuracy", "cpu_seconds"]
    )
    measured_columns = ["original_rmse", "original_cpu_seconds"]
    baselines = pd.DataFrame(RECORDED_BASELINES, columns=["model", "original", *measured_columns])
    if options.originals:
        with tempfile.TemporaryDirectory() as directory:
            current = pd.DataFrame(
                measure_originals(dataset, split, Path(directory)),
                columns=["model", *measured_columns],
            )
        baselines = baselines.drop(columns=measured_columns).merge(current)
    table = table.merge(baselines, how="left").assign(same_run=options.originals)
    record.report_results(options, "learners", learners=table)


if __name__ == "__main__":
    main()
