_target_: sklearn.neural_network.MLPClassifier
params:
  hidden_layer_sizes: tune
  alpha: tune
  learning_rate_init: 0.01
  max_iter: 300
  tol: 0.001
  early_stopping: false  # it would validate on synthetic rows
space:
  hidden_layer_sizes: {choices: [8, 16, 32, 64]}
  alpha: {low: 0.001, high: 10.0, log: true}
start: [{hidden_layer_sizes: 16, alpha: 1.0}]
