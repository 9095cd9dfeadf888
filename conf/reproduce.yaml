defaults:
  - _self_
  - paper: purta2025
  - data: nhanes
  - compute: local
  - tuning: tpe
  - tracking

seed: 42
splits: 5  # purta2025 gives no seed, so it is rerun on this many splits
output: results/${paper.name}
