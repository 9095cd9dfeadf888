defaults:
  - _self_
  - data: nhanes
  - preprocess: standard
  - features: all
  - sampler: none
  - threshold: prevalence  # before calibration and model, whose `none` and `score` change it
  - calibration: sigmoid
  - model: auto
  - cv: nested
  - tuning: tpe
  - compute: local
  - tracking

seed: 42
resume: true  # a sweep skips the jobs that have already finished
margin: null  # non-inferiority margin for a sweep's recommendation, as in compare
child_runs: false  # log the final model's trials as child runs
register: null  # a name for the final model in MLflow's registry
