# @package _global_
# The pipeline of Toleva et al. 2025, leak-free, scaled and tuned. With -m it sweeps the
# paper's two ways of balancing and its three models.
defaults:
  - override /sampler: random_over
  - override /model: svm
  - override /threshold: model
  - _self_

data:
  zero_is_missing: []  # the paper keeps the zeros

hydra:
  sweeper:
    params:
      sampler: class_weight,random_over
      model: rf,svm_linear,svm
