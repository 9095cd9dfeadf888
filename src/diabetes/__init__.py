"""Leak-free experiments on imbalanced clinical data."""

# Lazy, so that `--help` does not wait for scikit-learn.
lazy from diabetes.api.functions import compare_results, evaluate

__version__ = "0.3.0"
__all__ = ["compare_results", "evaluate"]
