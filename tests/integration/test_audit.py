"""`audit`, and the separation of leaky runs from leak-free ones."""

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE

from diabetes.reproductions import leaky
from tests.support.assertions import assert_run_is_marked_leaky
from tests.support.helpers import (
    DATA_OVERRIDES,
    FAST_TRAIN_ARGS,
    list_runs,
    load_test_dataset,
    make_numeric_patients,
    make_patients,
)


@pytest.mark.slow
def test_audit_measures_each_leak_against_the_leak_free_run(run_command, store):
    frame = make_patients(300)
    pd.concat([frame, frame.head(150)]).to_csv("patients.csv", index=False)
    method = ("sampler=random_over", "model=et", "model.params.n_estimators=15")
    method += ("model.params.max_depth=16", "model.params.min_samples_split=2")
    method += ("model.params.min_samples_leaf=1",)  # so that the trees can memorise duplicates
    output = run_command("audit", *FAST_TRAIN_ARGS, *method, "output=out").out
    scores = pd.read_csv("out/audit.csv").set_index(["outcomes", "protocol"]).score
    real = scores["real"]
    shuffled = scores["shuffled"]
    assert shuffled["leak_free"] == pytest.approx(0.5, abs=0.1)
    assert min(shuffled["resample_before_split"], shuffled["straddling_rows"]) > 0.7
    assert real["preprocess_before_split"] == pytest.approx(real["leak_free"], abs=0.03)
    assert scores.notna().all()
    assert "The worst mistake here, resampling before the split" in output
    assert_run_is_marked_leaky(run_command)

    run_command("train", *FAST_TRAIN_ARGS, *method)
    training = list_runs()[-1]
    assert real["leak_free"] == pytest.approx(training.data.metrics["test/roc_auc"])
    history = store.get_metric_history(training.info.run_id, "fold/roc_auc")
    assert real["best_fold"] == pytest.approx(max(metric.value for metric in history))


def test_feature_selection_before_the_split_inflates_the_score_on_noise(run_command):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 400))).add_prefix("x")
    noise.assign(outcome=np.arange(90) % 2).to_csv("patients.csv", index=False)
    method = ("features=kbest", "features.params.k=15", "model=nb", "tuning=none")
    options = ("compute.n_jobs=1", "cv.outer_folds=3", "calibration=none", "output=out")
    run_command("audit", *DATA_OVERRIDES, *method, *options)
    table = pd.read_csv("out/audit.csv").query("outcomes == 'real'").set_index("protocol")
    assert table.score["leak_free"] < 0.65 < 0.8 < table.score["preprocess_before_split"]
    assert table.note["resample_before_split"] == "No rows are resampled."


def test_shuffling_keeps_the_event_count_and_equal_outcomes_for_duplicates():
    cohort = load_test_dataset(pd.concat([make_patients(), make_patients().head(60)])).cohort
    y = leaky.shuffle_outcomes(cohort, 0).y
    assert y.sum() == cohort.y.sum()
    assert (y[:60] == y[240:]).all()
    assert abs(np.corrcoef(y, cohort.y)[0, 1]) < 0.2


@pytest.mark.slow
def test_run_on_an_oversampled_table_is_marked_leaky_and_has_no_model(run_command):
    frame = make_numeric_patients()
    X, y = SMOTE(random_state=0).fit_resample(frame.drop(columns="outcome"), frame.outcome)
    X.assign(outcome=y).to_csv("patients.csv", index=False)
    overrides = ("model=nb", "data.allow_oversampled=true", "register=no")
    run_command("train", "-m", *FAST_TRAIN_ARGS, *overrides)
    (run,) = list_runs()
    assert (run.info.run_name, run.data.tags["diabetes.leaky"]) == ("LEAKY none-nb", "true")
    assert {key.partition("/")[0] for key in run.data.metrics} == {"leaky"}
    error = run_command("predict", "data.path=patients.csv", expected_status=1).err
    assert "no finished run" in error
