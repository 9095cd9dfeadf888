# The settings that `predict` and `update` have in common.
defaults:
  - tracking
  - _self_

run: latest
data:
  path: null
  sheet: null
  encoding: null
  header: null
  target: null  # null uses the training run's outcome column
  positive: []
  group: null
  copies: auto
  subgroups: []  # empty uses the training run's subgroups
  prevalence: null  # the population's prevalence, for a case-control or balanced sample
  representative: false  # true if this table's proportion of cases is the population's
  rename: null  # maps this table's column names to the model's, as in {waist_cm:waist}
  recode: null  # maps this table's labels to the model's, as in {sex:{M:Male,F:Female}}
checks: all  # rows: never refuse the table; none: give every row a risk
