"""Measure the coverage of the 95% intervals for a three-class outcome, on simulated studies.

The truth is the final model's performance on new patients from the same population.

python -m benchmarks.classes [STUDIES]    for each setting; 100 by default
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import softmax

from diabetes.cohort.cohort import Cohort
from diabetes.cohort.dataset import Dataset
from diabetes.config import Composer, validate_settings
from diabetes.evaluation.plan import make_plan
from diabetes.evaluation.results import evaluate_in_process
from diabetes.inference.schema import Column, MulticlassOutcome, Schema
from diabetes.settings.commands import Train

METRIC_NAMES = ("roc_auc", "brier", "log_loss", "balanced_accuracy", "mcc")
NEW_PATIENT_COUNT = 10_000
SLOPES = np.array([[0, 0.5, 1.2], [0, 0.6, 0.3], [0, 0, 0.5], [0, 0, 0], [0, 0, 0]])
SCHEMA = Schema(
    tuple(Column(name, "number", {}) for name in "abcde"),
    MulticlassOutcome("stage", {label: label for label in ("well", "early", "ill")}),
)
SETTINGS = {  # row count, signal strength, class intercepts, sampler
    "300 patients": (300, 1, (0, -0.6, -1.3), "none"),
    "600 patients, a rare class, SMOTE": (600, 1, (0, -1.5, -3.2), "smote"),
    "300 patients, noise": (300, 0, (0, -0.6, -1), "none"),
}


def draw_cohort(
    rng: np.random.Generator, row_count: int, strength: float, intercepts: tuple[float, ...]
) -> Cohort:
    X = rng.normal(size=(row_count, len(SLOPES)))
    risks = softmax(strength * X @ SLOPES + intercepts, axis=1)
    y = (rng.random((row_count, 1)) > risks.cumsum(axis=1)[:, :-1]).sum(axis=1)
    return Cohort(X, y, np.arange(row_count), np.arange(row_count), SCHEMA)


def measure_coverage(setting_index: int, study_count: int) -> pd.Series:
    """Return, for each metric, the proportion of studies whose interval covers the true value."""
    row_count, strength, intercepts, sampler = list(SETTINGS.values())[setting_index]
    overrides = [
        "model=logreg",
        "tuning=none",
        "preprocess=none",
        "cv.inner_folds=2",
        f"sampler={sampler}",
    ]
    method = validate_settings(Train, Composer("train").compose_config(overrides))
    covered = []
    for study in range(study_count):
        rng = np.random.default_rng([setting_index, study])
        cohort, new_patients = (
            draw_cohort(rng, size, strength, intercepts) for size in (row_count, NEW_PATIENT_COUNT)
        )
        result = evaluate_in_process(
            Dataset(cohort, pd.DataFrame(), (), ()), make_plan(cohort, method)
        )
        truth = (
            new_patients.make_predictions(result.model.score(new_patients.X))
            .to_metric_inputs()
            .compute_metrics(METRIC_NAMES)
        )
        estimates = result.performance.scores
        covered.append(
            {
                name: estimates[name].low <= truth[name] <= estimates[name].high
                for name in METRIC_NAMES
            }
        )
    return pd.DataFrame(covered).mean()


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    for setting_index, name in enumerate(SETTINGS):
        summary = ", ".join(
            f"{key} {coverage:.1%}"
            for key, coverage in measure_coverage(setting_index, count).items()
        )
        print(f"{name}: {summary}", flush=True)
