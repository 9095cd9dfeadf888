defaults:
  - tracking
  - _self_

run: latest
output: results/export
