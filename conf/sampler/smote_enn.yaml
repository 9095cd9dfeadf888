_target_: smote_enn
params:
  sampling_strategy: auto
  k_neighbors: 5
  enn_neighbors: 3
space:
  sampling_strategy: {low: 0.6, high: 1.0, step: 0.1}
  k_neighbors: {low: 3, high: 9, step: 2}
  enn_neighbors: {low: 1, high: 5}
