defaults:
  - nhanes
  - _self_
