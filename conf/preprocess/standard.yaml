_target_: standard_preprocessor
params:
  strategy: median
space:
  strategy: {choices: [median, mean]}
