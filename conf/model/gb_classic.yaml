_target_: sklearn.ensemble.GradientBoostingClassifier
search_rate: 0.25  # maximum learning rate of trials, which then need fewer trees; null is exact
params:
  n_estimators: tune
  learning_rate: tune
  max_depth: tune
  min_samples_leaf: tune
  max_features: tune
  subsample: 1.0
space:
  n_estimators: {low: 20, high: 300}
  learning_rate: {low: 0.01, high: 0.3, log: true}
  max_depth: {low: 1, high: 5}
  min_samples_leaf: {low: 5, high: 50}
  max_features: {low: 0.15, high: 0.6, log: true}
start:
  - {n_estimators: 150, learning_rate: 0.05, max_depth: 3, min_samples_leaf: 20, max_features: 0.25}
  - {n_estimators: 200, learning_rate: 0.1, max_depth: 1, min_samples_leaf: 20, max_features: 0.25}
  - {n_estimators: 120, learning_rate: 0.05, max_depth: 5, min_samples_leaf: 20, max_features: 0.25}
