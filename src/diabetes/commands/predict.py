"""The `predict` command: scoring a table, and external validation if it has outcomes."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd

from diabetes.caution import Caution
from diabetes.cohort.dataset import Dataset
from diabetes.commands import outputs
from diabetes.commands.external_table import ScoredTable, score_table
from diabetes.commands.records import build_validation_record, render_validation_report
from diabetes.errors import ConfigError, DataError
from diabetes.evaluation.recalibration import measure_fixed_model
from diabetes.inference.cells import normalize_name
from diabetes.inference.explain import (
    describe_reference_patient,
    explain_risks,
    get_calibrated_terms,
)
from diabetes.inference.model import RiskAssessment, RiskModel
from diabetes.inference.schema import SchemaError
from diabetes.outcomes.base import Feature
from diabetes.outcomes.registry import get_outcome_type
from diabetes.reporting.renderers import spreadsheet
from diabetes.reporting.renderers.reporter import Reporter
from diabetes.reporting.validation_report import Validation, build_terminal_summary
from diabetes.settings.commands import Predict
from diabetes.tracking import writer
from diabetes.tracking.store import Store

SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
MAX_EXPLAINED_ROWS = 20_000  # for a model that is not additive


def predict_file(settings: Predict, reporter: Reporter) -> None:
    """Write the input table with each row's risk, and validate the model if it has outcomes."""
    _check_output(settings.output, settings.data.path)
    scored = score_table(settings)
    model = scored.model
    table = scored.table
    assessment = scored.assessment
    run = scored.lineage.run if scored.lineage else None
    explanations = [_tabulate_contributions(model, assessment)] if settings.explain else []
    _write_output(
        table.as_written, pd.concat([assessment.table(), *explanations], axis=1), settings.output
    )
    source = f"{run.name} (run {run.id})" if run else settings.run
    reporter.show(*table.notes, *scored.cautions)
    withheld_count = assessment.inputs.withheld.sum()
    outcome_type = get_outcome_type(model.schema.outcome)
    decisions = assessment.decision[~assessment.inputs.withheld]
    reporter.show(
        f"Scored {len(assessment.risk) - withheld_count:,} rows with {source}: "
        f"{outcome_type.describe_decisions(model, decisions)}. Wrote {settings.output}."
    )
    if settings.explain:
        reporter.show(
            "Each contribution is in log-odds, against a typical patient: "
            f"{describe_reference_patient(model.schema)}. It describes the model, and "
            "shows no cause."
        )
    if withheld_count:
        reporter.show(f"{withheld_count:,} row(s) got no risk; the column 'flags' says why.")
    if isinstance(scored.labelled, Caution):
        reporter.show(scored.labelled)
    elif scored.labelled:
        validate_model(settings, scored, scored.labelled, reporter)


def _tabulate_contributions(model: RiskModel, assessment: RiskAssessment) -> pd.DataFrame:
    """Return the typical patient's risk and each column's contribution; NaN for withheld rows."""
    get_outcome_type(model.schema.outcome).require(Feature.EXPLAIN, "explain=true", "Leave it out.")
    has_risk = ~assessment.inputs.withheld
    if has_risk.sum() > MAX_EXPLAINED_ROWS and not get_calibrated_terms(model):
        raise DataError(
            f"explain=true scores each row up to a thousand times with this model, and is limited "
            f"to {MAX_EXPLAINED_ROWS:,} rows; the table has {has_risk.sum():,}. "
            "Explain a subset, or use a model with an equation, such as model=gam."
        )
    try:
        explanation = explain_risks(model, assessment.inputs.X[has_risk])
    except SchemaError as error:
        raise DataError(f"explain=true: {error}") from error
    values = np.full((len(has_risk), 1 + len(model.schema.columns)), np.nan)
    values[has_risk, 0] = explanation.reference_risk
    values[has_risk, 1:] = explanation.contributions
    names = ["typical_risk", *(f"contribution_{column.name}" for column in model.schema.columns)]
    return pd.DataFrame(values, assessment.inputs.index, names)


def _get_text_suffix(output: Path) -> str:
    return Path(output.name.lower().removesuffix(".gz")).suffix


def _check_output(output: Path, source: Path | None) -> None:
    if source is None:
        raise ConfigError("Name the table to score with data.path=FILE.")
    if output.exists() and source.exists() and output.samefile(source):
        raise ConfigError(f"output={output} is the input file. Choose another name.")
    if _get_text_suffix(output) not in SEPARATORS and output.suffix.lower() != ".parquet":
        raise ConfigError(f"output={output} must end in .csv, .tsv, .csv.gz or .parquet.")
    outputs.check_output_path(output, is_directory=False)
    outputs.check_replaceable(output.parent, [output.name], "predict")


def _write_output(rows: pd.DataFrame, added: pd.DataFrame, output: Path) -> None:
    """Write `rows` beside `added`. An input column whose name clashes gets the suffix `_input`."""
    reserved_names = set(map(normalize_name, added.columns))
    while clashes := [name for name in rows.columns if normalize_name(name) in reserved_names]:
        new_name = f"{clashes[0]}_input"
        while new_name in rows.columns:
            new_name += "_input"
        rows = rows.rename(columns={clashes[0]: new_name})
    table = pd.concat([rows, added.set_axis(rows.index)], axis=1)
    if output.suffix.lower() == ".parquet":
        content = table.to_parquet(index=False)
    else:
        content = spreadsheet.render_csv(table, SEPARATORS[_get_text_suffix(output)])
        content = gzip.compress(content, 3) if output.suffix.lower() == ".gz" else content
    outputs.write_outputs(output.parent, {output.name: content}, "predict")


def validate_model(
    settings: Predict, scored: ScoredTable, dataset: Dataset, reporter: Reporter
) -> None:
    """Measure, show and log the model's performance on `dataset`, the rows with an outcome."""
    table = scored.build_external_table(dataset)
    lineage = scored.lineage
    new_cautions = (caution for caution in table.dataset.cautions if caution not in scored.cautions)
    reporter.show(*table.dataset.notes, *new_cautions)
    performance = measure_fixed_model(
        scored.model, dataset, scored.assessment.raw[dataset.cohort.rows]
    )
    validation = Validation(
        table, scored.model, performance, lineage.cross_validated if lineage else {}
    )
    reporter.show(*build_terminal_summary(validation))
    store = Store(settings.tracking)
    report = render_validation_report(validation)
    record = build_validation_record(settings, validation, lineage.run if lineage else None, report)
    run_id = writer.log_record(store, record)
    reporter.show(*report.failures, "", store.format_run_link(f"Run {run_id}", run_id))
