"""Paired differences between runs, and the selection-corrected best score."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from benchmarks import fairness
from diabetes.stats import paired_comparison
from diabetes.stats.curves import compute_net_benefit
from diabetes.stats.estimators import compute_metric
from diabetes.stats.paired_comparison import PairedComparison
from tests.support.predictions import make_prediction_table, to_predictions

ONE_PAIR = np.array([0]), np.array([1])


def compute_difference(first, second, metric="roc_auc"):
    return (
        PairedComparison.from_predictions([first, second], metric)
        .compute_differences(*ONE_PAIR)
        .iloc[0]
    )


def test_paired_variance_is_delongs():
    table = make_prediction_table(7, fold_count=1).assign(y_true=[1, 1, 1, 0, 0, 0, 0])
    risks = [0.9, 0.6, 0.4, 0.7, 0.4, 0.2, 0.1], [0.8, 0.3, 0.5, 0.6, 0.55, 0.4, 0.2]
    paired = PairedComparison.from_predictions(
        [to_predictions(table.assign(risk=risk)) for risk in risks], "roc_auc"
    )
    assert paired.scores == pytest.approx([19 / 24, 14 / 24])
    # Placements differ by 0, 1/2 and 1/8 among cases, and by 0, 1/2, 1/3 and 0 among controls.
    expected = np.var([0, 1 / 2, 1 / 8]) / 3 + np.var([0, 1 / 2, 1 / 3, 0]) / 4
    assert [1, -1] @ paired.patient_covariance @ [1, -1] == pytest.approx(expected)


def test_net_benefit_is_paired_by_patient():
    runs = fairness.simulate_predictions(fairness.SCENARIOS["one much worse"], 0)
    y = runs[0].outcome
    threshold = 0.3
    paired = PairedComparison.from_net_benefit(runs, threshold)
    assert paired.scores == pytest.approx(
        [compute_net_benefit(y, run.risk, np.array([threshold]))[0] for run in runs]
    )
    gains = [(run.risk >= threshold) * (y - (1 - y) * 3 / 7) for run in runs]
    t_interval = stats.ttest_rel(*gains).confidence_interval()
    result = paired.compute_differences(*ONE_PAIR).iloc[0]
    assert 1 < (result.high - result.low) / (t_interval.high - t_interval.low) < 1.6


def test_negligible_difference_among_ten_patients_is_not_significant():
    table = make_prediction_table(200).assign(
        group=lambda t: t.row // 20, fold=lambda t: t.row // 40
    )
    nearer = table.assign(risk=table.risk + 6e-6 * (table.y_true - table.risk))
    result = compute_difference(to_predictions(table), to_predictions(nearer), "brier")
    assert result.difference == pytest.approx(2e-6, rel=0.2)
    assert result.p > 0.9


def test_runs_with_equal_ranks_do_not_differ():
    run = to_predictions(make_prediction_table())
    result = compute_difference(run, replace(run, risk=run.risk ** (1 + run.fold)))
    assert (result.difference, result.p) == (0, 1)
    assert result.high < 0.002


def test_repeats_barely_narrow_the_interval():
    scenario = fairness.SCENARIOS["one much worse"]
    single, repeated = (
        compute_difference(*fairness.simulate_predictions(scenario, 0, repeats))
        for repeats in (1, 5)
    )
    assert repeated.high - repeated.low > 0.85 * (single.high - single.low)


def test_holm_equals_statsmodels():
    p = np.random.default_rng(0).random(15) ** 3
    np.testing.assert_allclose(paired_comparison.adjust_holm(p), multipletests(p, method="holm")[1])


@pytest.mark.slow
def test_type_1_error_and_power_meet_their_targets():
    def get_rejection_rates(name, study_count):
        runs = (
            fairness.simulate_predictions(fairness.SCENARIOS[name], seed)
            for seed in range(study_count)
        )
        return pd.DataFrame(map(fairness.detect_differences, runs)).mean()

    assert get_rejection_rates("two equally good", 60).max() <= 0.05
    assert get_rejection_rates("one much worse", 20)["roc_auc"] >= 0.95


@pytest.mark.slow
def test_corrected_best_score_on_noise_is_one_half():
    noise = fairness.SCENARIOS["eight on noise"]
    result = pd.DataFrame(fairness.run_study(noise, seed) for seed in range(12)).mean()
    assert result["winner"] > 0.52
    assert result["corrected"] == pytest.approx(0.5, abs=0.02)


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    ("metric", "sign"), [("roc_auc", 1), ("brier", -1), ("average_precision", 1)]
)
def test_correction_never_improves_the_best_score(metric, sign):
    for seed in range(4):
        runs = fairness.simulate_predictions(fairness.SCENARIOS["one much worse"], seed)
        best = compute_metric(runs[0], metric)
        assert (
            0
            <= sign * (best - paired_comparison.estimate_corrected_best_score(runs, metric, seed))
            < 0.02
        )
