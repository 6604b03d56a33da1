stages:
  download:
    desc: Bring the source table to data/raw
    cmd: foldgauge stage study download
    # DVC can't depend on a file that is only sometimes there, so this stage looks every time.
    # It also checks params.yaml before any work starts.
    always_changed: true
    outs:
      - data/raw/table: {persist: true}

  prepare:
    desc: Check, clean and split the table
    cmd: foldgauge stage study prepare
    params: [seed, split, data.source, data.target, data.features, data.group]
    deps:
      - data/fingerprints/study/prepare
      - data/raw/table
    outs: [data/prepared]

  weigh:
    desc: Weight the features, and choose those that reach the models
    cmd: foldgauge stage study weigh
    params: [seed, weighting]
    deps:
      - data/fingerprints/study/weigh
      - data/prepared
    outs: [data/weighting]

  train_regression:
    foreach: ${models.regression}
    do:
      desc: Fit and test a regressor
      cmd: foldgauge stage study train regression ${key}
      params: [seed, evaluation, 'models.regression.${key}']
      deps:
        - data/fingerprints/study/train_regression@${key}
        - data/prepared
        - data/weighting/selection.json
      outs: ['data/models/regression/${key}']

  train_classification:
    foreach: ${models.classification}
    do:
      desc: Fit and test a classifier
      cmd: foldgauge stage study train classification ${key}
      params: [seed, evaluation, 'models.classification.${key}']
      deps:
        - data/fingerprints/study/train_classification@${key}
        - data/prepared
        - data/weighting/selection.json
      outs: ['data/models/classification/${key}']

  train_both:
    foreach: ${models.both}
    do:
      desc: Fit and test a model that serves both tasks
      cmd: foldgauge stage study train both ${key}
      params: [seed, evaluation, 'models.both.${key}']
      deps:
        - data/fingerprints/study/train_both@${key}
        - data/prepared
        - data/weighting/selection.json
      outs: ['data/models/both/${key}']

  report:
    desc: Tables, figures and the page reports/index.html
    cmd: foldgauge stage study report
    params: [models]
    deps:
      - data/fingerprints/study/report
      - data/prepared
      - data/weighting
      - data/models
    outs:
      - reports/index.html: {cache: false}
      - reports/leaderboard.csv: {cache: false}
      - reports/protocols.csv: {cache: false}
      - reports/tolerance.csv: {cache: false}
      - reports/figures: {cache: false}
    metrics:
      - reports/metrics.json: {cache: false}

  track:
    desc: Mirror the records into MLflow, and register the best regressor
    cmd: foldgauge stage study track
    # The store can change behind DVC's back, so this stage compares it with the records every time.
    always_changed: true
    deps: [reports/index.html]

plots:
  - reports/leaderboard.csv:
      template: scatter
      x: rmse
      y: accuracy
      title: Accuracy against RMSE
  - reports/figures
