"""Subgroup disparities and sample size in the output of `train`."""

import pytest

from tests.support.helpers import FAST_TRAIN_ARGS, get_artifact_path, list_runs, make_patients


@pytest.mark.slow
def test_terminal_and_report_name_the_subgroup_and_the_sample_size(run_command):
    frame = make_patients(900)
    frame.loc[frame.site == "North", "glucose"] = 80.0
    frame.to_csv("patients.csv", index=False)
    output = run_command(
        "train", *FAST_TRAIN_ARGS, "model=logreg", "data.drop=site", "data.subgroups=site"
    ).out
    report = get_artifact_path(list_runs()[0], "report.html").read_text()
    for text in (output, report):
        assert "of cases overall, but" in text
        assert "where site is North" in text
    assert "For 4 parameters and a ROC AUC of" in report
