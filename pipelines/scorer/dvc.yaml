# Rebuilds the structure scorer as data/scorer/scorer.npz, and measures it in reports/scorer.
# No output is cached: `dvc checkout` fails on the cached outputs of a pipeline that never ran.
stages:
  fingerprint:
    desc: Hash each stage's source code, and the files that its parameters name
    wdir: ../..
    cmd: foldgauge stage scorer fingerprint
    always_changed: true
    outs:
      - data/fingerprints/scorer: {cache: false}

  collect:
    desc: Read the natives and the decoy sets, label the decoys, and group homologues
    wdir: ../..
    cmd: foldgauge stage scorer collect
    params:
      - pipelines/scorer/params.yaml: [data]
    deps:
      - data/fingerprints/scorer/collect
    outs:
      - data/scorer/natives.joblib: {cache: false}
      - data/scorer/train.joblib: {cache: false}
      - data/scorer/test.joblib: {cache: false}

  learn:
    desc: Learn the potentials from experimental structures
    wdir: ../..
    cmd: foldgauge stage scorer learn
    params:
      - pipelines/scorer/params.yaml: [seed, potentials]
    deps:
      - data/fingerprints/scorer/learn
      - data/scorer/natives.joblib
    outs:
      - data/scorer/potentials.npz: {cache: false}
      - data/scorer/potentials.json: {cache: false}

  probe:
    desc: Fit the probe from language model embeddings to backbone features
    wdir: ../..
    cmd: foldgauge stage scorer probe
    params:
      - pipelines/scorer/params.yaml: [seed, language]
    deps:
      - data/fingerprints/scorer/probe
      - data/scorer/natives.joblib
    outs:
      - data/scorer/probe.npz: {cache: false}

  dock:
    desc: Generate correct and incorrect poses of the training complexes, and tabulate their interfaces
    wdir: ../..
    cmd: foldgauge stage scorer dock
    params:
      - pipelines/scorer/params.yaml: [seed, docking]
    deps:
      - data/fingerprints/scorer/dock
      - data/scorer/potentials.npz
      - data/scorer/train.joblib
    outs:
      - data/scorer/poses.parquet: {cache: false}

  train:
    desc: Fit the networks and their intervals, cross-validating by homology group
    wdir: ../..
    cmd: foldgauge stage scorer train
    params:
      - pipelines/scorer/params.yaml: [seed, language, quality, interfaces]
    deps:
      - data/fingerprints/scorer/train
      - data/scorer/potentials.npz
      - data/scorer/probe.npz
      - data/scorer/poses.parquet
      - data/scorer/train.joblib
      - data/scorer/test.joblib # Its target IDs must not occur in the confidence table.
    outs:
      - data/scorer/scorer.npz: {cache: false}
      - data/scorer/predictions/cross_validation.json: {cache: false}

  test:
    desc: Score the test targets
    wdir: ../..
    cmd: foldgauge stage scorer test
    params:
      - pipelines/scorer/params.yaml: [language]
    deps:
      - data/fingerprints/scorer/test
      - data/scorer/scorer.npz
      - data/scorer/test.joblib
    outs:
      - data/scorer/predictions/test.json: {cache: false}

  report:
    desc: Records, tables, figures and the page reports/scorer/index.html
    wdir: ../..
    cmd: foldgauge stage scorer report
    params:
      - pipelines/scorer/params.yaml: [seed, report]
    deps:
      - data/fingerprints/scorer/report
      - data/scorer/predictions
    outs:
      - data/scorer/records: {cache: false}
      - reports/scorer: {cache: false}

  track:
    desc: Sync the records to MLflow
    wdir: ../..
    cmd: foldgauge stage scorer track data/scorer/potentials.json data/scorer/records/*.json
    always_changed: true
    deps:
      - data/scorer/potentials.json
      - data/scorer/records
      - reports/scorer
