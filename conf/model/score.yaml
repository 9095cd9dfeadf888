# @package _global_
defaults:
  - override /threshold@_global_.threshold: cutoff

model:
  learner: existing_score
  _target_: null
  params:
    column: ???  # an existing clinical score
    direction: null  # increasing or decreasing; null is increasing, but refuses a reversed score
    order: []  # for labels: all of them, from the lowest risk to the highest
    unit: null  # probability, percent or points; null is probability if all values are 0 to 1

data:
  predictors: ["${model.params.column}"]
