"""A category with many labels is used in full, and no row is encoded with its own outcome."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from diabetes.inference.model import RiskModel
from diabetes.preprocessing import pipeline
from diabetes.preprocessing.target_encoding import LabelEffectEncoder, cross_fit_effects
from tests.support.helpers import compose_settings, load_test_dataset, run_evaluation

TRUE_EFFECTS = np.random.default_rng(0).normal(0, 1.2, 80)


def make_diagnoses(row_count, seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, len(TRUE_EFFECTS), row_count)
    frame = pd.DataFrame(
        {
            "age": rng.normal(60, 10, row_count),
            "ward": rng.choice(["east", "west", "north"], row_count),
            "diagnosis": [f"I{code:02}" for code in codes],
            "outcome": (rng.random(row_count) < expit(TRUE_EFFECTS[codes] - 1)).astype(int),
        }
    )
    return frame, codes


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    "overrides",
    [
        ("model=logreg",),
        ("model=gam",),
        ("model=points",),
        ("model=gb", "model.params.max_depth=2", "sampler=smote"),
        ("model=logreg", "features=kbest", "features.params.k=1"),
    ],
)
def test_model_approaches_the_true_effects_on_new_rows(overrides, tmp_path):
    frame, _ = make_diagnoses(3000, seed=1)
    model = run_evaluation(
        frame, "tuning=none", "cv=holdout", "data.copies=false", *overrides
    ).model
    new_rows, codes = make_diagnoses(3000, seed=2)
    best_possible = roc_auc_score(new_rows.outcome, TRUE_EFFECTS[codes])
    achieved = roc_auc_score(new_rows.outcome, model.predict_proba(new_rows)[:, 1])
    assert achieved > best_possible - 0.05
    model.save(tmp_path / "model")
    stored_risks = RiskModel.load(tmp_path / "model").predict_proba(new_rows)
    np.testing.assert_allclose(stored_risks, model.predict_proba(new_rows))


def test_training_rows_are_encoded_without_their_patients_outcomes():
    frame, _ = make_diagnoses(1000, seed=1)
    frame["patient"] = np.arange(1000) // 4
    cohort = load_test_dataset(frame, group="patient").cohort
    method = compose_settings("model=logreg", "tuning=none")
    before = pipeline.encode_rows(cohort, method, {}).X[:, -1]
    is_changed = cohort.patients == cohort.patients[0]
    frame.loc[is_changed, "outcome"] ^= 1
    after = pipeline.encode_rows(load_test_dataset(frame, group="patient").cohort, method, {}).X[
        :, -1
    ]
    np.testing.assert_array_equal(after[is_changed], before[is_changed])
    assert (after != before).any()


def test_random_labels_carry_no_signal():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 300, (3000, 1)).astype(float)
    y = rng.integers(0, 2, 3000)
    encoded = cross_fit_effects(codes, y, np.arange(3000), seed=0)
    assert roc_auc_score(y, encoded[:, 0]) == pytest.approx(0.5, abs=0.04)
    assert np.abs(encoded).max() < 0.2


def test_rare_and_unseen_labels_share_an_effect_distinct_from_missing():
    codes = np.repeat([0, 1, np.nan, 2, 3], [50, 50, 50, 3, 3])[:, None]
    y = np.repeat([0, 1, 0, 1, 0], [50, 50, 50, 3, 3])
    encoder = LabelEffectEncoder().fit(codes, y)
    probes = np.array([0, 1, np.nan, 2, 3, -1, 40])[:, None]
    low, high, missing, *pooled = encoder.transform(probes)[:, 0]
    assert len(set(pooled)) == 1
    assert low == missing < pooled[0] < high
