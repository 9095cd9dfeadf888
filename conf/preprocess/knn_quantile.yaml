_target_: knn_quantile_preprocessor
params:
  n_neighbors: 5
space:
  n_neighbors: {low: 3, high: 15, step: 2}
max_rows: 20000
instead: preprocess=standard
