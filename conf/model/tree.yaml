_target_: sklearn.tree.DecisionTreeClassifier
params:
  max_depth: tune
  min_samples_leaf: tune
space:
  max_depth: {low: 2, high: 12}
  min_samples_leaf: {low: 5, high: 100, log: true}
start: [{max_depth: 4, min_samples_leaf: 20}]
