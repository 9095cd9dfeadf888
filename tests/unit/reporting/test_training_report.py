"""The summary and the files of a training report."""

from diabetes.reporting.training_report import build_summary
from tests.support.helpers import make_numeric_patients, run_evaluation

HOLDOUT_OVERRIDES = ("model=logreg", "tuning=none", "cv=holdout")


def test_summary_lists_the_strongest_predictors_in_order():
    blocks = build_summary(run_evaluation(make_numeric_patients(1500), *HOLDOUT_OVERRIDES))
    (sentence,) = (block for block in blocks if "strongest predictors" in str(block))
    assert sentence.split("'")[1::2] == ["a", "b"]
