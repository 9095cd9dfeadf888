_target_: sklearn.ensemble.HistGradientBoostingClassifier
tuning: {trials: 20}  # with these starting points, 30 trials scored no better
search_rate: 0.25  # maximum learning rate of trials, which then need fewer trees; null is exact
params:
  max_iter: tune
  learning_rate: tune
  max_depth: tune
  min_samples_leaf: tune
  max_features: tune
  l2_regularization: 0.0
  early_stopping: false  # it would validate on synthetic rows
space:
  max_iter: {low: 20, high: 300}
  learning_rate: {low: 0.01, high: 0.3, log: true}
  max_depth: {low: 1, high: 5}
  min_samples_leaf: {low: 5, high: 50}
  max_features: {low: 0.15, high: 0.6, log: true}
start:
  - {max_iter: 150, learning_rate: 0.05, max_depth: 3, min_samples_leaf: 20, max_features: 0.25}
  - {max_iter: 200, learning_rate: 0.1, max_depth: 1, min_samples_leaf: 20, max_features: 0.25}
  - {max_iter: 120, learning_rate: 0.05, max_depth: 5, min_samples_leaf: 20, max_features: 0.25}
