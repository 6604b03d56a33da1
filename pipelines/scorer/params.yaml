# The settings of `./run dvc repro pipelines/scorer/dvc.yaml`. docs/scorer-training.md explains them.

seed: 0
dask: null # a Dask scheduler, such as tcp://HOST:8786; see docs/scaling.md

data: # each of the first three is a directory or an archive, or a list of them
  natives: # experimental chains, one per file
    - ../shared/data/structures/natives.tar.xz
    - ../shared/data/structures/more_natives.tar.xz
  decoys: # {train,test}/TARGET/{native.pdb,decoys/}
    - ../shared/data/structures/decoys.tar.xz
    - ../shared/data/structures/modern.tar.xz
    - ../shared/data/structures/complexes.tar.xz
  complexes: ../shared/data/structures/native_complexes.tar.xz # NAME/{native.pdb,unbound.pdb}; or null
  index: ../shared/data/structures/decoys.csv # target, group, source; or null

potentials:
  epochs: 12

language:
  model: facebook/esm2_t30_150M_UR50D # or a directory; null trains a scorer without --esm
  chains: 400 # the number of natives to fit the embedding probe to

docking:
  poses: 24 # generated for each training complex

quality:
  folds: 5
  networks: 1 # for each excluded pair of folds; the scorer is the mean of them all
  steps: 2500
  eras: # sources whose intervals are calibrated separately; all others count as `servers`
    alphafold:
      [casp14_af2, casp15_four, antigen_af2, foldswitch_af2rank, gpcr_af, graphsite_af2, lipid_boltz]

interfaces:
  steps: 1500
  confidence: ../shared/reference/casp15_multimer_confidence.csv # target, true_tm_score, iptm, plddt; or null
  confidence_without: [H1141, H1142, H1144] # homologues of test targets; these share an antigen with two

report:
  least_decoys: 10 # the minimum for a target to count in the per-target metrics
  bootstrap: 2000
  also_without: [hdock] # complexes are also measured without the decoys whose names contain this
  baselines: # other methods' scores: target, decoy, then a column each. A missing file is skipped.
    - pipelines/scorer/voromqa.csv
    - pipelines/scorer/voronota_interfaces.csv
    - ../shared/reference/casp12_scores.csv
