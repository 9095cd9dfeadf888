"""Synthetic held-out predictions, and reference implementations of the metrics."""

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn import metrics as sk

from diabetes.stats.predictions import Predictions


def compute_leave_one_out_average_precision(y, risk, weights=None):
    """Return the mean, over cases, of the precision among other rows with at least their risk."""
    weights = np.ones(len(y)) if weights is None else weights
    precisions = []
    for case in np.flatnonzero(y):
        others = weights * (risk >= risk[case]) * (np.arange(len(y)) != case)
        precisions.append(np.average(y, weights=others) if others.any() else 1)
    return np.average(precisions, weights=weights[y == 1])


def compute_sklearn_scores(y, risk, decision, weights=None):
    score_arguments = {"y_true": y, "sample_weight": weights}
    decision_arguments = score_arguments | {"y_pred": decision}
    zero_division_arguments = decision_arguments | {"zero_division": 0}
    return {
        "accuracy": sk.accuracy_score(**decision_arguments),
        "balanced_accuracy": sk.balanced_accuracy_score(**decision_arguments),
        "precision": sk.precision_score(**zero_division_arguments),
        "recall": sk.recall_score(**zero_division_arguments),
        "specificity": sk.recall_score(**zero_division_arguments, pos_label=0),
        "npv": sk.precision_score(**zero_division_arguments, pos_label=0),
        "f1": sk.f1_score(**zero_division_arguments),
        "f1_weighted": sk.f1_score(**zero_division_arguments, average="weighted"),
        "mcc": sk.matthews_corrcoef(**decision_arguments),
        "roc_auc": sk.roc_auc_score(**score_arguments, y_score=risk),
        "average_precision": compute_leave_one_out_average_precision(y, risk, weights),
        "brier": sk.brier_score_loss(y, risk, sample_weight=weights),
        "log_loss": sk.log_loss(y, risk, sample_weight=weights),
    }


def make_prediction_table(row_count=1000, fold_count=5, seed=0, signal=1.0):
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(-1.2, 1.2, row_count)
    y = (rng.random(row_count) < expit(-1.2 + signal * (log_odds + 1.2))).astype(int)
    fold = np.argsort(np.argsort(y, kind="stable")) % fold_count
    index = np.arange(row_count)
    table = {"row": index, "group": index, "repeat": 0, "fold": fold, "y_true": y}
    return pd.DataFrame(table | {"risk": expit(log_odds), "y_pred": (log_odds > -0.5).astype(int)})


def to_predictions(table):
    return Predictions.from_frame(table.assign(raw_score=table.risk))
