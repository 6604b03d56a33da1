# Each experiment turns its section of params.yaml into records; `report` and `track` read those.
# No output is cached: `dvc checkout` fails on the cached outputs of a pipeline that never ran.
stages:
  fingerprint:
    desc: Hash each stage's source code, and the files that its parameters name
    wdir: ../..
    cmd: foldgauge stage optimizers fingerprint
    always_changed: true
    outs:
      - data/fingerprints/optimizers: {cache: false}

  diversity:
    desc: Seven diversity measures through the runs of five DE variants
    wdir: ../..
    cmd: foldgauge stage optimizers run diversity
    params:
      - pipelines/optimizers/params.yaml: [diversity]
    deps:
      - data/fingerprints/optimizers/diversity
    outs:
      - data/optimizers/diversity: {cache: false}

  grde:
    desc: GRDE against DE on 23 functions
    wdir: ../..
    cmd: foldgauge stage optimizers run grde
    params:
      - pipelines/optimizers/params.yaml: [grde]
    deps:
      - data/fingerprints/optimizers/grde
    outs:
      - data/optimizers/grde: {cache: false}

  clusters:
    desc: Nickel clusters by four general optimisers and by basin hopping
    wdir: ../..
    cmd: foldgauge stage optimizers run clusters
    params:
      - pipelines/optimizers/params.yaml: [clusters]
    deps:
      - data/fingerprints/optimizers/clusters
    outs:
      - data/optimizers/clusters: {cache: false}

  dft:
    desc: The clusters relaxed by Quantum ESPRESSO or another ASE calculator; off by default
    wdir: ../..
    cmd: foldgauge stage optimizers run dft
    params:
      - pipelines/optimizers/params.yaml: [dft]
    deps:
      - data/fingerprints/optimizers/dft
      - data/optimizers/clusters
    outs:
      - data/optimizers/dft: {cache: false}

  lattice:
    desc: Unger & Moult's genetic algorithm against Monte Carlo on HP chains
    wdir: ../..
    cmd: foldgauge stage optimizers run lattice
    params:
      - pipelines/optimizers/params.yaml: [lattice]
    deps:
      - data/fingerprints/optimizers/lattice
    outs:
      - data/optimizers/lattice: {cache: false}

  spinglass:
    desc: Convergence and ground-state energy of Ising spin glasses
    wdir: ../..
    cmd: foldgauge stage optimizers run spinglass
    params:
      - pipelines/optimizers/params.yaml: [spinglass]
    deps:
      - data/fingerprints/optimizers/spinglass
    outs:
      - data/optimizers/spinglass: {cache: false}

  chain:
    desc: GA, PSO and DE fold small chains by six physicochemical terms
    wdir: ../..
    cmd: foldgauge stage optimizers run chain
    params:
      - pipelines/optimizers/params.yaml: [chain]
    deps:
      - data/fingerprints/optimizers/chain
    outs:
      - data/optimizers/chain: {cache: false}

  objectives:
    desc: The optimisers on your own functions; none by default
    wdir: ../..
    cmd: foldgauge stage optimizers run objectives
    params:
      - pipelines/optimizers/params.yaml: [objectives]
    deps:
      - data/fingerprints/optimizers/objectives
    outs:
      - data/optimizers/objectives: {cache: false}

  report:
    desc: Tables, figures and the page reports/optimizers/index.html
    wdir: ../..
    cmd: foldgauge stage optimizers report
    deps:
      - data/fingerprints/optimizers/report
      - data/optimizers
    outs:
      - reports/optimizers: {cache: false}

  track:
    desc: Sync the records to MLflow
    wdir: ../..
    cmd: foldgauge stage optimizers track data/optimizers/*/*.json
    always_changed: true
    deps:
      - data/optimizers
      - reports/optimizers
