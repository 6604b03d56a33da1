# The study's settings. Edit them, then run `./run dvc repro`. docs/study.md explains each key.

name: null                # names this study on a shared MLflow server; see docs/mlflow.md
seed: 0
dask: null                # a Dask scheduler, such as tcp://HOST:8786; see docs/scaling.md

data:
  source: casp            # casp, synthetic, your own table, or a directory or archive of decoys
  mirror: ../shared/data  # a directory that may hold CASP.csv; otherwise it is downloaded
  encoding: null          # of a text table that is not Unicode, such as cp1252
  target: RMSD
  target_type: auto       # auto, continuous, ordinal or nominal
  features: null          # a list of columns; null takes all others but identifiers and free text
  group: null             # a column whose rows stay on one side of the split; null detects one
  drop_duplicates: auto   # true or false; auto keeps equal rows that chance explains
  synthetic_rows: 2000

split:
  protocol: grouped       # grouped, random, clusters or tabarena
  fold: 0                 # tabarena only: 0 to 8
  test_fraction: 0.3
  validation_fraction: 0.15
  compare: [grouped, random, clusters]  # further splits, for the models that have `compare`

weighting:
  objective: absolute     # absolute, neighbors, forest or none
  regression: sade
  classification: obde
  max_evaluations: null
  keep: auto              # auto, nonzero, or a number of features
  scale: false
  models: quick           # quick, all or none: those compared with all, selected and weighted features
  compare: []             # further objectives to report on, such as [forest]
  noise: 0                # repeats that comparison with this many columns of noise, such as 20

evaluation:
  tolerance: 2.0          # in the target's units: Å for RMSD
  bootstrap: 1000
  seeds: 3                # without folds, refits that estimate the seed variance; null skips them
  folds: null             # such as 5, to cross-validate every model; see docs/evaluation.md
  repeats: 1
  threshold: null         # such as 4.0, for ROC curves and the like of "RMSD below 4 Å"
  better: null            # lower or higher; null goes by the target's name
  metrics: []             # such as [median_absolute_error, mymetrics.worst]
  selection_metric: auto  # the validation metric that selects the default model; auto is rmse, or log_loss for classes

# An entry is any scikit-learn estimator, with `params` in the estimator's own names.
models:
  regression:
    decision_tree:
      estimator: sklearn.tree.DecisionTreeRegressor
      params: {ccp_alpha: 0.01, min_samples_split: 20, min_samples_leaf: 7}
      standardize: both
    random_forest:
      estimator: foldgauge.models.forest.ForestRegressor
      params: {n_estimators: 500, node_size: 5}
      compare: {n_estimators: 100}
      importance: true
    svm:
      estimator: foldgauge.models.svm.SupportVectorRegressor
      params: {C: 1.0, epsilon: 0.1}
      standardize: both
    linear:
      estimator: sklearn.linear_model.LinearRegression
    neural_net:
      estimator: sklearn.neural_network.MLPRegressor
      params: {hidden_layer_sizes: [64, 64], learning_rate_init: 0.003, early_stopping: true}
      standardize: both
    m5p:
      estimator: foldgauge.models.m5p.M5PRegressor
      params: {min_samples_split: 4, smoothing: 15}
    decision_stump:
      estimator: sklearn.tree.DecisionTreeRegressor
      params: {max_depth: 1}
    cubist:
      estimator: cubist.Cubist
      params: {n_rules: 100, extrapolation: 1.0}
    foba:
      estimator: foldgauge.models.foba.FoBaRegressor
      params: {nu: 0.5, alpha: 1e-10}
    xgboost:
      estimator: xgboost.XGBRegressor
      params: {n_estimators: 300, max_depth: 10, learning_rate: 0.05, subsample: 0.8, colsample_bynode: 0.5}
      compare: true
      # search:             # tunes it on the validation rows; see docs/tuning.md
      #   trials: 13
      #   params:
      #     n_estimators: [600]
      #     max_depth: {low: 10, high: 18}
      #     learning_rate: {low: 0.015, high: 0.06, log: true}
      #     min_child_weight: {low: 1, high: 16, log: true}
      #     subsample: {low: 0.6, high: 1.0}
      #     colsample_bynode: {low: 0.3, high: 0.9}
    boosting:               # shallow trees with early stopping, which suit small tables
      estimator: xgboost.XGBRegressor
      params: {n_estimators: 1000, early_stopping_rounds: 30, max_depth: 4, learning_rate: 0.05, min_child_weight: 3, subsample: 0.8, colsample_bynode: 0.5}

  classification:
    decision_tree:
      estimator: foldgauge.models.pruned_tree.PrunedTreeClassifier
      params: {confidence: 0.25, min_samples_leaf: 2}
    svm:
      estimator: foldgauge.models.svm.SupportVectorClassifier
      params: {C: 1.0}
    linear:
      estimator: sklearn.linear_model.LogisticRegression
      params: {solver: newton-cholesky}
    random_forest:
      estimator: foldgauge.models.forest.ForestClassifier
      params: {n_estimators: 500}
    naive_bayes:
      estimator: sklearn.naive_bayes.GaussianNB
    xgboost:
      estimator: xgboost.XGBClassifier
      params: {n_estimators: 60, max_depth: 9, learning_rate: 0.2, colsample_bynode: 0.5}

  # One fit that predicts a whole distribution, and so serves both tasks.
  both:
    neighbors:
      estimator: foldgauge.DecoyRegressor
      params: {n_neighbors: 32, n_networks: 4, epochs: 16}
      standardize: none
      # Quicker fits than the stored model's: one for the validation rows, and five for other splits.
      validation: {n_networks: 2, epochs: 3}
      compare: {n_networks: 2, epochs: 3}
      importance: true
