"""The served page and the offline calculator, in Chromium, against `predict`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from diabetes.inference.explain import explain_risks
from diabetes.inference.model import RiskModel
from diabetes.publishing.risk_page import ANOTHER, render_calculator_page
from tests.support.browser import expect
from tests.support.helpers import (
    FAST_TRAIN_ARGS,
    SMALL_BUDGET,
    find_free_port,
    get_artifact_path,
    list_runs,
    make_patients,
    run_evaluation,
    run_service,
)

pytestmark = pytest.mark.system
MARKUP_NAME = "<b>=x"
CLEANING_OVERRIDES = ("data.zero_is_missing=[glucose]", "data.missing=[999,refused]")
NUMERIC_EDGE_CASES = [
    *("", " ", "NA", "n/a", "?", ".a", "#DIV/0!", "999", "999.0", "Refused", "0", "-0", "5.4e-79"),
    *(
        "<30",
        ">= 70",
        "≤45",
        "<0",
        "+50",
        "5e1",
        "50.",
        "\uff15\uff10",
        "−5",
        "'50'",
        " 50 ",
        "1e31",
        "1e99",
    ),
    *("high", "5 0", "0x32", "Infinity", "1e999", "constructor", "50%", "<", "-1", "1e-300"),
]
# Enters each patient into the form, and returns the displayed results.
SUBMIT_PATIENTS = """async (patients) => {
  const form = document.forms[0];
  const isVisible = (id) => document.getElementById(id).checkVisibility();
  const getTexts = (selector) => [...document.querySelectorAll(selector)]
    .filter((element) => element.checkVisibility()).map((element) => element.textContent);
  const results = [];
  for (const values of patients) {
    form.reset();
    values.forEach((value, index) => { form.elements[index].value = value; });
    const updated = new Promise((resolve) => new MutationObserver(resolve)
      .observe(document.getElementById("waiting"), { attributes: true }));
    form.requestSubmit();
    await updated;
    results.push({
      risk: isVisible("risk") ? Number(document.getElementById("risk").value) : NaN,
      prediction: isVisible("above") ? "Yes" : isVisible("below") ? "No" : "",
      flags: (isVisible("withheld") ? "No risk: " : "") + getTexts("#flags li").join("; "),
      factors: getTexts("#reasons b").map((text) => Number(text.split("×")[1])),
    });
  }
  return results;
}"""


def make_training_table():
    table = make_patients(500).rename(columns={"bmi": MARKUP_NAME})
    table.loc[:2, "site"] = ["East", "West", "Isle"]  # rare labels
    return table.replace({"site": {"North": "</script><b>North"}})


def make_form_inputs(model, row_count=300):
    """Return form inputs as text, with missing values, extremes, and every limit and knot."""
    rng = np.random.default_rng(1)
    table = {}
    terms = {term.column: term for term in getattr(model.predictor, "terms", ())}
    for column in model.schema.columns:
        if column.kind == "number":
            low = column.low
            high = column.high
            boundaries = [low, high, column.limits.floor, column.limits.ceiling]
            boundaries += getattr(terms.get(column.name), "knots", [])
            ordinary_values = (
                rng.uniform(1.2 * low - 0.2 * high, 1.3 * high, row_count).round(1).astype(str)
            )
            edge_cases = rng.permutation(
                np.resize([*NUMERIC_EDGE_CASES, *map(repr, boundaries)], row_count)
            )
        else:
            ordinary_values = rng.choice(column.labels, row_count)
            edge_cases = rng.choice(["", ANOTHER] if column.rare_proportion else [""], row_count)
        table[column.name] = np.where(rng.random(row_count) < 0.25, edge_cases, ordinary_values)
    return pd.DataFrame(table)


def assert_page_matches(page, rows, expected):
    displayed = pd.DataFrame(page.evaluate(SUBMIT_PATIENTS, rows.to_numpy().tolist()))
    assert displayed["flags"].tolist() == expected["flags"].fillna("").tolist()
    assert displayed["prediction"].tolist() == expected["prediction"].fillna("").tolist()
    np.testing.assert_allclose(displayed["risk"], expected["risk"], rtol=1e-9)
    assert set(displayed["prediction"]) == {"Yes", "No", ""}
    return displayed


def test_both_pages_match_predict_and_work_by_keyboard_at_phone_width(run_command, page):
    make_training_table().to_csv("patients.csv", index=False)
    run_command("train", *FAST_TRAIN_ARGS, *CLEANING_OVERRIDES, "model=gam")
    run_command("export")
    model = RiskModel.load(next(Path("mlruns").rglob("model.json")).parent)
    rows = make_form_inputs(model)
    rows.to_csv("new.csv", index=False)
    run_command("predict", "data.path=new.csv", "checks=rows")
    expected = pd.read_csv("risks.csv")
    for flag in ("too many", "far outside", "is outside", "not a number", "rare or unseen"):
        assert expected["flags"].str.contains(flag).any()
    contributions = explain_risks(model, model.assess(rows, "rows").inputs.X).contributions

    page.set_viewport_size({"width": 360, "height": 700})
    port = find_free_port()
    with run_service("diabetes.app", f"port={port}", port=port):
        served_url = f"http://127.0.0.1:{port}/"
        offline_url = Path("results/export/calculator.html").absolute().as_uri()
        requested_urls = set()
        errors = []
        page.on("request", lambda request: requested_urls.add(request.url))
        page.on("pageerror", errors.append)
        for url in (served_url, offline_url):
            page.goto(url)
            displayed = assert_page_matches(page, rows, expected)
            for index in np.flatnonzero(displayed["risk"].notna()):
                largest = np.sort(contributions[index][np.abs(contributions[index]) >= 0.05])[::-1]
                np.testing.assert_allclose(displayed["factors"][index], np.exp(largest), rtol=0.05)

            page.reload()
            page.get_by_label("glucose").focus()
            for keys in ("150,5", "31", "60", "y", "<"):
                page.keyboard.type(keys)
                page.keyboard.press("Enter" if keys == "<" else "Tab")
            inputs = ["150.5", "31", "60", "yes", "</script><b>North"]
            risk = model.assess([inputs]).risk[0]
            expect(page.locator("#risk")).to_have_text(f"{risk:.1%}")
            expect(page.locator("#risk")).to_be_in_viewport()
            expect(page.locator("#people .case")).to_have_count(round(100 * risk))
            expect(page.get_by_label(MARKUP_NAME)).to_have_value("31")
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
            page.get_by_label("age").fill("61")
            expect(page.locator("#risk")).to_be_hidden()  # The displayed risk is now stale.
    assert requested_urls == {served_url, f"{served_url}risk", offline_url}
    assert errors == []


@pytest.mark.parametrize(
    ("method", "update"),
    [
        (("model=logreg", "calibration=isotonic", "threshold=youden"), (0, 1)),
        (("model=logreg", "calibration=isotonic"), (-0.4, 0.8)),
        (("model=logreg", "calibration=none", "sampler=smote"), (0, 1)),
        (("model=points", "threshold=sensitivity"), (0, 1)),
    ],
)
def test_calculator_matches_each_term_and_calibrator_type(page, method, update):
    model = run_evaluation(make_training_table(), *SMALL_BUDGET, *CLEANING_OVERRIDES, *method).model
    model = replace(model, calibrator=model.calibrator.recalibrate(*update))
    Path("calculator.html").write_bytes(render_calculator_page(model, None))
    page.goto(Path("calculator.html").absolute().as_uri())
    rows = make_form_inputs(model)
    assert_page_matches(page, rows, model.assess(rows, "rows").table())


def test_updated_models_calculator_has_new_risks_and_training_cautions(run_command, page):
    table = make_training_table()
    table.assign(glucose=table.glucose.mask(table.index % 8 == 0, 0)).to_csv("a.csv", index=False)
    update_table = (
        make_patients(600, seed=5).rename(columns={"bmi": MARKUP_NAME}).assign(site="Süd")
    )
    update_table[(update_table.outcome == "Yes") | (update_table.index % 3 == 0)].to_csv(
        "b.csv", index=False
    )
    run_command("train", *FAST_TRAIN_ARGS, "data.path=a.csv", "model=logreg")
    run_command("update", "data.path=b.csv")
    run_command("export")
    training, update = list_runs()
    assert update.data.params["update"] != "none"
    model = RiskModel.load(get_artifact_path(update, "model/data/model"))
    page.goto(Path("results/export/calculator.html").absolute().as_uri())
    rows = make_form_inputs(model, 100)
    assert_page_matches(page, rows, model.assess(rows, "rows").table())
    caution = training.data.tags["diabetes.caution.zeros_look_missing"]
    expect(page.locator("#cautions")).to_contain_text(caution)
