"""A failure while rendering a report loses no result, and a sweep ranks its runs from memory."""

import pandas as pd
import pytest
from matplotlib.figure import Figure

import diabetes
from diabetes.publishing.risk_page import render_served_page
from diabetes.publishing.stored_report import load_model_summary
from diabetes.settings.commands import Tracking
from diabetes.tracking.models import load_model
from diabetes.tracking.store import Store
from tests.support.helpers import FAST_TRAIN_ARGS


@pytest.fixture
def broken_figures(monkeypatch):
    def raise_error(*args, **kwargs):
        raise RuntimeError("font cache is corrupt")

    monkeypatch.setattr(Figure, "add_subplot", raise_error)


def test_results_are_logged_and_usable_without_a_report(run_command, broken_figures):
    assert "font cache is corrupt" in " ".join(run_command("train", *FAST_TRAIN_ARGS).out.split())

    store = Store(Tracking())
    (run,) = store.list_runs()
    assert not run.has_report
    assert 0.5 < run.metrics["test/roc_auc"] < 1
    assert store.has_artifact(run.id, "predictions.csv")
    assert not store.has_artifact(run.id, "report.html")

    error = run_command("export", expected_status=1).err
    assert "font cache is corrupt" in " ".join(error.split())
    model, _ = load_model(f"runs:/{run.id}/model", store.location)
    summary = load_model_summary(store, run)
    assert {"few_events", "report_failed"} <= {caution.code for caution in summary.blocks}
    assert b"font cache is corrupt" in render_served_page(model, summary)

    run_command("update", "data.path=patients.csv")
    run_command("predict", "data.path=patients.csv", "output=risks.csv")
    assert len(pd.read_csv("risks.csv")) == len(pd.read_csv("patients.csv"))
    tags = [other.data.tags for other in store.client.search_runs([store.experiment_id])]
    kinds = {tag["diabetes.kind"] for tag in tags if "diabetes.caution.report_failed" in tag}
    assert kinds == {"evaluation", "update", "validation"}


def test_evaluate_returns_the_result_with_a_caution(store, broken_figures):
    overrides = {"tuning": "none", "compute.n_jobs": 1, "cv.outer_folds": 2}
    result = diabetes.evaluate(
        pd.read_csv("patients.csv"), "outcome", model="logreg", overrides=overrides
    )
    assert "report_failed" in [caution.code for caution in result.cautions]
    assert store.get_run(result.run_id).info.status == "FINISHED"


def test_sweep_downloads_nothing_and_repeats_jobs_without_a_report(
    run_command, broken_figures, monkeypatch
):
    downloads = []
    monkeypatch.setattr(Store, "read_artifact", lambda *args: downloads.append(args))
    for _ in range(2):
        run_command("train", "-m", *FAST_TRAIN_ARGS)
    assert downloads == []
    assert len(Store(Tracking()).list_runs()) == 2
