defaults:
  - tracking
  - _self_

path: null
