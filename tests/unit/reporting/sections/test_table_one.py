"""Table 1, by outcome and across cohorts."""

import numpy as np
import pytest

from diabetes.reporting.sections.profile import build_label_histogram
from diabetes.reporting.sections.table_one import (
    CohortSummary,
    build_cohort_table,
    build_cohorts_section,
    build_flow_table,
)
from tests.support.helpers import load_test_dataset, make_patients


def get_cells(table):
    return {title: cells for title, *cells in (row.values() for row in table.rows)}


@pytest.mark.parametrize("class_count", [2, 3])
def test_missing_labels_are_not_in_the_denominator(class_count):
    index = np.arange(120 * class_count)
    frame = make_patients(len(index)).assign(
        outcome=index // 120,
        smoker=np.array(["no", "yes"])[index % 2],
        site=np.array(["a", "b", "c"])[index % 3],
    )
    frame.loc[len(index) - 60 :, ["smoker", "site"]] = None
    cohort = load_test_dataset(frame, classes=[0, 1, 2] if class_count == 3 else []).cohort
    cells = get_cells(build_cohort_table(cohort))
    assert cells["smoker"][-3:-1] == ["60 (50.0%)", "30 (50.0%)"]
    assert cells["site: a"][-3:-1] == ["40 (33.3%)", "20 (33.3%)"]
    assert float(cells["smoker"][-1]) == float(cells["site: a"][-1]) == 0
    assert cells["smoker: missing"][-3:-1] == ["0 (0.0%)", "60 (50.0%)"]

    (smoker,) = (column for column in cohort.schema.columns if column.name == "smoker")
    by_class = [
        CohortSummary.from_cohort(cohort, cohort.y == label) for label in (0, class_count - 1)
    ]
    bars = build_label_histogram(
        smoker, [class_summary.columns["smoker"] for class_summary in by_class]
    )
    assert bars.negative == bars.positive == [0.5, 0.5]

    summary = CohortSummary.from_cohort(cohort)
    (across_cohorts,) = build_cohorts_section(cohort.schema, {"A": summary, "B": summary}).blocks
    for title, (all_rows, *_) in cells.items():
        assert get_cells(across_cohorts)[title][0] == all_rows


@pytest.mark.parametrize(("patient_count", "expected"), [(4, "–"), (9, "4"), (17, "8 (4 to 12)")])
def test_quantiles_need_five_patients_on_each_side(patient_count, expected):
    frame = make_patients(200).assign(pid=np.arange(200) // 2)
    frame["marker"] = frame.pid.where(frame.pid < patient_count)
    cohort = load_test_dataset(frame, group="pid", keep=["marker"]).cohort
    assert get_cells(build_cohort_table(cohort))["marker"][0] == expected


def test_table_1_and_the_flow_table_match_the_data():
    frame = make_patients(400)
    frame.loc[:6, "outcome"] = None
    dataset = load_test_dataset(frame, labels={"bmi": "BMI (kg/m²)"})
    frame = frame[7:]
    cases, controls = (frame[frame.outcome == label] for label in ("Yes", "No"))
    assert [row["Number"] for row in build_flow_table(dataset).rows] == [
        "400",
        "7",
        "393",
        str(len(cases)),
    ]
    rows = {row.pop("Characteristic"): row for row in build_cohort_table(dataset.cohort).rows}
    bmi = rows["BMI (kg/m²)"]
    assert list(bmi)[:2] == ["All rows (n = 393)", f"No outcome (n = {len(controls)})"]
    assert bmi["All rows (n = 393)"].startswith(f"{frame.bmi.median():.4g} (")
    pooled_deviation = np.sqrt((cases.bmi.var() + controls.bmi.var()) / 2)
    assert float(bmi["SMD"]) == pytest.approx(
        (cases.bmi.mean() - controls.bmi.mean()) / pooled_deviation, abs=0.01
    )
    p, q = ((class_rows.smoker == "yes").mean() for class_rows in (cases, controls))
    assert rows["smoker"]["SMD"] == f"{(p - q) / np.sqrt((p * (1 - p) + q * (1 - q)) / 2):+.2f}"


@pytest.mark.parametrize(
    ("labels", "classes", "expected"),
    [
        (["no", "no", "yes"], [], {"cases": "40"}),
        (["a", "b", "c", "c"], ["a", "b", "c"], {"a": "30", "b": "30", "c": "60"}),
    ],
)
def test_flow_table_counts_the_cases_or_each_class(labels, classes, expected):
    frame = make_patients(120).assign(outcome=np.resize(labels, 120))
    cells = get_cells(build_flow_table(load_test_dataset(frame, classes=classes)))
    assert list(cells.items())[2:] == [
        (f"Of those, {name}", [count]) for name, count in expected.items()
    ]
