_target_: imblearn.under_sampling.RandomUnderSampler
params:
  sampling_strategy: auto
space:
  sampling_strategy: {low: 0.6, high: 1.0, step: 0.1}
