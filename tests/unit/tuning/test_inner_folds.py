"""Inner folds are resampled once and shared."""

import numpy as np

from diabetes.designs.base import make_design
from diabetes.evaluation.fold_training import FinalModelJob
from diabetes.execution.workers import Workers, run_sync
from diabetes.preprocessing import pipeline
from diabetes.tuning.inner_folds import InnerFolds
from tests.support.helpers import compose_settings, load_test_dataset, make_patients
from tests.support.models import SMALL_ENSEMBLES


def make_inner_folds(frame, method):
    cohort = load_test_dataset(frame).cohort
    return InnerFolds(cohort, make_design(method.cv, 0).inner_splits(cohort), method, Workers())


def score_candidates(inner, fold, candidates):
    return np.array([raw for _, raw in run_sync(inner.score_candidates(fold, candidates))])


def test_blend_members_share_each_resampled_fold(monkeypatch):
    calls = []
    resample_rows = pipeline.resample_rows
    monkeypatch.setattr(
        pipeline, "resample_rows", lambda *args: calls.append(1) or resample_rows(*args)
    )
    method = compose_settings(
        "model=auto", "sampler=smote", "cv.inner_folds=2", *SMALL_ENSEMBLES["auto"]
    )
    FinalModelJob(load_test_dataset(make_patients()).cohort, method).run_in_process()
    assert len(calls) == 2 + 1


def test_each_inner_fold_is_resampled_once(monkeypatch):
    calls = []
    resample_rows = pipeline.resample_rows
    monkeypatch.setattr(
        pipeline, "resample_rows", lambda *args: calls.append(1) or resample_rows(*args)
    )
    inner = make_inner_folds(make_patients(), compose_settings("model=logreg", "sampler=smote"))
    weak, strong = (score_candidates(inner, 0, [{"model.C": C}])[0] for C in (0.01, 10))
    assert len(calls) == 1
    assert weak.std() < strong.std()
