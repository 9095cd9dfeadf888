_target_: sklearn.svm.SVC
params:
  kernel: rbf
  C: tune
  gamma: tune
space:
  C: {low: 0.1, high: 30.0, log: true}
  gamma: {low: 0.001, high: 0.3, log: true}
start: [{C: 1.0, gamma: 0.02}]
max_rows: 10000
instead: model=svm_linear or model=gb
