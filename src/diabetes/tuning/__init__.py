"""Hyperparameter search with Optuna on the inner folds, with pruning and reuse of fits."""
