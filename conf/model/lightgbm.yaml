_target_: lightgbm.LGBMClassifier
search_rate: 0.25  # maximum learning rate of trials, which then need fewer trees; null is exact
params:
  n_estimators: tune
  learning_rate: tune
  max_depth: tune
  min_child_samples: tune
  colsample_bytree: tune
  reg_lambda: 0.0
  n_jobs: 1  # the folds already use every core
  force_col_wise: true  # by default, LightGBM chooses a layout by timing both
  deterministic: true
  verbose: -1
space:
  n_estimators: {low: 20, high: 300}
  learning_rate: {low: 0.01, high: 0.3, log: true}
  max_depth: {low: 1, high: 5}
  min_child_samples: {low: 5, high: 50}
  colsample_bytree: {low: 0.15, high: 0.6, log: true}
start:
  - {n_estimators: 150, learning_rate: 0.05, max_depth: 3, min_child_samples: 20, colsample_bytree: 0.25}
  - {n_estimators: 200, learning_rate: 0.1, max_depth: 1, min_child_samples: 20, colsample_bytree: 0.25}
  - {n_estimators: 120, learning_rate: 0.05, max_depth: 5, min_child_samples: 20, colsample_bytree: 0.25}
