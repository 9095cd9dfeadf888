"""Pairing runs, ranking them, and the recommendation of a comparison."""

from dataclasses import replace

import numpy as np
import pytest

from diabetes.commands.run_selection import find_paired_runs
from diabetes.evaluation.plan import make_plan
from diabetes.reporting.comparison_report import Comparison
from diabetes.stats.estimate import Estimate
from diabetes.stats.leaderboard import RankedRun, Ranking
from diabetes.stats.margins import MarginVerdict, get_default_margin
from diabetes.stats.paired_comparison import ComparedRun
from diabetes.tracking.fingerprints import build_evaluation_header
from tests.support.helpers import compose_settings, load_test_dataset, make_patients
from tests.support.predictions import make_prediction_table, to_predictions


def make_run(name, noise=0.0, has_target_leakage=False, predictor_count=5, row_count=3000):
    """Return a run whose log-odds are shared ones plus normal noise with the SD `noise`."""
    baseline = to_predictions(make_prediction_table(row_count))
    errors = np.random.default_rng(len(name)).normal(0, noise, len(baseline))
    held_out = replace(baseline, risk=1 / (1 + (1 / baseline.risk - 1) * np.exp(errors)))
    means = held_out.score_folds().mean()
    scores = {metric: Estimate(mean, mean - 0.02, mean + 0.02) for metric, mean in means.items()}
    sampler, model = name.split()[0].split("-")
    run = ComparedRun(name, name, sampler, model, model, held_out, scores, dict(means), {}, 1)
    return RankedRun(run, has_target_leakage, predictor_count, 0.38)


def rank_runs(*runs, metric="roc_auc", margin=None):
    return Ranking.from_runs(runs, metric, 0, margin)


def format_recommendation(*runs):
    return " ".join(Comparison(rank_runs(*runs), "dm").answer.blocks)


@pytest.mark.parametrize(
    ("other_runs", "expected"),
    [
        ({"none-logreg": {"noise": 3.0}}, "Use none-gb: "),
        ({"none-logreg": {}, "none-score": {"noise": 3.0}}, "Use none-logreg: "),
        ({"none-gb few": {"predictor_count": 2}}, "Use none-gb few: "),
        ({"none-logreg": {"has_target_leakage": True}}, "Use none-gb, the only candidate"),
        ({"none-dummy": {}}, "Use none-gb: "),
    ],
)
def test_simplest_run_within_the_margin_is_recommended(other_runs, expected):
    runs = [make_run("none-gb")]
    runs += [make_run(name, **options) for name, options in other_runs.items()]
    assert expected in format_recommendation(*runs)
    assert Comparison(rank_runs(*runs), "dm").verdict == ""  # No run has a sampler.


@pytest.mark.parametrize("metric", ["roc_auc", "brier"])
def test_verdict_follows_the_confidence_interval_of_the_difference(metric):
    pair = (make_run("none-gb"), make_run("none-logreg", noise=0.6))
    low, value, high = sorted(np.abs(rank_runs(*pair, metric=metric).get_difference(1)))
    expected_verdicts = {
        high * 1.01: (MarginVerdict.WITHIN, "none-logreg"),
        (value + high) / 2: (MarginVerdict.PROBABLY_WITHIN, "none-logreg"),
        (low + value) / 2: (MarginVerdict.PROBABLY_BEYOND, "none-gb"),
        low * 0.99: (MarginVerdict.BEYOND, "none-gb"),
    }
    for margin, (verdict, name) in expected_verdicts.items():
        ranking = rank_runs(*pair, metric=metric, margin=margin)
        assert ranking.verdicts[1] is verdict
        assert ranking.leaderboard.tied_with_best[1] == (name == "none-logreg")
        sentence = Comparison(ranking, "dm").answer.blocks[1]
        assert sentence.startswith(f"Use {name}: ")
        assert ("probably" in sentence) == verdict.startswith("probably")


def test_unrelated_runs_do_not_change_the_verdict_on_a_pair():
    pair = (make_run("none-gb", row_count=400), make_run("none-logreg", noise=0.8, row_count=400))
    unrelated = [make_run("none-mlp " + "x" * count, 3.0, row_count=400) for count in range(10)]
    pair_ranking = rank_runs(*pair)
    full_ranking = rank_runs(*pair, *unrelated)
    assert full_ranking.leaderboard.p_holm[1] > 0.05  # A significance test would report a tie.
    assert full_ranking.get_difference(1) == pytest.approx(pair_ranking.get_difference(1))
    assert full_ranking.verdicts[1] is pair_ranking.verdicts[1]
    assert full_ranking.recommended == pair_ranking.recommended == 0


def test_ranking_recomputes_scores_instead_of_trusting_logged_ones():
    worse = make_run("none-logreg", noise=1.0)
    inflated_scores = {**worse.run.scores, "average_precision": Estimate(0.99, 0.98, 1.0)}
    inflated = replace(worse, run=replace(worse.run, scores=inflated_scores))
    leaderboard = rank_runs(inflated, make_run("none-gb"), metric="average_precision").leaderboard
    assert leaderboard.model.tolist() == ["gb", "logreg"]
    assert leaderboard.difference[1] == pytest.approx(leaderboard.score[1] - leaderboard.score[0])


def test_default_margin_scales_with_metrics_that_depend_on_prevalence():
    assert get_default_margin("roc_auc", 0.8) == 0.01
    assert get_default_margin("brier", 0.0095) == pytest.approx(0.000095)
    assert get_default_margin("average_precision", 0.05) == pytest.approx(0.001)


def test_top_ranked_dummy_is_reported_as_chance_level():
    recommendation = format_recommendation(make_run("none-dummy"), make_run("none-gb", noise=1.0))
    assert "No run is clearly better than guessing" in recommendation


def test_recommendation_counts_true_positives_and_false_negatives():
    cases = make_prediction_table(3000).query("y_true == 1")
    recommendation = format_recommendation(make_run("smote-gb"), make_run("none-gb"))
    assert "Use none-gb: " in recommendation
    assert f"finds {cases.y_pred.sum()} cases" in recommendation
    assert f"misses {(1 - cases.y_pred).sum()}," in recommendation
    assert "Did resampling help? No" in recommendation


def test_format_1_run_pairs_through_a_run_with_the_same_predictors():
    subset = {"folds": "f", "table": "t", "data": "subset"}
    full = {"folds": "f", "table": "t", "data": "all"}
    format_1 = {"folds": "f", "data": "all"}
    unpaired = [full | {"folds": "g"}, {"folds": "f", "table": "u", "data": "other"}]
    assert find_paired_runs([subset, format_1, full, *unpaired]) == [True] * 3 + [False] * 2
    assert find_paired_runs([subset, format_1]) == [True, False]


def test_fingerprints_ignore_the_order_of_added_params():
    def build_tags(*params):
        settings = compose_settings("model=logreg", *(f"+model.params.{param}" for param in params))
        plan = make_plan(load_test_dataset(make_patients()).cohort, settings)
        return build_evaluation_header("", settings, plan, None).tags

    params = ("tol=0.1", "fit_intercept=false")
    assert build_tags(*params) == build_tags(*reversed(params))
    assert build_tags("tol=0.1")["config"] != build_tags("tol=0.2")["config"]
