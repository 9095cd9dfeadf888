"""Cautions about the fitted models: disclosure, failed trials and sample size."""

import numpy as np
import pandas as pd
import pytest

from diabetes.evaluation.fit_diagnostics import check_disclosure, count_parameters
from diabetes.learners.splines import build_column_bases
from tests.support.helpers import (
    SMALL_BUDGET,
    compose_settings,
    get_caution_codes,
    load_test_dataset,
    make_numeric_patients,
    make_patients,
    run_evaluation,
)
from tests.support.models import fit_untuned_model


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    "overrides",
    [
        ("model=tree", "model.params.min_samples_leaf=1"),
        ("model=nb", "preprocess._target_=sklearn.preprocessing.MinMaxScaler"),
        ("model=nb", "preprocess._target_=sklearn.preprocessing.QuantileTransformer"),
    ],
)
def test_model_that_stores_single_patients_raises_a_caution(overrides):
    cohort = load_test_dataset(make_numeric_patients()).cohort
    model = fit_untuned_model(cohort, "preprocess=none", *overrides)
    assert [caution.code for caution in check_disclosure(model, cohort)] == ["model_holds_rows"]


def test_failure_of_some_trials_raises_a_caution():
    space = "+model.space.solver={choices:[lbfgs,nonsense]}"
    result = run_evaluation(
        make_patients(), *SMALL_BUDGET, "model=logreg", space, "tuning.trials=10"
    )
    assert result.best["model.solver"] == "lbfgs"
    assert "trials_failed" in get_caution_codes(result)


@pytest.mark.slow
def test_tuned_value_at_a_range_boundary_raises_a_caution():
    narrow = ("model.space.max_iter.low=2", "model.space.max_iter.high=3", "tuning.metric=log_loss")
    pinned = (
        f"model.params.{p}" for p in ("learning_rate=0.05", "max_depth=2", "min_samples_leaf=9")
    )
    result = run_evaluation(
        make_patients(), *narrow, *pinned, "tuning.trials=8", "cv.outer_folds=2"
    )
    assert any("model.space.max_iter.high" in caution.message for caution in result.cautions)
    assert get_caution_codes(result) == {"few_events", "tuned_at_edge"}


def test_spline_terms_count_as_parameters():
    cohort = load_test_dataset(make_numeric_patients(300)).cohort
    counts = {
        name: count_parameters(cohort, compose_settings(f"model={name}").model)
        for name in ("logreg", "gam", "auto")
    }
    fitted_terms = sum(len(basis.functions) for basis in build_column_bases(cohort.X, cohort.y))
    assert counts == {"logreg": cohort.X.shape[1], "gam": fitted_terms, "auto": fitted_terms}
    assert fitted_terms > 3 * cohort.X.shape[1]


def test_few_events_is_raised_once():
    result = run_evaluation(
        make_numeric_patients(80), "model=logreg", "tuning=none", "calibration=none"
    )
    assert [caution.code for caution in result.cautions].count("few_events") == 1


@pytest.mark.slow
def test_few_events_depends_on_the_fit_and_not_on_events_per_column():
    frame = make_numeric_patients(600)
    rng = np.random.default_rng(1)
    frame = frame.join(pd.DataFrame(rng.normal(size=(600, 10))).add_prefix("noise"))
    method = ("model=logreg", "tuning=none", *SMALL_BUDGET[1:])
    assert frame.outcome.sum() > 10 * 14
    assert "few_events" not in get_caution_codes(run_evaluation(frame, *method))
    assert "few_events" in get_caution_codes(run_evaluation(frame.drop(columns="a"), *method))
