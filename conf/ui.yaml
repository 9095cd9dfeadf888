defaults:
  - tracking
  - _self_

port: 5000
sweep: null  # a sweep's id, to print its link first
