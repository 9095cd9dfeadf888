defaults:
  - train
  - _self_
  - override model: gb  # the audit repeats the whole evaluation many times

output: results/audit
