"""The conversion of a run to a leaderboard entry."""

import pytest

from diabetes.tracking.ranked_runs import EvaluatedRun
from diabetes.tracking.record import Header, Run
from tests.support.helpers import make_patients, run_evaluation


@pytest.mark.parametrize(
    ("params", "expected_count"),
    [
        ({}, 0),
        ({"data.columns": 8}, 8),
        ({"data.columns": 8, "best.columns": ["age", "it's 'odd', too"]}, 2),
        ({"data.columns": 5000, "best.columns": ["column"] * 4000}, 5000),
    ],
)
def test_predictor_count_is_that_of_the_final_model(params, expected_count):
    params = {"sampler": "none", "model": "logreg", **params}
    header = Header("name", "evaluation", params, {"setup": "a", "data": "b"})
    run = Run.from_header("id", header, {"time/fit_seconds": 1.0})
    assert (
        EvaluatedRun(run, predictions=None).to_ranked_run("name").predictor_count == expected_count
    )


def test_site_that_is_left_out_of_the_means_is_not_ranked():
    frame = make_patients(400).assign(clinic=list("abcd") * 100)
    frame.loc[frame.clinic == "d", "outcome"] = frame.outcome.mode()[0]
    result = run_evaluation(frame, "cv=site", "data.site=clinic", "model=logreg", "tuning=none")
    evaluated = EvaluatedRun.from_evaluation("id", Header("name", "evaluation"), result)
    assert len(result.predictions) == 400
    assert len(evaluated.predictions.risk) == 300
