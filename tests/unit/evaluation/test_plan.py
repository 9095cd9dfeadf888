"""Plans: their fingerprints, and the settings that they reject before fitting."""

import numpy as np
import pytest

from diabetes.errors import ConfigError, FitError
from diabetes.evaluation.plan import make_plan
from tests.support.helpers import (
    compose_settings,
    load_test_dataset,
    make_numeric_patients,
    make_patients,
)


def make_cohort(negative_count, positive_count):
    frame = make_numeric_patients(negative_count + positive_count)
    return load_test_dataset(
        frame.assign(outcome=[0] * negative_count + [1] * positive_count)
    ).cohort


@pytest.mark.slow_after(5)
@pytest.mark.parametrize(
    ("counts", "overrides", "message"),
    [
        ((20, 3), [], r"cv.outer_folds=5 needs 5 positive cases; the data has 3. Use .*=3"),
        ((30, 5), [], r"cv.inner_folds=5 needs 5 positive cases; one training fold has 4"),
        ((30, 7), ["sampler=smote"], r"needs 6 cases .* smallest has 4, of 7 .*k_neighbors=3"),
        ((60, 6), ["cv=kfold"], r"0 positive cases, and cannot be scored. Use cv=nested"),
        ((100, 50), ["sampler=smote_enn", "sampler.params.sampling_strategy=0.3"], r"0.3, .* 0.5"),
        ((10_000, 99), ["model=svm"], r"limited to 10,000 rows; the data has 10,099. Use model="),
        ((20_000, 99), ["sampler=svm_smote"], "Use sampler=borderline_smote"),
        ((20_000, 99), ["preprocess=knn_quantile"], "Use preprocess=standard"),
    ],
)
def test_infeasible_settings_are_rejected_before_fitting(counts, overrides, message):
    with pytest.raises(FitError, match=message):
        make_plan(make_cohort(*counts), compose_settings(*overrides))


def test_incompatible_steps_are_rejected():
    cohort = load_test_dataset(make_patients()).cohort
    with pytest.raises(ConfigError, match="no probabilities of its own"):
        make_plan(cohort, compose_settings("model=svm", "calibration=none"))
    with pytest.raises(FitError, match=f"leaves {np.isnan(cohort.X).sum()} missing.*sampler=smote"):
        make_plan(cohort, compose_settings("preprocess=none", "sampler=smote"))
    with pytest.raises(ConfigError, match=r"no parameter 'max_dept'. Did you mean max_depth"):
        make_plan(cohort, compose_settings("+model.params.max_dept=1"))


def test_folds_depend_only_on_data_cv_and_seed():
    cohort = load_test_dataset(make_patients()).cohort

    def get_fingerprint(*overrides):
        return make_plan(cohort, compose_settings(*overrides)).fingerprint

    assert get_fingerprint() == get_fingerprint(
        "model=rf", "sampler=smote", "tuning=none", "features=pca"
    )
    assert (
        len(
            {
                get_fingerprint(),
                get_fingerprint("seed=1"),
                get_fingerprint("cv=kfold"),
                get_fingerprint("cv.outer_folds=4"),
            }
        )
        == 4
    )
