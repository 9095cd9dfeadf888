"""Artifacts and reports of site and temporal validation."""

import html

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.support.cohorts import (
    SITE_OVERRIDES,
    TEMPORAL_OVERRIDES,
    make_dated_visits,
    make_hospitals,
)
from tests.support.helpers import get_artifact_path, list_runs
from tests.support.models import UNTUNED_LOGREG, plan_evaluation


def add_sparse_sites(frame):
    """Append a site with no cases and a site with two."""
    sparse_sites = make_hospitals(2, 30, seed=9).sort_values("hospital")
    sparse_sites = sparse_sites.assign(
        hospital=["None ill"] * 30 + ["Two ill"] * 30, outcome=[0] * 58 + [1] * 2
    )
    return pd.concat([frame, sparse_sites], ignore_index=True)


@pytest.mark.slow
def test_sparse_sites_are_reported_and_the_run_can_be_compared(run_command):
    frame = add_sparse_sites(make_hospitals())
    frame.to_csv("sites.csv", index=False)
    arguments = ("data.path=sites.csv", "data.target=outcome", "compute.n_jobs=1", *SITE_OVERRIDES)
    output = run_command("train", *arguments).out
    assert "None ill (no cases)" in output
    assert "too few of one class: None ill, Two ill." in output
    (run,) = list_runs()
    metrics = run.data.metrics
    sites = pd.read_csv(get_artifact_path(run, "sites.csv"), index_col="site")
    held_out = pd.read_csv(get_artifact_path(run, "predictions.csv"))
    for name, site_rows in held_out.groupby(frame["hospital"][held_out["row"]].to_numpy()):
        ratio = site_rows["y_true"].sum() / site_rows["risk"].sum()
        roc_auc = roc_auc_score(site_rows["y_true"], site_rows["risk"]) if ratio else np.nan
        actual = sites.loc[name, ["roc_auc", "observed_expected"]].tolist()
        assert actual == pytest.approx([roc_auc, ratio], nan_ok=True)
    assert metrics["test/roc_auc"] == pytest.approx(sites["roc_auc"][:4].mean())
    bounds = [
        metrics[f"pooled/roc_auc{suffix}"]
        for suffix in ("_new_site_low", "_ci_low", "", "_ci_high")
    ]
    assert bounds == sorted(bounds)
    assert pd.read_csv(get_artifact_path(run, "importance.csv")).notna().all(axis=None)
    report = html.unescape(get_artifact_path(run, "report.html").read_text())
    assert "At a new site like these" in report
    site_plan = plan_evaluation(frame, *SITE_OVERRIDES)
    shuffled_plan = plan_evaluation(frame, *UNTUNED_LOGREG)
    assert site_plan.design.describe_generalizability() in report
    assert shuffled_plan.design.describe_generalizability() not in report
    assert site_plan.design.describe_intervals(site_plan.splits) in report
    assert shuffled_plan.design.describe_intervals(shuffled_plan.splits) not in report
    assert get_artifact_path(run, "sites.png").exists()

    run_command("train", *arguments, "sampler=smote")
    run_command("compare", "output=compared")
    leaderboard = pd.read_csv("compared/leaderboard.csv")
    assert leaderboard["difference"][1] == pytest.approx(
        leaderboard["score"][1] - leaderboard["score"][0]
    )
    assert 0 < leaderboard["p"][1] <= 1


@pytest.mark.slow
def test_rising_risk_appears_in_each_period_and_the_report(run_command):
    frame = make_dated_visits(1800, drift=0.4)
    frame.assign(seen=frame.seen.dt.strftime("%d/%m/%Y")).to_csv("visits.csv", index=False)
    arguments = (
        "data.path=visits.csv",
        "data.target=outcome",
        "compute.n_jobs=1",
        *TEMPORAL_OVERRIDES,
    )
    assert "In the latest period, 2020, " in run_command("train", *arguments).out
    (run,) = list_runs()
    periods = pd.read_csv(get_artifact_path(run, "periods.csv"))
    assert periods["rows"].tolist() == frame.groupby(frame.seen.dt.year).size().tolist()[1:]
    assert run.data.metrics["test/roc_auc"] == pytest.approx(periods["roc_auc"].mean())
    assert run.data.metrics["pooled/observed_expected_ci_low"] > 1
    pooled_keys = {key for key in run.data.metrics if key.startswith("pooled/roc_auc")}
    assert pooled_keys == {
        f"pooled/roc_auc{suffix}" for suffix in ("", "_ci_low", "_ci_high", "_tau2")
    }
    assert get_artifact_path(run, "periods.png").exists()
    assert (
        "in another place, or after the last" in get_artifact_path(run, "report.html").read_text()
    )
