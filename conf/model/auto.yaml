learner: blend
_target_: null
flag_gaps: true
tuning: {trials: 10, metric: log_loss}  # trials are divided in proportion to the members' starting points
members:
  gam:
    _target_: spline_logistic
    prior: 2  # prior weight in the blend, relative to the other members
    params:
      penalty: tune
    space:
      penalty: {low: 0.03, high: 300.0, log: true}
    start: [{penalty: 2.5}, {penalty: 8.0}, {penalty: 0.5}, {penalty: 30.0}]
  interactions:
    _target_: spline_interactions
    prior: 2
    params:
      penalty: tune
      interactions: tune
    space:
      penalty: {low: 0.03, high: 300.0, log: true}
      interactions: {low: 0.1, high: 20.0, log: true}
    start:
      - {penalty: 2.0, interactions: 0.6}
      - {penalty: 1.0, interactions: 2.0}
      - {penalty: 1.0, interactions: 6.0}
  boosting:
    _target_: sklearn.ensemble.HistGradientBoostingClassifier
    prior: 2
    params:
      max_iter: tune
      learning_rate: tune
      max_leaf_nodes: tune
      max_features: tune
      min_samples_leaf: 10
      l2_regularization: 20.0
      max_bins: 31
      early_stopping: false  # it would validate on synthetic rows
    space:
      max_iter: {low: 30, high: 400}
      learning_rate: {low: 0.02, high: 0.3, log: true}
      max_leaf_nodes: {low: 3, high: 48, log: true}
      max_features: {low: 0.1, high: 0.8, log: true}
    start:
      - {max_iter: 100, learning_rate: 0.1, max_leaf_nodes: 8, max_features: 0.15}
      - {max_iter: 100, learning_rate: 0.15, max_leaf_nodes: 20, max_features: 0.3}
  forest:
    _target_: rank_extra_trees
    prior: 1
    inner_most: {n_estimators: 50}  # upper limits for the inner folds, which estimate its weight
    params:
      n_estimators: 150
      min_samples_leaf: tune
      max_features: tune
    space:
      min_samples_leaf: {low: 10, high: 30, log: true}  # smaller leaves memorise outcomes
      max_features: {low: 0.2, high: 1.0}
    start: [{min_samples_leaf: 10, max_features: 0.4}]
