"""Whole evaluations, against scikit-learn and across the config options."""

import numpy as np
import pandas as pd
import pytest
from imblearn.combine import SMOTEENN
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.preprocessing import StandardScaler

from diabetes.evaluation.plan import make_plan
from tests.support.helpers import (
    SMALL_BUDGET,
    compose_settings,
    get_caution_codes,
    list_options,
    load_test_dataset,
    make_numeric_patients,
    make_patients,
    run_evaluation,
)
from tests.support.models import SMALL_ENSEMBLES


@pytest.mark.slow
def test_each_option_changes_the_predictions():
    """An option that is accepted but ignored would give the predictions of another option."""
    choices = [
        *("preprocess=standard", "preprocess=knn_quantile", "preprocess=none"),
        *("features=kbest features.params.k=1", "features=pca", "cv=kfold", "tuning=none"),
        "model=tree tuning=random tuning.trials=12",
        # TPE's warm-up trials are those of the random search, so they must be a minority.
        "model=tree tuning=tpe tuning.trials=12 ++tuning.warmup=2",
        *("model=tree tuning.trials=12 tuning.metric=recall",),
        *("calibration=isotonic", "calibration=none", "threshold=model", "threshold=risk"),
        *("threshold=f1", "threshold=youden", "threshold=sensitivity"),
    ]
    frame = make_patients(700).dropna().query("outcome == 'No' or index % 2 == 0")
    tables = [
        run_evaluation(frame, *SMALL_BUDGET, "model=logreg", *choice.split()).predictions
        for choice in choices
    ]
    hashes = [pd.util.hash_pandas_object(table.round(9)).sum() for table in tables]
    assert [
        choice for choice, digest in zip(choices, hashes, strict=True) if hashes.count(digest) > 1
    ] == []


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    ("sampler", "model", "steps"),
    [
        ("class_weight", "logreg", [LogisticRegression(class_weight="balanced")]),
        ("smote_enn", "gb", [SMOTEENN(), HistGradientBoostingClassifier(early_stopping=False)]),
        ("smote", "rf", [SMOTE(), RandomForestClassifier(10)]),
    ],
)
def test_untuned_scores_equal_cross_validate(sampler, model, steps):
    frame = make_numeric_patients()
    frame.loc[::9, "b"] = np.nan
    overrides = (f"sampler={sampler}", f"model={model}")
    if model == "rf":  # leaves of 5 or more would be enlarged and pruned for privacy
        overrides += ("model.params.min_samples_leaf=1", *SMALL_ENSEMBLES["rf"])
    result = run_evaluation(frame, *overrides, "tuning=none", "calibration=none")
    seeded = [step.set_params(random_state=42) for step in steps]
    names = ["roc_auc", "accuracy", "f1", "recall"]
    expected = cross_validate(
        make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), *seeded),
        frame.drop(columns="outcome"),
        frame["outcome"],
        cv=StratifiedKFold(5, shuffle=True, random_state=42),
        scoring=names,
        return_train_score=True,
    )
    for key in (f"{subset}_{name}" for subset in ("test", "train") for name in names):
        np.testing.assert_allclose(result.folds[key], expected[key], rtol=1e-9)


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    "model", ["logreg", *sorted(set(list_options("model")) - {"logreg", "score"})]
)
def test_every_sampler_changes_every_model_on_mixed_columns(model):
    frame = make_patients()
    cohort = load_test_dataset(make_patients()).cohort
    size_overrides = SMALL_ENSEMBLES.get(model, ())
    result = run_evaluation(
        frame, *SMALL_BUDGET, f"model={model}", "sampler=smote", *size_overrides
    )
    roc_auc = result.metrics.test["roc_auc"]
    assert roc_auc == 0.5 if model == "dummy" else roc_auc > 0.62
    # The dummy model flags every row, so its NPV is undefined.
    metrics = result.metrics.drop("npv") if model == "dummy" else result.metrics
    assert (metrics.ci_high > metrics.ci_low).all()
    assert ("model_holds_rows" in get_caution_codes(result)) == (model == "svm")
    assert DeprecationWarning.__name__ not in str(result.cautions)
    method = compose_settings(f"model={model}", *size_overrides)
    raw_scores = {}
    for sampler in list_options("sampler"):
        with_sampler = method.model_copy(
            update={"sampler": compose_settings(f"sampler={sampler}").sampler}
        )
        fit_result = make_plan(cohort, with_sampler).learner.fit(
            cohort, result.final.training.searches
        )
        raw_scores[sampler] = fit_result.predictor.predict_raw(cohort.X)
        roc_auc = roc_auc_score(cohort.y, raw_scores[sampler])
        assert roc_auc == 0.5 if model == "dummy" else roc_auc > 0.62, sampler
    baseline = raw_scores.pop("none")
    assert [name for name, raw in raw_scores.items() if np.allclose(raw, baseline)] == []


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    "option",
    [
        f"{group}={name}"
        for group in ("preprocess", "features", "cv", "tuning", "calibration", "threshold")
        for name in list_options(group)
        if name not in ("site", "temporal", "cutoff")  # they need a role or a score column
    ],
)
def test_every_option_gives_a_predictive_model(option):
    result = run_evaluation(
        make_patients().dropna(), "model=logreg", "tuning.trials=3", "cv.inner_folds=2", option
    )
    assert result.metrics.test["roc_auc"] > 0.65
    assert result.predictions.risk.between(0, 1).all()
    assert get_caution_codes(result) <= {
        "few_events",
        "tuned_at_edge",
        "model_holds_rows",
        "library_warning",
    }
    assert ("model_holds_rows" in get_caution_codes(result)) == (
        option == "preprocess=knn_quantile"
    )


def test_column_and_label_present_in_one_fold_are_handled():
    frame = make_patients()
    frame.loc[0, "site"] = "Seen once"
    frame["sparse"] = np.nan
    plan = make_plan(load_test_dataset(frame).cohort, compose_settings(*SMALL_BUDGET))
    frame.loc[plan.splits[0].test[:5], "sparse"] = [1.5, 2, 3, 4, 9]
    result = run_evaluation(frame, *SMALL_BUDGET, "model=logreg", "sampler=smote")
    assert len(result.predictions) == len(frame)
    assert "sparse" in result.importance.index
    assert result.importance.index[0] == "glucose"


def test_table_of_only_categorical_columns_is_evaluated():
    frame = make_patients(400)
    frame["band"] = pd.cut(frame.glucose, 4, labels=list("abcd"))
    result = run_evaluation(
        frame[["band", "smoker", "site", "outcome"]], *SMALL_BUDGET, "model=logreg", "sampler=smote"
    )
    assert result.metrics.test["roc_auc"] > 0.7
