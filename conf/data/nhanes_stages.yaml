defaults:
  - nhanes
  - _self_

target: stage
classes: [normal, prediabetes, diabetes]
