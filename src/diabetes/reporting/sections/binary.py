"""The report content for a binary outcome."""

from collections.abc import Mapping

from diabetes.cohort.cohort import Cohort
from diabetes.inference.formatting import format_percent
from diabetes.inference.model import RiskModel
from diabetes.reporting.blocks import Block, Figure, Section, Table
from diabetes.reporting.sections.outcome import ModelPresentation, OutcomeSections
from diabetes.settings.method import Method, Threshold
from diabetes.stats.estimate import Estimates
from diabetes.stats.leaderboard import RankedRun
from diabetes.stats.metrics import METRICS
from diabetes.stats.performance import BasePerformance, Performance
lazy from diabetes.evaluation.fit_diagnostics import assess_sample_sizes
lazy from diabetes.evaluation.results import Evaluation
lazy from diabetes.reporting.sections.equation import (
    build_equation_report,
    explain_missing_equation,
)
lazy from diabetes.reporting.sections.existing_score import describe_cutoff
lazy from diabetes.reporting.sections.heterogeneity import (
    build_breakdown_section,
    build_generalizability_blocks,
)
lazy from diabetes.reporting.sections.interpretation import (
    build_effects_section,
    build_members_section,
    describe_additive_alternative,
)
lazy from diabetes.reporting.sections.performance import (
    CALIBRATION_TITLES,
    build_calibration_section,
    build_confusion_table,
    build_estimates_table,
    build_scores_section,
    build_threshold_section,
    describe_threshold,
    is_threshold_changed,
)
lazy from diabetes.reporting.sections.profile import render_profile_page
lazy from diabetes.reporting.sections.sample_size import (
    build_development_size_section,
    build_validation_size_section,
)
lazy from diabetes.reporting.sections.subgroups import build_subgroups_section, describe_disparities
lazy from diabetes.reporting.sections.summary import (
    describe_observed_expected,
    describe_performance,
    describe_population,
)
lazy from diabetes.reporting.sections.training import (
    build_resampling_section,
    describe_class_counts,
)

UNCHANGED_RISKS_NOTE = (
    "The risks are still the model's own. Only python -m diabetes.update moves them."
)


class BinarySections(OutcomeSections):
    """The content for two classes, where `one_vs_rest[0]` is the performance itself."""

    curve_averaging = "folds"
    has_decision_curves = True

    def describe_training_performance(self, result: Evaluation) -> list[str]:
        performance = result.performance.one_vs_rest[0]
        return describe_performance(
            result.plan.cohort, performance, _describe_fitted_threshold(result)
        )

    def describe_simpler_models(self, result: Evaluation) -> list[str]:
        return describe_additive_alternative(result.members)

    def build_terminal_details(self, result: Evaluation) -> list[Block | Section]:
        performance = result.performance.one_vs_rest[0]
        labels = result.model.schema.outcome.class_names
        blocks: list[Block | Section] = [
            *build_generalizability_blocks(result),
            _describe_fitted_threshold(result),
            build_confusion_table(performance.predictions, labels),
            "",
        ]
        if is_threshold_changed(performance):
            blocks += [
                "At the classifier's own cut, as papers on resampling report it:",
                build_confusion_table(performance.at_default_threshold, labels),
                "",
            ]
        return [*blocks, *describe_class_counts(result)]

    def build_terminal_notes(self, result: Evaluation) -> list[Block]:
        performance = result.performance.one_vs_rest[0]
        return [
            *explain_missing_equation(result),
            *describe_observed_expected(performance),
            *describe_population(result.plan.cohort),
            *describe_disparities(performance),
            *self.describe_simpler_models(result),
        ]

    def build_sample_size_section(self, result: Evaluation) -> Section:
        (sample_size,) = assess_sample_sizes(result.plan, result.performance)
        return build_development_size_section(sample_size)

    def build_performance_sections(
        self, name: str, result: Evaluation, scores_table: Table, gap_figure: Figure
    ) -> list[Section]:
        performance = result.performance.one_vs_rest[0]
        model = result.model
        return [
            build_scores_section(name, performance, model.schema.outcome, scores_table, gap_figure),
            build_breakdown_section(result.breakdowns[0] if result.breakdowns else None),
            *_build_decision_sections(name, performance, model),
        ]

    def build_fitting_sections(self, result: Evaluation) -> list[Section]:
        return [build_resampling_section(result), build_members_section(result.members)]

    def build_model_presentation(self, name: str, result: Evaluation) -> ModelPresentation:
        equation = build_equation_report(name, result)
        return ModelPresentation(
            [build_effects_section(result), equation.section],
            {**equation.files, "profile.html": render_profile_page(name, result)},
        )

    def format_event_counts(self, cohort: Cohort) -> str:
        return f"with {cohort.y.sum():,} events"

    def describe_decision_methods(self, result: Evaluation) -> str:
        return _describe_decision_rule(result.plan.method, result.plan.cohort.sampling.prevalence)

    def build_validation_table(
        self, performance: BasePerformance, cross_validated: Estimates
    ) -> Table:
        estimates = performance.one_vs_rest[0].estimates
        return build_measures_table({"This table": estimates, "Cross-validated": cross_validated})

    def describe_validation_performance(
        self, model: RiskModel, cohort: Cohort, performance: BasePerformance
    ) -> list[str]:
        binary_performance = performance.one_vs_rest[0]
        threshold_sentence = describe_threshold(model.threshold_risk)
        return [
            *describe_performance(cohort, binary_performance, threshold_sentence),
            *_describe_miscalibration(binary_performance),
        ]

    def build_validation_terminal_details(
        self, model: RiskModel, cohort: Cohort, performance: BasePerformance
    ) -> list[Block]:
        binary_performance = performance.one_vs_rest[0]
        return [
            *describe_population(cohort),
            *([UNCHANGED_RISKS_NOTE] if cohort.sampling.prevalence else []),
            *describe_disparities(binary_performance),
            *_describe_miscalibration(binary_performance),
        ]

    def build_validation_sections(
        self, name: str, model: RiskModel, performance: BasePerformance, scores_table: Table
    ) -> list[Section]:
        binary_performance = performance.one_vs_rest[0]
        return [
            build_scores_section(name, binary_performance, model.schema.outcome, scores_table),
            *_build_decision_sections(name, binary_performance, model),
            build_validation_size_section(binary_performance),
        ]

    def describe_validation_methods(self, cohort: Cohort) -> list[str]:
        paragraph = (
            "The stored model, with its calibrator and threshold, was applied unchanged to "
            f"{len(cohort):,} rows with {cohort.y.sum():,} events. "
            "Intervals reflect the sampling of patients. Its own run's report describes how "
            "the model was made."
        )
        return [paragraph, *describe_population(cohort)]

    def describe_recommended_run(self, recommended: RankedRun) -> tuple[str, str]:
        held_out = recommended.run.predictions
        (_, false_positives), (false_negatives, true_positives) = (
            held_out.compute_confusion_matrix()
        )
        weighting_note = ""
        if held_out.sampling.is_weighted:
            weighting_note = (
                " Every figure below is for as many people from a population with a prevalence of "
                f"{100 * held_out.one_vs_rest[0].prevalence:.2g}%."
            )
        advice = (
            " To find more, train it with threshold=sensitivity."
            if true_positives < false_negatives
            else ""
        )
        return (
            f"{len(held_out) / held_out.repeats:,.0f} held-out rows with "
            f"{held_out.outcome.sum() / held_out.repeats:,.0f} cases.{weighting_note}",
            f"At its threshold, a risk of {format_percent(recommended.threshold_risk)}, it finds "
            f"{true_positives:,.0f} cases "
            f"({recommended.run.scores['recall'].value:.0%}), misses {false_negatives:,.0f}, and "
            f"raises {false_positives:,.0f} false alarms.{advice}",
        )


def build_measures_table(estimates_by_header: Mapping[str, Estimates]) -> Table:
    """Tabulate all metrics and calibration measures, with a column for each non-empty entry."""
    titles = {name: metric.title for name, metric in METRICS.items()} | CALIBRATION_TITLES
    columns = {header: estimates for header, estimates in estimates_by_header.items() if estimates}
    return build_estimates_table(columns, titles, ".3f")


def _build_decision_sections(
    name: str, performance: Performance, model: RiskModel
) -> list[Section]:
    """Build the sections on the threshold, calibration and subgroups."""
    return [
        build_threshold_section(name, performance, model.schema.outcome, model.threshold_risk),
        build_calibration_section(performance, model.threshold_risk),
        build_subgroups_section(performance.subgroups),
    ]


def _describe_fitted_threshold(result: Evaluation) -> str:
    final_risk, *fold_risks = (training.threshold_risk for training in result.training_summaries)
    return describe_cutoff(result) or describe_threshold(final_risk, fold_risks)


def _describe_miscalibration(performance: Performance) -> list[str]:
    """Advise an update if the interval of observed/expected or of the slope excludes 1."""
    estimates = (
        performance.calibration[name] for name in ("observed_expected", "calibration_slope")
    )
    if any(estimate.low > 1 or estimate.high < 1 for estimate in estimates):
        return ["The risks are miscalibrated here. python -m diabetes.update can recalibrate them."]
    return []


def _describe_decision_rule(method: Method, prevalence: float | None) -> str:
    calibration = method.calibration.method
    inner = "on inner held-out predictions"
    if calibration == "none":
        risks = "Risks were not recalibrated."
    else:
        risks = f"Risks were recalibrated ({calibration}) {inner}."
    if prevalence:
        risks += (
            " Their log-odds were shifted from the training rows' proportion of cases to a "
            f"prevalence of {prevalence:g}, and held-out rows were weighted by outcome to the same."
        )
    rows = "the population" if prevalence else "the training rows"
    rule = describe_threshold_rule(method.threshold, inner, rows)
    return f"{risks} The decision threshold was {rule}."


def describe_threshold_rule(threshold: Threshold, selection_data: str, reference_rows: str) -> str:
    """Return a noun phrase for the rule of `threshold`.

    `selection_data` says on which predictions a threshold is tuned, and `reference_rows` names the
    rows whose prevalence the `prevalence` rule uses.
    """
    return {
        "prevalence": f"a risk equal to the proportion of cases in {reference_rows}",
        "model": "the classifier's own",
        "cutoff": "a fixed cut-off on the score's own scale"
        + ("" if threshold.value is None else f" ({threshold.value})"),
        "risk": f"a risk of {threshold.value}",
        "sensitivity": f"chosen {selection_data} for a sensitivity of {threshold.target:g}",
        "youden": f"chosen {selection_data} to maximise Youden's index",
    }.get(threshold.method, f"chosen {selection_data} to maximise {threshold.method.upper()}")
