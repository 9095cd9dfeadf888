"""The hyperparameter search."""

import numpy as np
import pytest

from diabetes.designs.base import make_design
from diabetes.errors import FitError
from diabetes.execution.workers import Workers, run_sync
from diabetes.tuning.search import EstimatorSearch
from tests.support.helpers import (
    SMALL_BUDGET,
    compose_settings,
    list_options,
    load_test_dataset,
    make_numeric_patients,
    make_patients,
    run_evaluation,
)


def run_search(*overrides):
    method = compose_settings("cv.inner_folds=2", *overrides)
    train = load_test_dataset(make_patients(600)).cohort
    return run_sync(EstimatorSearch(method).run(train, make_design(method.cv, 0), 0, Workers()))


@pytest.mark.slow_after(2)
@pytest.mark.parametrize("name", [name for name in list_options("model") if name != "score"])
def test_every_packaged_starting_point_is_in_its_range(name):
    model = compose_settings(f"model={name}").model
    for step in (model, *model.members.values()):
        for start in step.start:
            assert start.keys() == step.searched.keys()
            assert all(start[key] in span for key, span in step.searched.items())


def test_search_begins_at_the_starting_points_within_its_ranges():
    def list_tried_values(*overrides):
        return [
            trial.params["model.C"]
            for trial in run_search("model=logreg", "tuning.trials=3", *overrides).trials
        ]

    assert list_tried_values()[:2] == [0.1, 3]
    narrowed = list_tried_values("model.space.C.low=1.0")
    assert narrowed[0] == 3
    assert min(narrowed) >= 1


@pytest.mark.slow
def test_tpe_departs_from_random_search_after_warmup():
    short_warmup, long_warmup = (
        [trial.params for trial in run_search("model=logreg", "tuning.trials=6", warmup).trials]
        for warmup in ("tuning.warmup=5", "tuning.warmup=6")
    )
    assert short_warmup[:5] == long_warmup[:5]
    assert short_warmup[5] != long_warmup[5]


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        (
            "tuning.trials=30",
            "30 trials (3 at preset values, 2 drawn at random, 25 proposed by TPE)",
        ),
        ("tuning.trials=4", "4 trials (3 at preset values, 1 drawn at random)"),
        ("tuning.trials=4", "max_depth 1 to 5;"),
        ("tuning.trials=2", "max_depth 3 or 1;"),
        ("tuning=random", "20 trials (3 at preset values, 17 drawn at random)"),
    ],
)
def test_description_states_the_source_of_the_trials(override, expected):
    assert expected in EstimatorSearch(compose_settings(override)).describe()


def test_log_loss_is_scored_after_calibration():
    def compute_loss(*overrides):
        trials = run_search(
            "model=logreg", "tuning.trials=1", "tuning.metric=log_loss", *overrides
        ).trials
        return trials[0].score

    baseline = compute_loss()
    balanced = compute_loss("sampler=class_weight")
    np.testing.assert_allclose(balanced, baseline, atol=0.02)
    assert compute_loss("sampler=class_weight", "calibration=none") > baseline + 0.08


def test_failure_of_every_trial_shows_the_underlying_error():
    with pytest.raises(FitError, match=r"None of the 2 tuning trials.*'l2_regularization' param"):
        run_evaluation(make_patients(), *SMALL_BUDGET, "model.params.l2_regularization=-1")


def test_only_parameters_set_to_tune_are_searched():
    result = run_evaluation(
        make_patients(),
        *SMALL_BUDGET,
        "model=tree",
        "model.params.max_depth=2",
        "sampler=smote_enn",
        "sampler.params.k_neighbors=tune",
    )
    assert set(result.best) == {"model.min_samples_leaf", "sampler.k_neighbors"}
    tree = result.model.predictor.pipeline.steps[-1]
    assert 2 <= len(tree.leaf_values) <= 4  # max_depth=2


@pytest.mark.slow
@pytest.mark.parametrize(("metric", "select_best"), [("roc_auc", max), ("brier", min)])
def test_best_completed_trial_is_selected(metric, select_best):
    result = run_evaluation(
        make_patients(),
        "model=tree",
        f"tuning.metric={metric}",
        "tuning.trials=12",
        "cv.outer_folds=2",
    )
    final = result.trials.query("fold == 'final' and state == 'complete'")
    best_trial = final[final.score == select_best(final.score)].iloc[0]
    assert all(best_trial[key] == value for key, value in result.best.items())
    assert "pruned" in set(result.trials.state)


@pytest.mark.slow
def test_subsampled_search_calibrates_the_full_size_model():
    result = run_evaluation(
        make_numeric_patients(12_000), *SMALL_BUDGET, "sampler=smote", "tuning.max_rows=1500"
    )
    assert result.tuning_rows == pytest.approx(1500, abs=2)
    assert len(result.predictions) == 12_000
    assert result.calibration.test["observed_expected"] == pytest.approx(1, abs=0.05)
    assert result.calibration.test["calibration_slope"] == pytest.approx(1, abs=0.15)
