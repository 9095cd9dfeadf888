_target_: imblearn.over_sampling.ADASYN
params:
  sampling_strategy: auto
  n_neighbors: 5
space:
  sampling_strategy: {low: 0.6, high: 1.0, step: 0.1}
  n_neighbors: {low: 3, high: 9, step: 2}
