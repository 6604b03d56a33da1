# The study: a table of features becomes trained models, and reports/index.html compares them.
#
# DVC rejects a params.yaml that lacks a key of a stage's `params`. Keys that have defaults are
# therefore in `meta`, and the fingerprint stage writes their values to the stage's fingerprint.
vars:
  - models: {regression: {}, classification: {}, both: {}}

stages:
  fingerprint:
    desc: Hash each stage's source code, its optional parameters, and the files that they name
    cmd: foldgauge stage study fingerprint
    always_changed: true
    outs: [data/fingerprints/study]

  download:
    desc: Copy the source table to data/raw
    cmd: foldgauge stage study download
    # DVC cannot depend on an optional file, so this stage always runs.
    # It also validates params.yaml, and deletes the outputs of removed models.
    always_changed: true
    outs:
      - data/raw/table: {persist: true}

  describe:
    desc: Make the table from decoys and natives, if data.source holds structures
    cmd: foldgauge stage study describe
    meta:
      optional_params: [data.source]
    deps:
      - data/fingerprints/study/describe
      - data/raw/table
    outs: [data/described]

  prepare:
    desc: Resolve the schema, and check, clean and split the table
    cmd: foldgauge stage study prepare
    meta:
      optional_params: [seed, split, data, evaluation.better, evaluation.threshold]
      ignored_params: [data.mirror]
      param_names: [models.regression, models.classification, models.both]
    deps:
      - data/fingerprints/study/prepare
      - data/raw/table
      - data/described
    outs: [data/prepared]

  weigh:
    desc: Weight the features, and select those that the models receive
    cmd: foldgauge stage study weigh
    meta:
      optional_params: [seed, weighting]
    deps:
      - data/fingerprints/study/weigh
      - data/prepared
    outs: [data/weighting]

  folds:
    desc: Create the folds, if evaluation.folds is set, and select the features within each
    cmd: foldgauge stage study folds
    meta:
      optional_params: [seed, split, weighting, evaluation.folds, evaluation.repeats]
    deps:
      - data/fingerprints/study/folds
      - data/prepared
    outs: [data/folds]

  feature_sets:
    desc: Compare models with all, the selected and the weighted features
    cmd: foldgauge stage study feature_sets
    meta:
      optional_params: [seed, weighting, evaluation.seeds, evaluation.tolerance]
      conditional_params:
        models: {weighting.models: all}
    deps:
      - data/fingerprints/study/feature_sets
      - data/prepared
      - data/weighting
    outs: [data/feature_sets]

  train_regression:
    foreach: ${models.regression}
    do:
      desc: Fit and test a regressor
      cmd: foldgauge stage study train regression ${key}
      params: ["models.regression.${key}"]
      meta:
        optional_params: [seed, evaluation]
        ignored_params: [evaluation.bootstrap]
      deps:
        - data/fingerprints/study/train_regression@${key}
        - data/prepared
        - data/weighting/selection.json
        - data/folds
      outs: ["data/models/regression/${key}"]

  train_classification:
    foreach: ${models.classification}
    do:
      desc: Fit and test a classifier
      cmd: foldgauge stage study train classification ${key}
      params: ["models.classification.${key}"]
      meta:
        optional_params: [seed, evaluation]
        ignored_params: [evaluation.bootstrap]
      deps:
        - data/fingerprints/study/train_classification@${key}
        - data/prepared
        - data/weighting/selection.json
        - data/folds
      outs: ["data/models/classification/${key}"]

  train_both:
    foreach: ${models.both}
    do:
      desc: Fit and test a model that serves both tasks
      cmd: foldgauge stage study train both ${key}
      params: ["models.both.${key}"]
      meta:
        optional_params: [seed, evaluation]
        ignored_params: [evaluation.bootstrap]
      deps:
        - data/fingerprints/study/train_both@${key}
        - data/prepared
        - data/weighting/selection.json
        - data/folds
      outs: ["data/models/both/${key}"]

  report:
    desc: Tables, figures and the page reports/index.html
    cmd: foldgauge stage study report
    params: [models]
    meta:
      optional_params: [seed, evaluation]
    deps:
      - data/fingerprints/study/report
      - data/described
      - data/prepared
      - data/weighting
      - data/feature_sets
      - data/models
    outs:
      - data/intervals.json
      - reports/index.html: {cache: false}
      - reports/leaderboard.csv: {cache: false}
      - reports/comparisons.csv: {cache: false}
      - reports/folds.csv: {cache: false}
      - reports/predictions.csv  # holds the test rows' targets, so DVC keeps it and Git doesn't
      - reports/protocols.csv: {cache: false}
      - reports/tolerance.csv: {cache: false}
      - reports/weighting.csv: {cache: false}
      - reports/figures: {cache: false}
    metrics:
      - reports/metrics.json: {cache: false}

  track:
    desc: Sync the records to MLflow, and register the default model
    cmd: foldgauge stage study track
    # The store can change outside DVC, so this stage always runs.
    always_changed: true
    deps: [reports/index.html]

plots:
  - reports/leaderboard.csv:
      template: scatter
      x: rmse
      y: accuracy
      title: Accuracy against RMSE
  - reports/figures
