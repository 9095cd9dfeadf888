_target_: smote_tomek
params:
  sampling_strategy: auto
  k_neighbors: 5
space:
  sampling_strategy: {low: 0.6, high: 1.0, step: 0.1}
  k_neighbors: {low: 3, high: 9, step: 2}
max_rows: 50000
instead: sampler=smote_enn
