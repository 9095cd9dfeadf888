_target_: sklearn.ensemble.RandomForestClassifier
inner_most: {n_estimators: 100}  # upper limits for the inner folds, which tune and calibrate
params:
  n_estimators: 200
  max_depth: tune
  min_samples_split: tune
  max_features: tune
  min_samples_leaf: 5  # a smaller leaf would describe too few patients
space:
  max_depth: {low: 2, high: 16}
  min_samples_split: {low: 10, high: 64, log: true}
  max_features: {choices: [sqrt, 0.4]}
start: [{max_depth: 8, min_samples_split: 16, max_features: sqrt}]
