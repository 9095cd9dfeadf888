"""The `update` command: recalibrating a stored model on an external table."""

from diabetes.caution import Caution
from diabetes.commands.external_table import score_table
from diabetes.commands.records import build_update_record, render_update_report
from diabetes.designs.shuffled import KFold
from diabetes.errors import ConfigError, DataError
from diabetes.evaluation.recalibration import evaluate_update
from diabetes.outcomes.base import Feature
from diabetes.outcomes.registry import get_outcome_type
from diabetes.reporting.renderers.reporter import Reporter
from diabetes.reporting.update_report import build_terminal_summary
from diabetes.settings.commands import Update
from diabetes.settings.method import CV
from diabetes.tracking import writer
from diabetes.tracking.lineage import Lineage
from diabetes.tracking.store import Store


def update_model(settings: Update, reporter: Reporter) -> None:
    """Recalibrate the model `settings.run`, and log the result as a new model."""
    if settings.data.path is None:
        raise ConfigError("Name the table to update the model on with data.path=FILE.")
    scored = score_table(settings)
    outcome_type = get_outcome_type(scored.model.schema.outcome)
    outcome_type.require(Feature.UPDATE, "An update", "Train on the new table instead.")
    lineage = scored.lineage
    dataset = scored.labelled
    threshold = settings.threshold or (lineage.get_threshold() if lineage else None)
    if threshold is None:
        raise ConfigError(
            f"The run that made {settings.run} is not in this store, so the rule for its threshold "
            "is not known. Name one, as in threshold=prevalence."
        )
    if settings.threshold and settings.threshold.method == "cutoff":
        raise ConfigError(
            "An update cannot set threshold=cutoff. Leave it out: a score keeps its cut-off."
        )
    _require_prevalence_choice(settings, lineage)
    if dataset is None:
        raise DataError(
            f"An update needs outcomes, and the table has none in a column named "
            f"'{scored.model.schema.outcome.name}'. Name their column with data.target."
        )
    if isinstance(dataset, Caution):
        raise DataError(dataset.message.replace("validated", "updated", 1))
    table = scored.build_external_table(dataset)
    reporter.show(*scored.table.notes, *table.dataset.notes, *table.dataset.cautions)
    design = KFold(CV(name="kfold", outer_folds=settings.cv.outer_folds), settings.seed)
    raw = scored.assessment.raw[dataset.cohort.rows]
    result = evaluate_update(scored.model, dataset, raw, threshold, design)
    reporter.show(*build_terminal_summary(table, result))
    # Log the parent, threshold and subgroups that were used, including inherited ones.
    subgroups = settings.data.subgroups or (lineage.get_subgroups() if lineage else ())
    resolved = {
        "run": lineage.run.id if lineage else settings.run,
        "threshold": threshold,
        "data": settings.data.model_copy(update={"subgroups": subgroups}),
    }
    store = Store(settings.tracking)
    parent = lineage.run if lineage else None
    report = render_update_report(table, result)
    record = build_update_record(
        settings.model_copy(update=resolved), table, result, parent, report
    )
    run_id = writer.log_record(store, record)
    run_link = store.format_run_link(f"The new model is in run {run_id}", run_id)
    reporter.show(*report.failures, "", run_link)


def _require_prevalence_choice(settings: Update, lineage: Lineage | None) -> None:
    """Refuse to move risks from a stated population to the table's prevalence by default."""
    if settings.data.prevalence or settings.data.representative:
        return
    if lineage is None:
        reason = f"The run that made {settings.run} is not here, so its prevalence is not known."
    elif lineage.prevalence:
        reason = f"The model's risks are for data.prevalence={lineage.prevalence}."
    else:
        return
    raise ConfigError(
        f"{reason} If the new table was sampled by outcome, set data.prevalence to "
        "the population's proportion of cases. If its own proportion is the population's, add "
        "data.representative=true."
    )
