"""Resampled rows, and the errors of samplers."""

import numpy as np
import pandas as pd
import pytest

from diabetes.errors import FitError
from diabetes.preprocessing import pipeline
from tests.support.helpers import (
    SMALL_BUDGET,
    compose_settings,
    list_options,
    load_test_dataset,
    make_numeric_patients,
    make_patients,
    run_evaluation,
)


@pytest.mark.parametrize(
    ("sampler", "y", "message"),
    [
        ("smote_enn", [0, 0, 1] * 6, "12 negative and 6 positive rows, left 0 negative"),
        (
            "svm_smote",
            ([0] * 19 + [1]) * 6,
            "114 negative and 6 positive rows, failed: All support",
        ),
        ("borderline_smote", ([0] * 19 + [1]) * 6, "returned them unchanged. Try sampler="),
        ("smote", [0, 1] * 20, "The classes are balanced: use sampler=none"),
    ],
)
def test_sampler_failure_names_the_counts_and_the_remedy(sampler, y, message):
    cohort = load_test_dataset(pd.DataFrame({"x": range(len(y)), "outcome": y}), keep="x").cohort
    with pytest.raises(FitError, match=message):
        pipeline.fit_pipeline(cohort, compose_settings(f"sampler={sampler}", "preprocess=none"), {})


def test_adasyn_on_separable_classes_fails_the_run():
    frame = make_numeric_patients()
    frame["a"] += 100 * frame["outcome"]
    with pytest.raises(FitError, match=r"sampler=adasyn.*failed: Not any neig"):
        run_evaluation(frame[["a", "outcome"]], *SMALL_BUDGET, "sampler=adasyn")


@pytest.mark.slow_after(3)
@pytest.mark.parametrize("sampler", list_options("sampler"))
def test_resampled_rows_have_valid_categories(sampler):
    frame = make_patients(600).assign(flag=np.arange(600) % 2)
    method = compose_settings(f"sampler={sampler}")
    encoded = pipeline.encode_rows(load_test_dataset(frame).cohort, method, {})
    X = pipeline.resample_rows(encoded, method, {}).X
    assert X.shape[1] == 3 + 2 + 3
    assert set(np.unique(X[:, 3:])) == {0, 1}
    assert (X[:, 5:].sum(axis=1) == 1).all()


@pytest.mark.slow
def test_binary_column_keeps_its_mean_in_synthetic_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(3000, 12))).assign(
        flag=(rng.random(3000) < 0.3).astype(int), outcome=(rng.random(3000) < 0.15).astype(int)
    )
    method = compose_settings("sampler=smote")
    rows = pipeline.resample_rows(
        pipeline.encode_rows(load_test_dataset(frame).cohort, method, {}), method, {}
    )
    expected = frame.flag[frame.outcome == 1].mean()
    assert rows.X[3000:, -1].mean() == pytest.approx(expected, abs=0.04)
