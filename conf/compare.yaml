defaults:
  - tracking
  - _self_

runs: []
filter: null
metric: roc_auc
margin: null  # non-inferiority margin in `metric` for a simpler run; null is the metric's default
seed: 42
output: results/compare
