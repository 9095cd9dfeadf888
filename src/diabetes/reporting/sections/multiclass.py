"""The report content for an outcome of three or more classes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import cast

from diabetes.cohort.cohort import Cohort
from diabetes.inference.formatting import format_percent
from diabetes.inference.model import RiskModel
from diabetes.outcomes.multiclass import BALANCED_RANGE
from diabetes.reporting.blocks import Block, Figure, Section, Table, format_interval
from diabetes.reporting.sections.outcome import OutcomeSections
from diabetes.stats.estimate import Estimates
from diabetes.stats.leaderboard import RankedRun
from diabetes.stats.multiclass_predictions import MulticlassPredictions
from diabetes.stats.performance import BasePerformance, Performance
lazy from diabetes.evaluation.fit_diagnostics import assess_sample_sizes
lazy from diabetes.evaluation.model_fitting import get_class_methods
lazy from diabetes.evaluation.results import Evaluation
lazy from diabetes.reporting.plots.performance import (
    ByClass,
    plot_class_calibration,
    plot_class_roc_curves,
    plot_confusion_matrix,
)
lazy from diabetes.reporting.sections.heterogeneity import (
    build_breakdown_section,
    describe_generalizability,
)
lazy from diabetes.reporting.sections.performance import (
    CALIBRATION_TITLES,
    build_confusion_table,
    build_estimates_table,
    is_threshold_changed,
)
lazy from diabetes.reporting.sections.sample_size import (
    build_development_size_section,
    build_validation_size_section,
)
lazy from diabetes.reporting.sections.subgroups import build_subgroups_section, describe_disparities
lazy from diabetes.reporting.sections.summary import describe_observed_expected

CLASS_METRIC_TITLES = {
    "recall": "Sensitivity",
    "specificity": "Specificity",
    "precision": "PPV",
    "roc_auc": "ROC AUC",
    "observed_expected": "Observed/expected",
}


class MulticlassSections(OutcomeSections):
    """The content for three or more classes: overall, and for each class against the rest."""

    curve_averaging = "folds, and over each class against the rest"
    has_decision_curves = False
    limitations = (
        "An equation, a calculator, effect plots, decision curves and the data's profile need two "
        "classes, and are left out. To have them for one class, train with data.positive.",
    )

    def describe_training_performance(self, result: Evaluation) -> list[str]:
        return _describe_performance(result.model, result.plan.cohort, result.performance)

    def build_terminal_details(self, result: Evaluation) -> list[Block | Section]:
        model = result.model
        return [
            _build_class_table(_split_by_class(model, result.performance)),
            "",
            *_build_breakdowns_section(result).blocks,
            *describe_generalizability(result),
            _describe_decision_rule(model),
            build_confusion_table(result.performance.predictions, model.schema.outcome.class_names),
            "",
            *_describe_skipped_resampling(result),
        ]

    def build_sample_size_section(self, result: Evaluation) -> Section:
        labels = result.model.schema.outcome.class_names
        sample_sizes = assess_sample_sizes(result.plan, result.performance)
        sections = map(build_development_size_section, sample_sizes)
        return _merge_class_sections("Sample size", dict(zip(labels, sections, strict=True)))

    def build_performance_sections(
        self, name: str, result: Evaluation, scores_table: Table, gap_figure: Figure
    ) -> list[Section]:
        return [
            *_build_score_sections(
                name, result.model, result.performance, scores_table, gap_figure
            ),
            _build_breakdowns_section(result),
        ]

    def build_fitting_sections(self, result: Evaluation) -> list[Section]:
        if result.plan.method.sampler.target is None or not result.final.training.class_counts:
            return []
        blocks: list[Block] = [
            _build_resampling_table(result),
            *_describe_skipped_resampling(result),
        ]
        return [Section("Resampling", blocks)]

    def format_event_counts(self, cohort: Cohort) -> str:
        return f"({cohort.describe_counts()})"

    def describe_decision_methods(self, result: Evaluation) -> str:
        model = result.model
        calibration = "not recalibrated"
        if model.calibrator.method != "none":
            calibration = (
                "recalibrated on inner held-out predictions, first alone "
                f"({model.calibrator.method}) and then together by multinomial regression with "
                "an intercept for each class"
            )
        sentences = [
            "These steps were carried out for each class against the rest, giving one model each.",
            *_describe_skipped_resampling(result),
            f"Their risks were {calibration}, and were divided by their sum.",
            f"The prediction was {model.threshold.describe(model.calibrator)}.",
            "The ROC AUC is Hand and Till's mean over pairs of classes, the Brier score is summed "
            "over classes (0 to 2), and macro averages count each class equally.",
        ]
        return " ".join(sentences)

    def build_validation_table(
        self, performance: BasePerformance, cross_validated: Estimates
    ) -> Table:
        columns = {"This table": performance.scores}
        if cross_validated:
            columns["Cross-validated"] = cross_validated
        titles = {name: metric.title for name, metric in performance.predictions.metrics.items()}
        return build_estimates_table(columns, titles, ".3f")

    def describe_validation_performance(
        self, model: RiskModel, cohort: Cohort, performance: BasePerformance
    ) -> list[str]:
        return _describe_performance(model, cohort, performance)

    def build_validation_terminal_details(
        self, model: RiskModel, cohort: Cohort, performance: BasePerformance
    ) -> list[Block]:
        return [_build_class_table(_split_by_class(model, performance))]

    def build_validation_sections(
        self, name: str, model: RiskModel, performance: BasePerformance, scores_table: Table
    ) -> list[Section]:
        size_sections = {
            label: build_validation_size_section(class_performance)
            for label, class_performance in _split_by_class(model, performance).items()
        }
        return [
            *_build_score_sections(name, model, performance, scores_table),
            _merge_class_sections("Sample size", size_sections),
        ]

    def describe_validation_methods(self, cohort: Cohort) -> list[str]:
        return [
            "The stored model, with its calibrators and its rule, was applied unchanged to "
            f"{cohort.describe_counts()} rows. Intervals count each patient once. The "
            "report of the model's own run describes how it was made."
        ]

    def describe_recommended_run(self, recommended: RankedRun) -> tuple[str, str]:
        held_out = cast(MulticlassPredictions, recommended.run.predictions)
        counts = held_out.compute_confusion_matrix()
        class_results = zip(counts.diagonal(), counts.sum(axis=1), held_out.labels, strict=True)
        detections = ", ".join(
            f"{correct_count:,.0f} of {row_count:,.0f} '{label}'"
            for correct_count, row_count, label in class_results
        )
        return (
            f"{counts.sum():,.0f} held-out rows of {len(counts)} classes. ROC AUC is Hand and "
            "Till's, and measures of one class against the rest are means over the classes.",
            f"It finds {detections}.",
        )


def _split_by_class(model: RiskModel, performance: BasePerformance) -> ByClass:
    """Return the performance of each class against the rest, by class label."""
    return dict(zip(model.schema.outcome.class_names, performance.one_vs_rest, strict=True))


def _describe_decision_rule(model: RiskModel) -> str:
    return f"For each patient, the model names {model.threshold.describe(model.calibrator)}."


def _describe_performance(
    model: RiskModel, cohort: Cohort, performance: BasePerformance
) -> list[str]:
    """Return paragraphs on discrimination, on the decision rule, and on each class."""
    roc_auc = performance.scores["roc_auc"]
    chance_note = " That cannot be told from chance." if roc_auc.low <= 0.5 <= roc_auc.high else ""
    return [
        f"The classes of '{cohort.schema.outcome.name}' have {cohort.describe_counts()} rows. "
        "Given two patients of different classes, the model gives the higher risk of a class to "
        f"its member {format_percent(roc_auc.value, 0)} of the time: "
        f"ROC AUC {format_interval(roc_auc)}.{chance_note}",
        _describe_decision_rule(model),
        *(
            _describe_class_performance(label, class_performance)
            for label, class_performance in _split_by_class(model, performance).items()
        ),
    ]


def _describe_class_performance(label: str, performance: Performance) -> str:
    sensitivity = format_percent(performance.estimates["recall"].value, 0)
    ppv_clause = "never names it"
    if performance.predictions.decision.any():
        ppv = format_percent(performance.estimates["precision"].value, 0)
        ppv_clause = f"is right in {ppv} of those it names"
    sentences = [
        f"For '{label}', it finds {sensitivity} of the patients, and {ppv_clause}.",
        *describe_observed_expected(performance),
        *describe_disparities(performance),
    ]
    return " ".join(sentences)


def _build_class_table(by_class: ByClass) -> Table:
    rows = [
        {"Class": label}
        | {
            title: format_interval(performance.estimates[name], ".2f")
            for name, title in CLASS_METRIC_TITLES.items()
        }
        for label, performance in by_class.items()
    ]
    return Table(rows, "Each class against the rest, with 95% intervals.", title="Each class")


def _merge_class_sections(title: str, sections_by_class: Mapping[str, Section]) -> Section:
    """Concatenate `sections_by_class`, and add the class label to each table and figure."""
    blocks: list[Block] = []
    for label, section in sections_by_class.items():
        heading = f"'{label}' against the rest"
        if section.blocks:
            blocks.append(f"{heading}:")
        for block in section.blocks:
            if isinstance(block, Table):
                block = replace(block, title=f"{title}: {heading}")
            elif isinstance(block, Figure):
                block = replace(block, caption=f"{heading}. {block.caption}", file="")
            blocks.append(block)
    return Section(title, blocks)


def _build_score_sections(
    name: str,
    model: RiskModel,
    performance: BasePerformance,
    scores_table: Table,
    *extra_figures: Figure,
) -> list[Section]:
    """Build the performance, calibration and subgroup sections."""
    by_class = _split_by_class(model, performance)
    labels = model.schema.outcome.class_names
    performance_blocks: list[Block] = [
        scores_table,
        _build_class_table(by_class),
        Figure(
            plot_confusion_matrix(name, performance.predictions, labels),
            _describe_decision_rule(model),
            file="confusion_matrix.png",
        ),
        *extra_figures,
        Figure(
            plot_class_roc_curves(name, by_class),
            "Each class against the rest. The points are where the model's rule puts each class.",
            file="roc_curve.png",
        ),
    ]
    if is_threshold_changed(performance):
        picture = plot_confusion_matrix(
            f"{name}, own cut", performance.at_default_threshold, labels
        )
        caption = "Naming the class with the highest score before calibration."
        performance_blocks.append(Figure(picture, caption, file="confusion_matrix_own_cut.png"))
    subgroup_sections = {
        label: build_subgroups_section(class_performance.subgroups)
        for label, class_performance in by_class.items()
    }
    return [
        Section("Performance", performance_blocks),
        _build_calibration_section(by_class),
        _merge_class_sections("Subgroups", subgroup_sections),
    ]


def _build_calibration_section(by_class: ByClass) -> Section:
    columns = {label: performance.calibration for label, performance in by_class.items()}
    figure = Figure(
        plot_class_calibration(by_class),
        "Points are equal groups by risk. The curves are cubic splines, with 95% bands.",
        file="calibration.png",
    )
    return Section(
        "Calibration", [build_estimates_table(columns, CALIBRATION_TITLES, ".2f"), figure]
    )


def _build_breakdowns_section(result: Evaluation) -> Section:
    """Build the section on each class by site or period. It is empty for other designs."""
    sections = [build_breakdown_section(breakdown) for breakdown in result.breakdowns]
    sections_by_class = dict(zip(result.model.schema.outcome.class_names, sections, strict=False))
    return _merge_class_sections(sections[0].title if sections else "Sites", sections_by_class)


def _build_resampling_table(result: Evaluation) -> Table:
    cohort = result.plan.cohort
    rows = [
        {"Class": label}
        | {
            f"{title}, {stage}": f"{result.folds[f'{prefix}{class_key}_{stage}'].mean():,.0f}"
            for title, class_key in (("Its rows", "positive"), ("The rest", "negative"))
            for stage in ("before", "after")
        }
        for label, prefix in zip(
            cohort.schema.outcome.labels, cohort.outcome_type.parameter_prefixes, strict=True
        )
    ]
    note = "The training rows of each class's model before and after resampling, in a mean fold."
    return Table(rows, note)


def _describe_skipped_resampling(result: Evaluation) -> list[str]:
    """Return a sentence for each class whose model skipped the sampler (see `BALANCED_RANGE`)."""
    cohort = result.plan.cohort
    method = result.plan.method
    return [
        f"'{label}' has {BALANCED_RANGE[0]:.0%} to {BALANCED_RANGE[1]:.0%} of the rows, so it "
        "balances the rest already, and its model used no sampler."
        for label, class_method in zip(
            cohort.schema.outcome.labels, get_class_methods(cohort, method), strict=True
        )
        if method.sampler.target and not class_method.sampler.target
    ]
