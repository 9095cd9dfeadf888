_target_: sklearn.linear_model.LogisticRegression
params:
  C: tune
  max_iter: 1000
space:
  C: {low: 0.01, high: 100.0, log: true}
start: [{C: 0.1}, {C: 3.0}]
