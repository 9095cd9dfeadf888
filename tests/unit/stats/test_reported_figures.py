"""The reported figures, against true values and against the tables that are shown beside them."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import average_precision_score

from diabetes.inference.decision import Calibrator
from diabetes.inference.formatting import format_number, format_percent
from diabetes.reporting.blocks import format_interval
from diabetes.reporting.sections import subgroups
from diabetes.reporting.sections.performance import describe_threshold
from diabetes.reporting.sections.summary import describe_observed_expected
from diabetes.stats.average_precision import AveragePrecision
from diabetes.stats.estimate import Estimate
from diabetes.stats.estimators import compute_metric
from diabetes.stats.heterogeneity import Breakdown
from diabetes.stats.intervals import estimate_metrics
from diabetes.stats.logistic import fit_logistic
from diabetes.stats.meta_analysis import estimate_over_heterogeneous_folds
from diabetes.stats.paired_comparison import PairedComparison
from diabetes.stats.performance import Performance
from diabetes.stats.predictions import Predictions
from diabetes.stats.sampling import infer_sampling_design
from diabetes.stats.subgroups import find_disparities


def make_predictions(y, risk, fold=None, threshold=0.2, weight=None):
    rows = np.arange(len(y))
    fold = np.argsort(np.argsort(y, kind="stable")) % 5 if fold is None else fold
    decision = (risk >= threshold) * 1
    columns = (rows, rows, 0 * rows, fold, y * 1, risk, risk, decision, weight)
    return Predictions(*columns, sampling=infer_sampling_design(y, weight))


def draw_binormal(rng, case_count, non_case_count, prevalence=None):
    y = np.repeat([1, 0], [case_count, non_case_count])
    weight = None
    if prevalence:
        weight = len(y) * np.where(y, prevalence / case_count, (1 - prevalence) / non_case_count)
    return make_predictions(y, expit(1.2 * (rng.normal(size=len(y)) + 1.2 * y) - 4), weight=weight)


def measure_shuffled(held_out, labels=None):
    labels = pd.DataFrame() if labels is None else pd.DataFrame(labels).astype("category")
    return Performance.measure(held_out, estimate_metrics, Calibrator(), labels, held_out)


@pytest.mark.parametrize(("counts", "prevalence"), [((30, 970), None), ((200, 200), 0.01)])
def test_average_precision_is_unbiased_and_covered(counts, prevalence):
    rng = np.random.default_rng(0)
    population = draw_binormal(rng, 10_000, 200_000, prevalence or 0.03)
    truth = average_precision_score(
        population.outcome, population.risk, sample_weight=population.weight
    )
    studies = [draw_binormal(rng, *counts, prevalence) for _ in range(80)]
    name = "average_precision"
    value, low, high = np.transpose([estimate_metrics(s, names=[name])[name] for s in studies])
    assert value.mean() == pytest.approx(truth, abs=0.02)
    assert np.mean((low <= truth) & (truth <= high)) >= 0.88


def test_average_precision_ignores_repeats_and_is_one_for_a_perfect_ranking():
    once = draw_binormal(np.random.default_rng(0), 30, 300)
    twice = Predictions.concatenate([once, replace(once, repeat=once.repeat + 1)])
    compute = partial(compute_metric, name="average_precision")
    assert compute(twice) == pytest.approx(compute(once))
    sample = draw_binormal(np.random.default_rng(0), 50, 50, 0.01)
    assert compute(replace(sample, risk=0.5 * sample.outcome + sample.row / 1000)) > 0.99


def test_the_smoothed_influence_is_the_effect_of_reweighting_one_row():
    sample = draw_binormal(np.random.default_rng(0), 25, 25, 0.02)
    estimator = AveragePrecision(sample.outcome == 1, sample.risk, sample.non_case_weight)
    up, down = (
        np.array([estimator.compute(sample.weight * (1 + step * row)) for row in np.eye(50)])
        for step in (1e-2, -1e-2)
    )
    assert estimator.compute_influence(sample.weight) == pytest.approx((up - down) / 2e-2, abs=1e-4)


@pytest.mark.parametrize("by_site", [False, True])
def test_figures_at_the_threshold_equal_the_matrix(by_site):
    held_out = draw_binormal(np.random.default_rng(0), 100, 400)
    held_out = replace(held_out, decision=((held_out.risk > 0.05) & (held_out.fold > 1)) * 1)
    estimate = (
        (lambda rows, _: estimate_over_heterogeneous_folds(rows)) if by_site else estimate_metrics
    )
    in_mean = held_out.fold < 4 if by_site else None
    scores = Performance.measure(
        held_out, estimate, Calibrator(), pd.DataFrame(), held_out, in_mean
    ).scores
    (tn, fp), (fn, tp) = held_out.compute_confusion_matrix()
    expected = {
        "precision": tp / (tp + fp),
        "npv": tn / (tn + fn),
        "recall": tp / (tp + fn),
        "f1": 2 * tp / (2 * tp + fp + fn),
    }
    assert {name: scores[name].value for name in expected} == pytest.approx(expected)
    assert held_out.score_folds(["precision"])["precision"].isna().sum() == 2


@pytest.mark.parametrize("name", ["precision", "average_precision"])
def test_paired_scores_are_the_reported_ones(name):
    runs = [draw_binormal(np.random.default_rng(seed), 40, 400) for seed in range(2)]
    expected = [estimate_metrics(run, names=[name])[name].value for run in runs]
    assert PairedComparison.from_predictions(runs, name).scores == pytest.approx(expected)


def test_the_slopes_interval_covers_the_final_models_slope():
    """The model is a logistic regression on one predictor, whose true coefficient is 0.6."""
    rng = np.random.default_rng(0)
    is_covered = []
    for _ in range(60):
        X = np.c_[np.ones(200), rng.normal(size=200)]
        y = (rng.random(200) < expit(X @ [-1.5, 0.6])) * 1
        held_out = make_predictions(y, np.empty(200))
        for test in held_out.get_fold_indices():
            fit = fit_logistic(np.delete(y, test), np.delete(X, test, axis=0))
            held_out.risk[test] = expit(X[test] @ fit.coefficients)
        _, low, high = measure_shuffled(held_out).calibration["calibration_slope"]
        is_covered.append(low <= 0.6 / fit_logistic(y, X).coefficients[1] <= high)
    assert np.mean(is_covered) >= 0.92


def test_observed_expected_under_shuffled_folds_is_stated_only_when_it_is_off():
    rng = np.random.default_rng(0)
    risk = expit(rng.normal(-1, 1, 1000))
    held_out = make_predictions(rng.random(1000) < risk, risk)
    assert not describe_observed_expected(measure_shuffled(held_out))
    assert describe_observed_expected(measure_shuffled(replace(held_out, risk=risk / 2)))
    validation = Performance.measure(held_out, estimate_metrics, Calibrator(), pd.DataFrame())
    assert describe_observed_expected(validation)


@pytest.mark.parametrize("site_count", [2, 5])
def test_calibration_by_site_is_the_mean_over_sites(site_count):
    """Each site is scored with the other sites' baseline, and with the true slope."""
    rng = np.random.default_rng(0)
    site = np.arange(6000) % site_count
    baseline = np.linspace(-1, 1, site_count)[site]
    log_odds = rng.normal(-1.5, 1, 6000)
    y = rng.random(6000) < expit(log_odds + baseline)
    held_out = make_predictions(y, expit(log_odds - baseline / (site_count - 1)), site)

    def break_down(rows):
        return Breakdown.from_predictions(
            "site", {str(i): part for i, part in enumerate(rows.split_by_fold())}
        )

    performance = Performance.measure(
        held_out, estimate_metrics, Calibrator(), pd.DataFrame(), held_out, None, break_down
    )
    for calibration in (performance.calibration, performance.uncalibrated):
        assert calibration["calibration_slope"].value == pytest.approx(1, abs=0.1)
        _, low, high = calibration["observed_expected"]
        assert high / low > 3
    for name, pooled in performance.breakdown.pooled.items():
        assert name == "roc_auc" or performance.calibration[name] == pooled.mean


@pytest.mark.parametrize("event_count", [71, 20, 1, 0])
def test_a_subgroup_with_far_fewer_cases_than_expected_is_named(event_count):
    rng = np.random.default_rng(0)
    risk = expit(rng.normal(-1.3, 1, 3000))
    y = rng.random(3000) < risk
    ward = np.arange(3000) % 5
    y[np.flatnonzero(y & (ward == 0))[event_count:]] = False
    performance = measure_shuffled(make_predictions(y, risk), {"ward": ward})
    named = find_disparities(performance.subgroups, performance.estimates)
    assert [(each.group.level, each.measure) for each in named] == [(0, "observed_expected")]
    assert not performance.subgroups[0].is_too_small


def test_true_risks_are_not_called_worse_in_a_low_risk_subgroup():
    rng = np.random.default_rng(0)
    age_band = np.arange(4000) % 3
    risk = expit(rng.normal(logit(0.08) + age_band, 1))
    held_out = make_predictions(rng.random(4000) < risk, risk)
    (paragraph,) = subgroups.describe_disparities(measure_shuffled(held_out, {"age": age_band}))
    assert paragraph.startswith(subgroups.THRESHOLD_HEADING)


@pytest.mark.parametrize(
    ("value", "spec", "expected"),
    [
        (-0.0002, "+.3f", "0.000"),
        (-0.0002, ".3f", "0.000"),
        (-0.002, "+.3f", "-0.002"),
        (0.002, "+.3f", "+0.002"),
        (1234.5, ",.0f", "1,234"),
        (0.0003, ".1%", "0.03%"),
        (0.00142, ".1%", "0.14%"),
        (0.9997, ".0%", "99.97%"),
        (0.0, ".1%", "0.0%"),
        (1.0, ".0%", "100%"),
        (0.256, ".1%", "25.6%"),
        (np.nan, ".1%", "–"),
    ],
)
def test_rounding_shows_no_false_zero_or_sign(value, spec, expected):
    assert format_number(value, spec) == expected


def test_small_risks_and_differences_stay_visible():
    assert format_percent(0.0003) in describe_threshold(0.0003)
    assert format_interval(Estimate(-0.01, -0.02, -0.0002), "+.3f") == "-0.010 (-0.020 to -0.0002)"
