"""Detection of tables that were oversampled before loading."""

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import ADASYN, SMOTE, SMOTENC, BorderlineSMOTE
from numpy.random import default_rng

from diabetes.cohort.leakage.oversampling import find_interpolation
from diabetes.errors import DataError
from tests.support.cohorts import LAB_COLUMNS, draw_mask, make_lab_table
from tests.support.helpers import get_caution_codes, load_test_dataset


def oversample_table(frame, sampler=None):
    sampler = (sampler or SMOTE()).set_params(random_state=0)
    X, y = sampler.fit_resample(frame.drop(columns="outcome"), frame.outcome)
    return X.assign(outcome=y).sample(frac=1, random_state=0).reset_index(drop=True)


def make_questionnaire():
    responses = pd.DataFrame(default_rng(0).integers(0, 2, (500, 14)).astype(float)).add_prefix("q")
    return responses.assign(outcome=make_lab_table().outcome)


OVERSAMPLED_TABLES = {
    "smote": lambda: oversample_table(make_lab_table()),
    "rounded": lambda: oversample_table(make_lab_table()).round(1),
    "scaled": lambda: oversample_table(make_lab_table()).round(1) / [7, 3, 11, 0.3, 9, 1],
    "integers": lambda: oversample_table(
        make_lab_table().astype({"glucose": int, "systolic": int})
    ),
    "adasyn": lambda: oversample_table(make_lab_table(), ADASYN()).round(1),
    "borderline": lambda: oversample_table(make_lab_table(), BorderlineSMOTE()).round(1),
    "categories": lambda: oversample_table(
        make_lab_table().assign(sex=draw_mask(0.5) * 1), SMOTENC(["sex"])
    ),
    "binary": lambda: oversample_table(make_questionnaire()).round(2),
    "low ratio": lambda: oversample_table(make_lab_table(), SMOTE(sampling_strategy=0.4)),
    "controls": lambda: oversample_table(make_lab_table(prevalence=0.8)),
    "both": lambda: oversample_table(make_lab_table(), SMOTE(sampling_strategy={0: 800, 1: 800})),
    "small": lambda: oversample_table(make_lab_table(60)),
    "large": lambda: oversample_table(make_lab_table(10_000)),
}


@pytest.mark.slow_after(3)
@pytest.mark.parametrize("kind", OVERSAMPLED_TABLES)
def test_oversampled_table_is_rejected(kind):
    with pytest.raises(DataError, match=r"oversampled.* \d+ of \d+ rows.*Use the original table"):
        load_test_dataset(OVERSAMPLED_TABLES[kind]())


def test_dropping_columns_does_not_hide_oversampling():
    with pytest.raises(DataError, match="oversampled"):
        load_test_dataset(oversample_table(make_lab_table()), predictors=["glucose"])


def test_allow_oversampled_raises_a_caution_only_if_oversampled():
    assert "oversampled" in get_caution_codes(
        load_test_dataset(oversample_table(make_lab_table()), allow_oversampled=True)
    )
    assert "oversampled" not in get_caution_codes(
        load_test_dataset(make_lab_table(), allow_oversampled=True)
    )


@pytest.mark.slow
@pytest.mark.parametrize("followed_class", [0, 1])
def test_collinear_real_rows_are_not_oversampling(followed_class):
    labs = make_lab_table()[LAB_COLUMNS].to_numpy()
    y = make_lab_table().outcome.to_numpy()
    rng = default_rng(4)
    weight = labs[:, 1]
    height = default_rng(5).integers(150, 190, 500)
    formulas = np.c_[weight, height, weight / height**2, weight * (1 + height % 3), labs[:, 0] // 5]
    for table in (formulas, labs[:, :2], labs[:, :3] // 3, rng.poisson(4 + 6 * y, (6, 500)).T):
        assert find_interpolation(table.astype(float), y) is None

    patient_ids = np.arange(500).repeat(np.where(y == followed_class, 4, 1))
    year = pd.Series(patient_ids).groupby(patient_ids).cumcount().to_numpy()[:, None]
    trends = labs[patient_ids] + year * rng.normal(size=(500, 5))[patient_ids]
    noisy = labs[patient_ids] + rng.normal(0, 0.3, trends.shape)
    time_scales = labs[patient_ids, :3] + year * [1, 12, 365]
    for table in (
        labs[patient_ids],
        trends,
        noisy,
        time_scales,
        np.c_[time_scales, height[patient_ids]],
    ):
        assert find_interpolation(table.round(1), y[patient_ids]) is None
