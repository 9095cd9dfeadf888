"""`model=score`: its direction, calibration and cutoff."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from diabetes.errors import ConfigError
from diabetes.evaluation.recalibration import recalibrate_model
from diabetes.reporting.training_report import build_summary, build_terminal_summary
from tests.support.helpers import make_patients, run_evaluation

SCORE_OVERRIDES = ("model=score", "model.params.column=old", "cv.outer_folds=3")


def make_table(compute_score, row_count=600):
    frame = make_patients(row_count)
    return frame.assign(old=compute_score(frame))[["old", "bmi", "outcome"]]


def get_decisions(result):
    return result.predictions.sort_values("row").y_pred.to_numpy(dtype=bool)


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    ("labels", "overrides"),
    [
        (["low", "high"], ()),
        (["Normal", "Abnormal"], ()),
        (["low", "moderate", "high"], ()),
        (["green", "amber"], ("model.params.order=[green,amber]",)),
        (["well", "poorly", "critical"], ("model.params.order=[Well,poorly,critical]",)),
    ],
)
def test_labels_are_ranked_by_their_meaning(labels, overrides):
    frame = make_table(lambda f: pd.qcut(f.glucose, len(labels), labels).astype(str))
    result = run_evaluation(frame, *SCORE_OVERRIDES, *overrides)
    ranks = frame.old.map(labels.index)
    expected = [
        roc_auc_score(f.y_true, ranks[f.row]) for _, f in result.predictions.groupby("fold")
    ]
    assert result.metrics.test["roc_auc"] == pytest.approx(np.mean(expected))
    assert np.mean(expected) > 0.65


def test_labels_of_unknown_order_are_rejected():
    frame = make_table(lambda f: np.where(f.glucose > 125, "amber", "green"))
    with pytest.raises(ConfigError, match=r"model\.params\.order"):
        run_evaluation(frame, *SCORE_OVERRIDES)


def test_reversed_score_requires_a_direction():
    frame = make_table(lambda f: 12 - f.glucose // 20)
    with pytest.raises(ConfigError, match="direction=decreasing"):
        run_evaluation(frame, *SCORE_OVERRIDES)
    increasing = run_evaluation(frame, *SCORE_OVERRIDES, "model.params.direction=increasing")
    result = run_evaluation(
        frame, *SCORE_OVERRIDES, "model.params.direction=decreasing", "threshold.value=6"
    )
    assert result.metrics.test["roc_auc"] > 0.7
    assert result.metrics.test["roc_auc"] + increasing.metrics.test["roc_auc"] == pytest.approx(
        1, abs=1e-6
    )
    np.testing.assert_array_equal(get_decisions(result), frame.old <= 6)


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    ("compute_score", "overrides", "cutoff"),
    [
        (lambda f: f.glucose // 4, (), 27),
        (lambda f: f.glucose, (), 109),
        (lambda f: f.glucose // 10, ("threshold.value=13",), 13),
        (lambda f: (f.glucose / 250).round(2), ("threshold.value=0.5",), 0.5),
    ],
)
def test_every_fold_applies_the_same_cutoff(compute_score, overrides, cutoff):
    frame = make_table(compute_score)
    result = run_evaluation(frame, *SCORE_OVERRIDES, *overrides)
    expected_decisions = frame.old >= cutoff
    np.testing.assert_array_equal(get_decisions(result), expected_decisions)
    np.testing.assert_array_equal(
        result.model.score(result.plan.cohort.X).decision, expected_decisions
    )
    sensitivity = expected_decisions[frame.outcome == "Yes"].mean()
    assert result.metrics.test["recall"] == pytest.approx(sensitivity, abs=0.002)
    assert f"'old' at or above {cutoff}." in " ".join(map(str, build_summary(result)))
    assert bool(result.performance.uncalibrated) == (frame.old.max() <= 1)


def test_recalibration_keeps_the_cutoff():
    result = run_evaluation(make_table(lambda f: f.glucose // 10), *SCORE_OVERRIDES)
    cohort = result.plan.cohort
    model = result.model
    updated = recalibrate_model(
        model, cohort, model.score(cohort.X).raw, result.plan.method.threshold
    )
    assert updated.model.threshold == model.threshold


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(("scale", "overrides"), [(1, ()), (100, ("model.params.unit=percent",))])
def test_summaries_start_with_the_published_risks_calibration(scale, overrides):
    frame = make_table(lambda f: scale * expit((f.glucose - 90) / 20))
    result = run_evaluation(frame, *SCORE_OVERRIDES, *overrides)
    ratio = (frame.outcome == "Yes").sum() / (frame.old / scale).sum()
    assert ratio < 0.5
    for sentence in (build_summary(result)[0], build_terminal_summary("", result)[0].blocks[0]):
        assert f"observed/expected cases of {ratio:.2f} (" in sentence
        assert "after recalibration" in sentence


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ((*SCORE_OVERRIDES, "model.params.unit=probability"), "from 0 to 1"),
        ((*SCORE_OVERRIDES, "model.params.direction=up"), "model.params.direction"),
        ((*SCORE_OVERRIDES, "threshold.value=high"), "must be a number"),
        (("model=logreg", "threshold=cutoff"), "needs model=score"),
    ],
)
def test_invalid_settings_are_rejected(overrides, message):
    with pytest.raises(ConfigError, match=message):
        run_evaluation(make_table(lambda f: f.glucose), *overrides)


def test_published_risk_is_unchanged_without_calibration():
    frame = make_table(lambda f: expit((f.glucose - 140) / 20))
    predictions = run_evaluation(frame, *SCORE_OVERRIDES, "calibration=none").predictions
    np.testing.assert_allclose(predictions.risk, frame.old[predictions.row], rtol=0.01)
    with pytest.raises(ConfigError, match=r"data\.prevalence would shift"):
        run_evaluation(frame, *SCORE_OVERRIDES, "calibration=none", "data.prevalence=0.05")
