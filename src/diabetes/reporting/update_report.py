"""The terminal summary and the report of a binary model's recalibration on an external table."""

from diabetes.evaluation.recalibration import UpdateResult
from diabetes.inference.formatting import format_number, format_percent
from diabetes.reporting.blocks import Block, Figure, Section, Table, format_p_value
from diabetes.reporting.plots.performance import plot_calibration
from diabetes.reporting.sections.binary import (
    BinarySections,
    build_measures_table,
    describe_threshold_rule,
)
from diabetes.reporting.sections.equation import render_updated_equation_files
from diabetes.reporting.sections.performance import describe_threshold
from diabetes.reporting.sections.subgroups import describe_disparities
from diabetes.reporting.sections.summary import describe_performance, describe_population
from diabetes.reporting.sections.table_one import build_cohort_section
from diabetes.reporting.validation_report import (
    ExternalTable,
    render_external_files,
)
from diabetes.stats.closed_test import ALPHA, MIN_SLOPE

CANDIDATE_TITLES = {
    "none": "No change",
    "intercept": "New intercept",
    "slope": "New intercept and slope",
}


def _describe_chosen_update(table: ExternalTable, result: UpdateResult) -> str:
    chosen = result.final.test.chosen
    name = table.model_name
    rows = f"{len(table.dataset.cohort):,} rows"
    if chosen.change == "none":
        return f"On {rows}, the closed test found no clear miscalibration: {name} keeps its risks."
    sentence = (
        f"On {rows}, the closed test gave {name} a {CANDIDATE_TITLES[chosen.change].lower()}: its "
        f"new log-odds are {format_number(chosen.intercept)} + {format_number(chosen.slope)} × the "
        "old."
    )
    if chosen.slope <= MIN_SLOPE:
        sentence += (
            " Its ranking is useless or reversed here, so everyone gets nearly the same risk. "
            "Check that the outcome and the predictors mean what they did in training."
        )
    return sentence


def _describe_updated_threshold(result: UpdateResult) -> str:
    fold_risks = [fold.model.threshold_risk for fold in result.folds]
    return describe_threshold(result.final.model.threshold_risk, fold_risks)


def _describe_threshold_change(table: ExternalTable, result: UpdateResult) -> str:
    rows = "the population" if table.dataset.cohort.sampling.prevalence else "these rows"
    return (
        f"The threshold is {describe_threshold_rule(result.threshold, 'on these rows', rows)}. It "
        f"was a risk of {format_percent(result.parent.threshold_risk)} before the update, and is "
        f"{format_percent(result.final.model.threshold_risk)} after it."
    )


def _describe_validation_scope(result: UpdateResult) -> str:
    return (
        f"The figures after the update are from {len(result.folds)}-fold cross-validation within "
        "this table. Only later or other patients can show that the update holds."
    )


def _build_closed_test_table(result: UpdateResult) -> Table:
    test = result.final.test
    fold_changes = [fold.test.chosen.change for fold in result.folds]
    rows = [
        {
            "Candidate": CANDIDATE_TITLES[candidate.change]
            + (" (chosen)" if candidate is test.chosen else ""),
            "Intercept": format_number(candidate.intercept),
            "Slope": format_number(candidate.slope),
            "χ² (df)": f"{candidate.statistic:.1f} ({candidate.degrees_of_freedom})"
            if candidate.degrees_of_freedom
            else "–",
            "p": format_p_value(candidate.p),
            "Folds that chose it": str(fold_changes.count(candidate.change)),
        }
        for candidate in test.candidates
    ]
    note = f"Each is tested against the last, and the first with a p of {ALPHA} or more is kept."
    if len(rows) < len(CANDIDATE_TITLES):
        note += " These rows cannot fix a slope."
    return Table(rows, note, title="The closed test")


def _build_before_after_table(result: UpdateResult) -> Table:
    columns = {"Before": result.before.estimates, "After, cross-validated": result.after.estimates}
    return build_measures_table(columns)


def build_update_summary(table: ExternalTable, result: UpdateResult) -> list[Block]:
    """Build the non-technical summary of `result`, followed by the cautions of `table`."""
    return [
        _describe_chosen_update(table, result),
        *describe_performance(
            table.dataset.cohort, result.after, _describe_updated_threshold(result)
        ),
        _describe_validation_scope(result),
        *table.dataset.cautions,
    ]


def build_terminal_summary(table: ExternalTable, result: UpdateResult) -> list[Block | Section]:
    """Build the terminal output of the update on `table`."""
    return [
        Section(
            "Update", [_build_closed_test_table(result), "", _build_before_after_table(result), ""]
        ),
        _describe_chosen_update(table, result),
        _describe_threshold_change(table, result),
        *describe_population(table.dataset.cohort),
        *describe_disparities(result.after),
        _describe_validation_scope(result),
    ]


def render_update_files(name: str, table: ExternalTable, result: UpdateResult) -> dict[str, bytes]:
    """Render the report, the figures and any equation of the run `name`, by artifact name."""
    after = result.after
    model = result.final.model
    series = {"After": after.predictions, "Before": result.before.predictions}
    figure = Figure(
        plot_calibration(series, model.threshold_risk),
        "Calibration before the update, and cross-validated after it.",
        file="update.png",
    )
    methods_paragraph = (
        f"The stored model {table.model_name} was recalibrated by the closed test of Vergouwe et "
        "al. (Stat Med 2017;36:4529), with likelihood ratio tests that allow for several rows a "
        "patient. Its predictors and their effects were not refitted, so its ROC AUC and average "
        "precision are unchanged. The test, the recalibration and the choice of threshold were "
        f"repeated within each of {len(result.folds)} stratified folds, which kept a patient's "
        "rows together, and the held-out predictions were pooled. The final model repeats the "
        "procedure on all rows."
    )
    sections = [
        Section("Summary", build_update_summary(table, result)),
        Section(
            "Update",
            [_build_closed_test_table(result), _describe_threshold_change(table, result), figure],
        ),
        build_cohort_section(table.dataset),
        table.build_cohorts_section("This update"),
        *BinarySections().build_validation_sections(
            name, model, after, _build_before_after_table(result)
        ),
        Section("Methods", [methods_paragraph, *describe_population(table.dataset.cohort)]),
    ]
    files = render_external_files(f"Update report: {name}", sections)
    return files | render_updated_equation_files(model, table.dataset.cohort.X)
