defaults:
  - new_table
  - _self_
  - threshold: null  # null keeps the model's threshold rule

cv:
  outer_folds: 5
seed: 42
register: null  # a name for the updated model in MLflow's registry
