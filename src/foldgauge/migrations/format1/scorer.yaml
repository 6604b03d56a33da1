stages:
  collect:
    desc: Read the natives and the decoy sets, label the decoys, and group homologues
    wdir: ../..
    cmd: foldgauge stage scorer collect
    params:
      - pipelines/scorer/params.yaml: [data]
    deps:
      - data/fingerprints/scorer/collect
      - ${data.natives}
      - ${data.decoys}
    outs:
      - data/scorer/natives.joblib
      - data/scorer/train.joblib
      - data/scorer/test.joblib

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
      - data/scorer/potentials.npz
      - data/scorer/potentials.json

  train:
    desc: Fit the quality networks and their intervals, cross-validating by homology group
    wdir: ../..
    cmd: foldgauge stage scorer train
    params:
      - pipelines/scorer/params.yaml: [seed, quality]
    deps:
      - data/fingerprints/scorer/train
      - data/scorer/potentials.npz
      - data/scorer/train.joblib
    outs:
      - data/scorer/scorer.npz
      - data/scorer/predictions/cross_validation.json

  test:
    desc: Score the test targets
    wdir: ../..
    cmd: foldgauge stage scorer test
    deps:
      - data/fingerprints/scorer/test
      - data/scorer/scorer.npz
      - data/scorer/test.joblib
    outs:
      - data/scorer/predictions/test.json

  report:
    desc: Records, tables, figures and the page reports/scorer/index.html
    wdir: ../..
    cmd: foldgauge stage scorer report
    params:
      - pipelines/scorer/params.yaml: [seed, report]
    deps:
      - data/fingerprints/scorer/report
      - data/scorer/predictions
      - pipelines/scorer/voromqa.csv
    outs:
      - data/scorer/records
      - reports/scorer:
          cache: false

  track:
    desc: Mirror the records into MLflow
    wdir: ../..
    cmd: foldgauge stage scorer track data/scorer/potentials.json data/scorer/records/*.json
    always_changed: true
    deps:
      - data/scorer/potentials.json
      - data/scorer/records
      - reports/scorer
