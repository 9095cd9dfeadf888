_target_: sklearn.svm.LinearSVC
params:
  C: tune
  dual: false
space:
  C: {low: 0.001, high: 10.0, log: true}
start: [{C: 0.03}]
