defaults:
  - tracking
  - _self_
