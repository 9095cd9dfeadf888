"""Confidence intervals, against textbook formulas and simulated coverage."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit
from statsmodels.stats.proportion import proportion_confint

from benchmarks import coverage
from benchmarks.simulation import Setting
from diabetes.stats.estimate import compute_wilson_interval
from diabetes.stats.intervals import estimate_metrics
from diabetes.stats.metrics import METRICS
from diabetes.stats.subgroups import score_subgroups
from tests.support.predictions import make_prediction_table, to_predictions

NO_INNER_PREDICTIONS = to_predictions(make_prediction_table().head(0))


def get_interval_widths(estimates):
    return pd.Series({name: high - low for name, (_, low, high) in estimates.items()})


def test_proportions_on_external_data_get_wilson_intervals():
    table = make_prediction_table(300, fold_count=1)
    cases = table[table.y_true == 1]
    alpha = 2 * stats.norm.sf(stats.t.ppf(0.975, len(cases) - 1))
    expected = proportion_confint(cases.y_pred.sum(), len(cases), alpha, "wilson")
    for rows in (table, pd.concat([table] * 3)):  # duplicates add no patients
        assert estimate_metrics(to_predictions(rows))["recall"][1:] == pytest.approx(expected)


def test_wilson_interval_equals_statsmodels_and_includes_0_and_1():
    assert compute_wilson_interval(0.3, 40) == pytest.approx(
        proportion_confint(12, 40, method="wilson")
    )
    for case_count in range(1, 200):
        assert (
            compute_wilson_interval(0.0, case_count)[0],
            compute_wilson_interval(1.0, case_count)[1],
        ) == (0, 1)


def test_refitting_widens_intervals_and_repeats_do_not_narrow_them():
    for seed in range(5):
        table = make_prediction_table(seed=seed)
        single_fit = get_interval_widths(estimate_metrics(to_predictions(table).as_one_fold()))
        refitted = get_interval_widths(
            estimate_metrics(to_predictions(table), NO_INNER_PREDICTIONS)
        )
        assert (refitted > single_fit).all()
        assert refitted["roc_auc"] < 1.3 * single_fit["roc_auc"]
    repeats = [table.assign(repeat=repeat, fold=np.roll(table.fold, repeat)) for repeat in range(5)]
    repeated = get_interval_widths(
        estimate_metrics(to_predictions(pd.concat(repeats)), NO_INNER_PREDICTIONS)
    )
    assert repeated["roc_auc"] == pytest.approx(refitted["roc_auc"], rel=0.05)


@pytest.mark.parametrize("fold_count", [1, 5])
@pytest.mark.parametrize("error_count", [0, 1])
def test_near_perfect_score_has_a_wide_interval(fold_count, error_count):
    table = make_prediction_table(100, fold_count)
    risk = table.y_true * 0.98 + table.row / 10_000
    risk[risk[table.y_true == 0].nlargest(error_count).index] = risk[table.y_true == 1].min()
    table = table.assign(risk=risk, y_pred=(risk > 0.5) * 1)
    estimates = estimate_metrics(
        to_predictions(table), NO_INNER_PREDICTIONS if fold_count > 1 else None
    )
    assert get_interval_widths(estimates).min() > 0.02
    assert estimates["roc_auc"].low < 0.93


@pytest.mark.parametrize("flagged", [0, 1])
def test_constant_decisions_have_finite_intervals(flagged):
    held_out = to_predictions(
        make_prediction_table(100).assign(risk=float(flagged), y_pred=flagged)
    )
    estimates = dict(estimate_metrics(held_out, held_out))
    assert np.isnan(estimates.pop("npv" if flagged else "precision")).all()
    for name, (value, low, high) in estimates.items():
        assert METRICS[name].low <= low <= value <= high < np.inf


@pytest.mark.slow
def test_roc_auc_interval_covers_with_few_cases():
    truth = stats.norm.cdf(1 / np.sqrt(2))
    covered = []
    table = to_predictions(
        make_prediction_table(100, fold_count=1).assign(y_true=(np.arange(100) < 6) * 1)
    )
    for seed in range(300):
        risk = expit(table.outcome + np.random.default_rng(seed).normal(size=100))
        _, low, high = estimate_metrics(replace(table, risk=risk), names=["roc_auc"])["roc_auc"]
        covered.append(low <= truth <= high)
    assert np.mean(covered) > 0.92


@pytest.mark.parametrize("fold_count", [1, 5])
def test_interval_extends_only_towards_the_final_models_operating_point(fold_count):
    outer = make_prediction_table(fold_count=fold_count)
    inner = to_predictions(outer.assign(y_pred=(logit(outer.risk) > -1.5) * 1))
    before, after = (
        estimate_metrics(to_predictions(outer), inner_predictions)
        for inner_predictions in (to_predictions(outer), inner)
    )
    assert all(after[name].value == before[name].value for name in before)
    assert after["roc_auc"] == before["roc_auc"]
    for name, final in inner.to_metric_inputs().compute_metrics(["recall", "specificity"]).items():
        assert not before[name].low < final < before[name].high
        assert after[name].low < final < after[name].high
    assert after["recall"].low == pytest.approx(before["recall"].low)


def test_flagging_one_row_instead_of_none_barely_widens_the_interval():
    outer = make_prediction_table().assign(y_pred=0)
    inner = outer.assign(y_pred=(outer.risk == outer.risk.max()) * 1)
    assert estimate_metrics(to_predictions(outer), to_predictions(inner))["recall"].high < 0.05


def test_holdout_interval_uses_the_variance_between_inner_fits():
    outer = to_predictions(make_prediction_table(fold_count=1))
    inner = make_prediction_table(5000)
    inner["y_pred"] = (logit(inner.risk) > -0.5 + 0.3 * (inner.fold - 2)) * 1
    refits = 1 - inner[inner.y_true == 0].groupby("fold").y_pred.mean()
    for final_inner, covered_count in ((NO_INNER_PREDICTIONS, 1), (to_predictions(inner), 5)):
        _, low, high = estimate_metrics(outer, final_inner)["specificity"]
        assert refits.between(low, high).sum() == covered_count


def test_interval_covers_thresholds_that_vary_between_folds():
    table = make_prediction_table(5000)
    table["y_pred"] = (logit(table.risk) > -0.5 + 0.3 * (table.fold - 2)) * 1
    refits = 1 - table[table.y_true == 0].groupby("fold").y_pred.mean()
    overall = estimate_metrics(to_predictions(table), NO_INNER_PREDICTIONS)
    assert refits.between(*overall["specificity"][1:]).all()
    labels = pd.DataFrame({"ward": pd.Categorical(table.row % 2)})
    for group in score_subgroups(to_predictions(table), labels, NO_INNER_PREDICTIONS):
        assert (get_interval_widths(overall) / get_interval_widths(group.scores)).max() < 1.1


@pytest.mark.slow
def test_intervals_cover_the_truth_in_a_simulation():
    setting = Setting(300, 0.35, "linear", "logreg")
    errors = pd.concat(coverage.run_study(setting, number) for number in range(20))
    summary = coverage.summarize_errors(errors).sort_index().loc["prevalence"]
    assert summary["coverage"].min() >= 0.8
    assert summary.loc["roc_auc", "width"].item() < 0.16
