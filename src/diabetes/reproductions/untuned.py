"""Evaluation as in the papers: fixed parameters, no calibration and the default threshold."""

import numpy as np
import pandas as pd

from diabetes.cohort.cohort import Cohort, compute_row_digests
from diabetes.designs.base import Split
from diabetes.execution.tasks import track_fit
from diabetes.inference.decision import ModelOutput, get_default_threshold
from diabetes.inference.estimators import compute_raw_score
from diabetes.preprocessing.factory import has_margin
from diabetes.preprocessing.pipeline import fit_pipeline
from diabetes.settings.method import Method
from diabetes.stats.predictions import BasePredictions

REPORTED = ("accuracy", "precision", "recall", "specificity", "f1", "f1_weighted", "roc_auc", "mcc")


def predict_untuned(cohort: Cohort, splits: list[Split], method: Method) -> BasePredictions:
    """Fit `method` on each of `splits` and predict its test rows. `risk` is the raw score."""
    fold_predictions = []
    with track_fit(method.label):
        threshold = get_default_threshold(has_margin(method))
        for split in splits:
            test = cohort.take(split.test)
            raw = compute_raw_score(fit_pipeline(cohort.take(split.train), method, {}), test.X)
            fold_predictions.append(
                test.make_predictions(ModelOutput(raw, raw, threshold(raw, raw)), 0, split.fold)
            )
    return BasePredictions.concatenate(fold_predictions)


def tabulate_folds(predictions: BasePredictions) -> pd.DataFrame:
    """Return one row per fold of `predictions`, with its confusion matrix and metrics."""
    cells = [fold.to_metric_inputs().cells[:, 0] for fold in predictions.split_by_fold()]
    table = pd.DataFrame(np.array(cells, dtype=int), columns=["tn", "fp", "fn", "tp"])
    return table.join(predictions.score_folds(REPORTED))


def measure_duplicate_overlap(cohort: Cohort, split: Split) -> dict[str, float]:
    """Return the proportions of test rows, and of positive ones, that duplicate a training row."""
    digests = compute_row_digests(cohort.X)
    is_duplicate = np.isin(digests[split.test], digests[split.train])
    return {
        "copied": is_duplicate.mean(),
        "copied_positive": is_duplicate[cohort.y[split.test] == 1].mean(),
    }
