"""Risks recomputed from only the printed equation or its CSV file."""

import io
import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from diabetes.evaluation.odds_ratios import estimate_odds_ratios
from diabetes.inference.explain import get_calibrated_terms
from diabetes.reporting.blocks import Table
from diabetes.reporting.sections.equation import build_equation_report, explain_missing_equation
from diabetes.reporting.training_report import render_report_files
from tests.support.helpers import run_evaluation
from tests.support.models import make_patients_with_missing

MINIMAL_BUDGET = ("tuning=none", "cv.outer_folds=2", "cv.inner_folds=2")


def make_training_table():
    """Return a table with a rare label, large numbers, and a name with markup and a formula."""
    frame = make_patients_with_missing()
    frame.loc[frame.index[(frame.outcome == "Yes")][:80:2], "site"] = "North"
    frame.loc[[1, 2, 3], "site"] = "Smithson"
    frame["=<b>platelets"] = np.random.default_rng(0).normal(250_000, 60_000, 400).round(-3)
    return frame


def make_new_patients():
    frame = make_training_table()
    frame.loc[:199, "glucose"] = np.arange(200.0)
    frame.loc[:79, "age"] = np.arange(10, 90)
    frame.loc[200:205, ["glucose", "age"]] = np.nan
    frame.loc[210, "site"] = "Elsewhere"
    return frame


@cache
def evaluate_options(options):
    return run_evaluation(make_training_table(), *MINIMAL_BUDGET, *options.split())


def get_printed_tables(result):
    blocks = build_equation_report("run", result).section.blocks
    return [pd.DataFrame(block.rows) for block in blocks if isinstance(block, Table)]


def sum_printed_terms(table, patients, header):
    """Return each patient's sum of the `header` column, following the report's instructions."""
    table = table.assign(Column=table.Column.replace("", None).ffill())
    total = float(table[header][0] or 0)
    for name, lines in table[1:].groupby("Column"):
        cells = patients[name]
        values_by_label = dict(zip(lines.Value, lines[header].map(float), strict=True))
        missing = values_by_label.pop("(missing)")
        first = next(iter(values_by_label))
        if first == "× its value":
            known = cells * values_by_label[first]
        elif first.startswith("at "):
            known = np.interp(
                cells, [float(knot[3:]) for knot in values_by_label], list(values_by_label.values())
            )
        elif first.startswith("under "):
            starts = [float(band.split()[0]) for band in list(values_by_label)[1:]]
            known = np.array(list(values_by_label.values()))[np.digitize(cells, starts)]
        else:
            known = cells.map(values_by_label).fillna(
                values_by_label.get("(any other label)", np.nan)
            )
        total = total + np.where(cells.isna(), missing, known)
    return total


MODEL_OPTIONS = [
    "model=logreg",
    "model=logreg sampler=smote calibration=isotonic",
    "model=logreg features=pca calibration=none",
    "model=gam sampler=class_weight",
    "model=gam features=kbest features.params.k=3",
    "model=points",
    "model=points calibration=isotonic",
]


@pytest.mark.slow_after(1)
@pytest.mark.parametrize("options", MODEL_OPTIONS)
def test_printed_table_reproduces_every_risk(options):
    result = evaluate_options(options)
    patients = make_new_patients()
    equation, *other_tables = get_printed_tables(result)
    risks = expit(sum_printed_terms(equation, patients, "Log-odds"))
    if "isotonic" in options:
        risks = np.interp(
            risks, other_tables[0]["Raw score"].map(float), other_tables[0]["Risk"].map(float)
        )
    np.testing.assert_allclose(risks, result.model.assess(patients, "none").risk, atol=1e-4)
    report = build_equation_report("run", result)
    assert b"Smithson" not in repr(report).encode()


@pytest.mark.slow_after(1)
@pytest.mark.parametrize("options", MODEL_OPTIONS)
def test_equation_csv_reproduces_every_risk_exactly(options):
    result = evaluate_options(options)
    patients = make_new_patients()
    files = build_equation_report("run", result).files
    table = pd.read_csv(io.BytesIO(files["equation.csv"]), keep_default_na=False)
    total = table.log_odds[0]
    for name, lines in table[1:].groupby("column"):
        assert not name.startswith("=")
        cells = patients[name.removeprefix("'")]
        kind = lines.kind.iloc[0]
        kind_lines = lines[lines.kind == kind]
        values_by_label = lines.groupby("kind").log_odds.first()
        if kind == "slope":
            known = cells * values_by_label["slope"]
        elif kind == "knot":
            known = np.interp(cells, kind_lines.value.map(float), kind_lines.log_odds)
        elif kind == "band":
            known = kind_lines.log_odds.to_numpy()[
                np.digitize(cells, kind_lines.value[1:].map(float))
            ]
        else:
            known = cells.map(kind_lines.set_index("value").log_odds).fillna(
                values_by_label.get("other", np.nan)
            )
        total = total + np.where(cells.isna(), values_by_label["missing"], known)
    risks = expit(total)
    if "isotonic" in options:
        steps = pd.read_csv(io.BytesIO(files["equation_calibration.csv"]))
        risks = np.interp(risks, steps.raw_score, steps.risk)
    np.testing.assert_allclose(risks, result.model.assess(patients, "none").risk, atol=1e-8)


@pytest.mark.slow_after(1)
@pytest.mark.parametrize("options", MODEL_OPTIONS[-2:])
def test_points_reproduce_every_risk_and_decision(options):
    result = evaluate_options(options)
    patients = make_new_patients()
    scored = result.model.assess(patients, "none")
    files = build_equation_report("run", result).files
    totals = sum_printed_terms(get_printed_tables(result)[0], patients, "Points")
    stored = pd.read_csv(io.BytesIO(files["points.csv"])).query("kind == 'total'")
    looked_up = stored.set_index("points").loc[totals]
    np.testing.assert_allclose(looked_up.risk, scored.risk, rtol=1e-12)
    assert looked_up.flagged.tolist() == (scored.decision == 1).tolist()
    card = files["card.html"].decode()
    printed = dict(re.findall(r"<b>(\d+)\*?</b>([\d.]+)%", card))
    np.testing.assert_allclose(
        [float(printed[f"{total:.0f}"]) for total in totals], 100 * scored.risk, 0, 0.0501
    )
    assert f"A total of {totals[scored.decision == 1].min():.0f} or more is flagged" in card


def test_odds_ratio_equals_the_change_in_odds_per_step():
    result = evaluate_options("model=logreg")
    printed = get_printed_tables(result)[0].set_index("Column")["Odds ratio"]
    ratio, step = map(float, printed["glucose"].split(" per "))
    patient = make_training_table().iloc[[5, 5]].assign(glucose=[100, 100 + step])
    no, yes = result.model.predict_proba(patient).T
    assert (step, ratio) == (10, pytest.approx(yes[1] / no[1] / (yes[0] / no[0]), abs=0.005))
    assert printed["=<b>platelets"].endswith(" per 50000")


@pytest.mark.slow
def test_intervals_use_complete_rows_and_appear_only_where_valid():
    table = pd.read_csv(
        io.BytesIO(
            build_equation_report("", evaluate_options(MODEL_OPTIONS[0])).files["equation.csv"]
        )
    )
    rows = make_training_table().dropna()
    X = pd.get_dummies(rows.drop(columns="outcome")).drop(columns=["smoker_no", "site_North"])
    y = (rows.outcome == "Yes").to_numpy()
    patients = np.arange(len(rows))
    expected = estimate_odds_ratios(X.to_numpy(float), y, patients)
    estimates = table.set_index("column")[["unpenalised", "ci_low", "ci_high"]]
    np.testing.assert_allclose(
        estimates.loc["glucose"].iloc[0], np.power(expected[0], 10), rtol=1e-4
    )
    with_intervals = build_equation_report("", evaluate_options(MODEL_OPTIONS[0])).section.blocks[1]
    *_, interval_header = with_intervals.rows[0]
    intervals = " ".join(row[interval_header] for row in with_intervals.rows)
    assert re.search(r"[\d.]+ \([\d.]+ to [\d.]+\)", intervals)
    small_run = run_evaluation(make_training_table()[:90], *MINIMAL_BUDGET, "model=logreg")
    for result in (small_run, *map(evaluate_options, MODEL_OPTIONS[2:])):
        equation = build_equation_report("", result).section.blocks[1]
        assert "no intervals" in equation.note
        assert interval_header not in equation.rows[0]


def test_rare_level_of_a_binary_column_is_not_named():
    frame = make_training_table().assign(dialysis=np.where(np.arange(400) < 3, "yes", "no"))
    result = run_evaluation(frame, *MINIMAL_BUDGET, "model=logreg")
    equation = get_printed_tables(result)[0]
    assert equation.Value[-3:].tolist() == ["no", "(any other label)", "(missing)"]
    risks = expit(sum_printed_terms(equation, frame, "Log-odds"))
    np.testing.assert_allclose(risks, result.model.assess(frame).risk, atol=1e-4)


def test_truncated_equation_has_a_note(monkeypatch):
    monkeypatch.setattr("diabetes.reporting.sections.equation.MAX_LINES", 2)
    table = build_equation_report("", evaluate_options("model=logreg")).section.blocks[1]
    assert [row["Column"] for row in table.rows] == ["Intercept", "glucose", ""]
    assert "only the 1 strongest of 6 columns" in table.note


@pytest.mark.slow
def test_report_explains_why_knn_imputation_has_no_equation():
    result = evaluate_options("model=logreg preprocess=knn_quantile")
    files = render_report_files("run", result)
    assert "equation.csv" in build_equation_report("run", evaluate_options("model=logreg")).files
    assert "equation.csv" not in files
    assert b"no equation and no calculator: preprocess=knn_quantile" in files["report.html"]
    assert explain_missing_equation(evaluate_options("model=logreg")) == []


def test_card_names_only_labels_with_a_distinct_effect():
    rng = np.random.default_rng(0)
    ward = np.r_[["Smithson"] * 2, rng.choice([f"ward {n}" for n in range(12)], 998)]
    y = rng.random(1000) < np.where(ward == "ward 7", 0.9, 0.2)
    frame = pd.DataFrame({"ward": ward, "outcome": y * 1})
    result = run_evaluation(
        frame, *MINIMAL_BUDGET, "model=points", "preprocess=none", "model.params.max_bands=2"
    )
    card = build_equation_report("", result).files["card.html"].decode()
    assert re.findall(r"<span>(.*?)</span><b>(\d)", card) == [("ward 7", "1"), ("any other", "0")]


def test_steep_calibrator_is_folded_into_the_terms():
    model = evaluate_options("model=logreg").model
    steep = replace(model, calibrator=replace(model.calibrator, slope=40.0, intercept=-3.0))
    X = model.assess(make_training_table()).inputs.X
    np.testing.assert_allclose(
        get_calibrated_terms(steep).predict_raw(X), steep.score(X).risk, atol=1e-8
    )


@pytest.mark.slow
@pytest.mark.parametrize("options", [MODEL_OPTIONS[1], MODEL_OPTIONS[2], MODEL_OPTIONS[5]])
def test_recalibrated_model_prints_its_new_equation(options):
    result = evaluate_options(options)
    patients = make_new_patients()
    model = replace(result.model, calibrator=result.model.calibrator.recalibrate(-1.3, 0.8))
    result = replace(result, final=replace(result.final, model=model))
    equation, *other_tables = get_printed_tables(result)
    risks = expit(sum_printed_terms(equation, patients, "Log-odds"))
    if "isotonic" in options:
        risks = np.interp(
            risks, other_tables[0]["Raw score"].map(float), other_tables[0]["Risk"].map(float)
        )
    np.testing.assert_allclose(risks, model.assess(patients, "none").risk, atol=1e-4)
