"""MLflow's UI and the HTML reports, in Chromium."""

import re
from contextlib import contextmanager
from pathlib import Path

import pytest
from mlflow import MlflowClient

from tests.support.browser import expect
from tests.support.helpers import (
    FAST_TRAIN_ARGS,
    find_free_port,
    get_artifact_path,
    list_runs,
    open_client,
    spawn_module,
    terminate_process_tree,
    wait_until,
)
from tests.support.servers import run_compose_server

pytestmark = pytest.mark.system
COUNT_ARTIFACT_IMAGES = (
    "new Set([...document.images].map(i => i.src).filter(s => s.startsWith('blob:'))).size"
)


@contextmanager
def run_local_ui():
    """Start `ui`, and yield the first URL that it prints."""
    ui = spawn_module("diabetes.ui", f"port={find_free_port()}")
    try:
        yield ui.stdout.readline().split()[-1]
    finally:
        terminate_process_tree(ui)
        ui.communicate()


def log_example_runs(run_command, *overrides):
    """Log three training runs with their trials, and a comparison. Return the sweep's URL."""
    sweep = (
        "-m",
        *FAST_TRAIN_ARGS,
        "model=dummy,logreg,tree",
        "register=screen",
        "child_runs=true",
    )
    output = run_command("train", *sweep, "data.subgroups=[site]", *overrides).out
    run_command("compare", *overrides)
    return re.search(r"http://\S+sweep-\w+", output)[0]


def test_reports_fit_the_viewport_and_ui_displays_a_local_store(run_command, page):
    sweep_url = log_example_runs(run_command)
    (run,) = (run for run in list_runs() if run.info.run_name == "none-tree")
    pages = [get_artifact_path(run, name) for name in ("report.html", "profile.html")]
    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))
    for width in (375, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        for path in (*pages, Path("results/compare/comparison.html").absolute()):
            page.goto(path.as_uri())
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert len([request for request in requested_urls if not request.startswith("data:")]) == 6
    with run_local_ui() as url:
        sweep_url = sweep_url.replace("http://127.0.0.1:5000/", url.split("#")[0])
        check_ui_pages(page, open_client(), url, sweep_url)


def test_ui_displays_a_postgresql_store(run_command, page):
    with run_compose_server() as port:
        uri = f"http://127.0.0.1:{port}"
        sweep_url = log_example_runs(run_command, f"tracking.uri={uri}")
        url = re.search(r"http://\S+", run_command("ui", f"tracking.uri={uri}").out)[0]
        check_ui_pages(page, MlflowClient(uri, uri), url, sweep_url)


def check_ui_pages(page, store, url, sweep_url):
    """Check each page that a new user visits, in a small viewport, on one set of runs."""
    runs = [run for run in list_runs(store=store) if "test/roc_auc" in run.data.metrics]
    runs.sort(key=lambda run: -run.data.metrics["test/roc_auc"])
    page.goto(url)
    assert_run_table_is_sorted_and_visible(page, runs)
    page.get_by_role("button", name="Close", exact=True).first.click()  # the assistant's panel
    assert_compare_page_displays_summaries(page, runs)
    load_url(page, f"{url}&compareRunsMode=CHART")
    assert_first_charts_are_score_and_gap(page, runs)
    load_url(page, url.replace("=training", "=other"))
    expect(page.get_by_text("1 matching run")).to_be_visible()
    expect(page.get_by_role("link", name="compare-roc_auc")).to_be_visible()
    load_url(page, sweep_url)
    assert_run_table_is_sorted_and_visible(page, runs)
    page.get_by_role("link", name="none-tree").first.click()
    assert_run_page_displays_metadata_and_trials(page, runs)
    assert_model_pages_display_inputs_and_scores(page, url.split("#")[0], runs[0])


def load_url(page, url):
    page.goto("about:blank")
    page.goto(url)


def assert_run_table_is_sorted_and_visible(page, runs):
    expect(page.get_by_text(f"{len(runs)} matching runs")).to_be_visible()
    for index, run in enumerate(runs):
        row = page.locator(f'[row-index="{index}"]')
        expect(row.first).to_contain_text(run.info.run_name)
        for key in ("test/roc_auc", "gap/roc_auc", "sampler", "model"):
            cell = row.locator(f'[col-id$=".`{key}`"]')
            expect(cell).to_be_in_viewport(ratio=0.9)
            if key in run.data.params:
                expect(cell).to_have_text(run.data.params[key])
            else:
                assert float(cell.inner_text()) == pytest.approx(run.data.metrics[key], abs=1e-3)


def assert_compare_page_displays_summaries(page, runs):
    page.locator(".ag-header input[type=checkbox]").first.check()
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_text(f"Comparing {len(runs)} Runs")).to_be_visible()
    expect(page.get_by_text("summary.png", exact=True).first).to_be_attached()
    page.go_back()  # At this width, MLflow displays the artifact list for two runs at most.
    for index in (0, 1):
        page.locator(f'[row-index="{index}"] input[type=checkbox]').first.check()
    page.get_by_role("button", name="Compare").click()
    page.get_by_text("summary.png", exact=True).first.click()
    wait_until(lambda: page.evaluate(COUNT_ARTIFACT_IMAGES) == 2)


def assert_first_charts_are_score_and_gap(page, runs):
    cards = page.get_by_test_id("experiment-view-compare-runs-card")
    for index, metric in enumerate(("test/roc_auc", "gap/roc_auc")):
        expect(cards.nth(index)).to_contain_text(metric)
        expect(cards.nth(index)).to_be_in_viewport()
    bars = cards.first.locator(".barlayer .point path")
    expect(bars).to_have_count(len(runs))
    assert len(set(bars.evaluate_all("bars => bars.map(bar => bar.style.fill)"))) == len(runs)


def assert_run_page_displays_metadata_and_trials(page, runs):
    (run,) = (run.data for run in runs if run.info.run_name == "none-tree")
    expect(page.get_by_text(f"ROC AUC {run.metrics['test/roc_auc']:.3f} (")).to_be_visible()
    expect(page.get_by_text(f"patients.csv ({run.tags['diabetes.data'][:8]})")).to_be_visible()
    expect(page.get_by_role("link", name=run.tags["mlflow.user"], exact=True)).to_be_visible()
    expect(page.get_by_text(run.tags["mlflow.source.name"], exact=True).first).to_be_visible()
    trials_url = page.get_by_role("link", name="The final model's trials").evaluate(
        "link => link.href"
    )
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_text("tuning.png").click()
    wait_until(lambda: page.evaluate(COUNT_ARTIFACT_IMAGES) == 1)
    load_url(page, trials_url)
    expect(page.get_by_text("2 matching runs")).to_be_visible()
    axes = page.locator(".parcoords .dimension")
    expect(axes.filter(has_text="max_depth")).to_have_count(1)
    expect(axes.filter(has_text="inner/lead")).to_have_count(1)


def assert_model_pages_display_inputs_and_scores(page, base_url, best_run):
    load_url(page, f"{base_url}#/experiments/1/models?workflowType=machine_learning")
    expect(
        page.get_by_role("link", name=best_run.info.run_name).first
    ).to_be_attached()  # source run
    page.locator(f'a[href*="{best_run.outputs.model_outputs[0].model_id}"]').first.click()
    expect(page.get_by_text("one of 'no', 'yes'")).to_be_visible()
    for text in ("test/roc_auc", "tuning.trials"):
        expect(page.get_by_text(text, exact=True).first).to_be_attached()
    load_url(page, f"{base_url}#/models/screen/versions/1")
    for text in ("Inputs (5)", "Outputs (3)", "one of 'no', 'yes'"):
        expect(page.get_by_text(text)).to_be_visible()
    expect(
        page.get_by_text(f"ROC AUC {best_run.data.metrics['test/roc_auc']:.3f} (")
    ).to_be_visible()
