# @package _global_
# The pipeline of Purta et al. 2025, leak-free. With -m it sweeps the paper's 4 x 3 grid.
defaults:
  - override /preprocess: knn_quantile
  - override /features: kbest
  - override /sampler: smote_enn
  - override /model: gb_classic
  - override /threshold: model

hydra:
  sweeper:
    params:
      sampler: none,smote,svm_smote,smote_enn
      model: rf,et,gb_classic
