_target_: imblearn.over_sampling.BorderlineSMOTE
params:
  sampling_strategy: auto
  k_neighbors: 5
  m_neighbors: 10
space:
  sampling_strategy: {low: 0.6, high: 1.0, step: 0.1}
  k_neighbors: {low: 3, high: 9, step: 2}
  m_neighbors: {low: 5, high: 20, step: 5}
