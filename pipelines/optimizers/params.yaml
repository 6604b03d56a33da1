# The experiments of `./run dvc repro pipelines/optimizers/dvc.yaml`, one section each.
# Run k of an experiment uses `seed` + k. For lower variance, increase `runs`.

experiments: null # all; or a list, such as [lattice, objectives]
dask: null # a Dask scheduler, such as tcp://HOST:8786; see docs/scaling.md

diversity:
  seed: 0
  runs: 10
  methods: [de, jde, jade, obde, sade]
  functions:
    sphere: {half_width: 5.12, acceptable_error: 1.0e-15}
    griewank: {half_width: 600, acceptable_error: 1.0e-15}
    rosenbrock: {half_width: 30, acceptable_error: 1.0e-15}
    ackley: {half_width: 1, acceptable_error: 1.0e-14} # rounding limits the error to 4.4e-15
  dimension: 30
  population: 100
  generations: 3000
  outliers:
    generation: 100
    shares: [0.01, 0.05, 0.1] # fractions of the population
    radii: 10 # distance from the centre, in population radii

grde:
  seed: 0
  runs: 30
  functions: all # or a list, such as [sphere, rastrigin]
  population: 100
  max_evaluations: 200000
  acceptable_error: 1.0e-8
  acceptable_noisy_error: 1.0e-2

clusters:
  seed: 0
  runs: 10
  potential: sutton-chen # or gupta, lennard-jones
  smallest: 2 # atoms
  largest: 22
  methods: [ga, de, pso, abc, hopping] # hopping, or any method of `minimize`
  population: 20
  generations: 200
  minimisations: 300 # per run of hopping

# Relaxes the best cluster of each of these sizes and methods again. See docs/clusters.md.
dft:
  calculator: none # espresso, or any ASE calculator by name, such as ase.calculators.emt.EMT
  options: {} # arguments of a calculator given by name
  sizes: [2, 3]
  methods: [hopping]
  vacuum: 7 # Å between a cluster and its periodic images
  max_force: 0.05 # eV/Å
  max_steps: 50
  espresso:
    command: pw.x # or mpirun -np 4 pw.x
    pseudopotential: /usr/share/espresso/pseudo/Ni.pbe-nd-rrkjus.UPF
    total_moments: [2, 2, 2] # Bohr magnetons, for 1, 2, 3 atoms; unconstrained for larger clusters
    keywords: # pw.x keywords, in Ry
      ecutwfc: 35
      ecutrho: 280
      occupations: smearing
      smearing: gaussian
      degauss: 0.02
      mixing_beta: 0.4
      conv_thr: 1.0e-5

lattice:
  seed: 0
  runs: 5
  # Benchmarks, HP sequences, or {name: mine, sequence: H2(PH)9, dim: 3, best_energy: -9}
  sequences: [2D20, 2D24, 2D25, 2D36, 2D48, 2D50, 2D60, 2D64]
  population: 200
  generations: 300
  long_mc_steps: 10000000 # published: 50000000
  many_mc: {chains: 20, steps_each: 500000}
  hybrid_steps: 10000000

spinglass:
  seed: 0
  convergence: {size: 20, runs: 5, steps: 200000}
  scaling:
    sizes: [4, 6, 8, 12, 16, 24, 32, 48]
    instances: 100
    steps: 8000
    exact_up_to: 8 # these sides are also solved exactly, as a check
  gset: # To run only these, set convergence.runs to 0 and scaling.sizes to [].
    files: [] # such as [graphs/mine.txt, {path: graphs/G11, best_cut: 564}]
    methods: [ga, renormalize]
    runs: 5
    steps: 20000

chain:
  seed: 0
  runs: 4
  chains: # by PDB code and chain
    1ejgA: TTCCPSIVARSNFNVCRLPGTPEALCATYTGCIIIPGATCPGDYAN
    5z2sA: AVTGSQTALLLRAFEKDRFPGIAAREELARETGLPESRIQIWFQNRRARH
    2j6fA: VDYIVEYDYDAVHDDELTIRVGEIIRNVKKLQEEGWLEGELNGRRGMFPDNFVKEIK
    1oaiA: PTLSPEQQEMLQAFSTQSGMNLEWSQKCLQDNNWDYTRSAQAFTHLKAKGEIPEVAFMK
    1bxyA: MPRLKVKLVKSPIGYPKDQKAALKALGLRRLQQERVLEDTPAIRGNVEKVAHLVRVEVVE
  natives: ../shared/data/structures/natives.tar.xz # or a directory with 1ejg.cif and so on, for RMSD
  methods: [ga, pso, de, lshade]
  encoding: torsions # or cartesian, as published
  weights: {} # overrides of the defaults, such as {total_area: -0.002}
  population: 100
  generations: 1400
  random_chains: 20

objectives:
  seed: 0
  runs: 10
  methods: [portfolio, cmaes, lshade, de]
  max_evaluations: 20000
  acceptable_error: 1.0e-8
  # Such as {mine: {function: "my_module:loss", bounds: [[-5, 5]], dimension: 10}}.
  problems: {} # See docs/optimizers.md.
