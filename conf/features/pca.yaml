_target_: sklearn.decomposition.PCA
params:
  n_components: tune  # the proportion of variance to retain
space:
  n_components: {choices: [0.7, 0.8, 0.9, 0.95, 0.99]}
