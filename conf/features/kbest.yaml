_target_: sklearn.feature_selection.SelectKBest
params:
  k: tune
space:
  k: {low: 1, high: columns}
