# Uncalibrated scores are not risks, so the default is the classifier's decision threshold.
defaults:
  - override /threshold@_global_.threshold: model

method: none
