_target_: class_weight
params:
  ratio: 1.0  # total weight of the minority class, relative to the majority class
space:
  ratio: {low: 0.6, high: 1.0, step: 0.1}
