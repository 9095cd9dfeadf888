"""The README's main job, at its default budget, on the bundled table."""

import pytest

from tests.support.helpers import list_runs, run_subprocess


@pytest.mark.slow
def test_main_job_is_accurate_and_calibrated_without_warnings(store):
    output = run_subprocess("train", "sampler=smote_enn", "model=gb")
    (run,) = list_runs()
    metrics = run.data.metrics
    assert 0.79 <= metrics["test/roc_auc"] <= 0.82
    assert metrics["test/observed_expected"] == pytest.approx(1, abs=0.047)
    assert 0.85 <= metrics["test/calibration_slope"] <= 1.15
    assert "diabetes.caution.library_warning" not in run.data.tags
    assert "Warning" not in output  # the suffix of Python's warning classes
