"""Reading an external table with a stored model's schema, and scoring it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from diabetes.caution import Caution
from diabetes.cohort import external_data
from diabetes.cohort.cohort import Cohort
from diabetes.cohort.dataset import Dataset
from diabetes.commands.model_lookup import find_model
from diabetes.errors import DataError, summarize_error
from diabetes.inference.cells import Cells
from diabetes.inference.model import RiskAssessment, RiskModel
from diabetes.inference.schema import SchemaError, find_column
from diabetes.io import readers
from diabetes.io.table import Table
from diabetes.reporting.sections.table_one import CohortSummary
from diabetes.reporting.validation_report import ExternalTable
from diabetes.settings.commands import Apply
from diabetes.settings.data import NewTable
from diabetes.tracking.lineage import Lineage
from diabetes.tracking.store import Store


@dataclass(frozen=True)
class ScoredTable:
    """An external table, with a stored model's risks for its rows."""

    model: RiskModel
    lineage: Lineage | None  # None if the store lacks the model's run
    table: Table
    assessment: RiskAssessment
    cautions: tuple[Caution, ...]  # about its columns
    labelled: Dataset | Caution | None  # see `external_data.build_validation_dataset`
    rows: pd.DataFrame  # under the model's column names and labels
    source: NewTable

    def build_external_table(self, dataset: Dataset) -> ExternalTable:
        """Return `dataset` with its overlap with, and a summary of, the model's training rows."""
        lineage = self.lineage
        overlap = self._count_overlap(lineage, dataset.cohort) if lineage else None
        dataset = _add_overlap_note(dataset, overlap)
        has_choice = self.source.prevalence or self.source.representative
        if lineage and lineage.prevalence and not has_choice:
            caution = Caution(
                "prevalence_not_set",
                f"The model's risks are for data.prevalence={lineage.prevalence}, but this table "
                "was taken as a fair sample. If it was sampled by outcome, its calibration and "
                "predictive values are wrong: set data.prevalence. If not, add "
                "data.representative=true.",
            )
            dataset = replace(dataset, cautions=(*dataset.cautions, caution))
        documents = lineage.load_cohort_documents() if lineage else {}
        return ExternalTable(
            lineage.run.name if lineage else "model",
            replace(dataset, cautions=(*dataset.cautions, *self.cautions)),
            {title: CohortSummary.from_document(cohort) for title, cohort in documents.items()},
            overlap,
        )

    def _count_overlap(self, lineage: Lineage, cohort: Cohort) -> int | None:
        """Count the rows that the model has learned from; None if that cannot be determined."""
        if (row_count := lineage.count_overlap(cohort.X)) is not None:
            return row_count
        # A training row can lack a risk, and so be absent from `cohort`.
        inputs = self.assessment.inputs
        schema = self.model.schema
        target = find_column(self.rows.columns, self.source.target or schema.outcome.name)
        has_outcome = Cells.from_series(self.rows[target], schema.missing).codes >= 0
        indices = np.union1d(cohort.rows, np.flatnonzero(inputs.withheld & has_outcome))
        is_same_table = lineage.has_learned_from_table(
            self.rows.iloc[indices], inputs.X[indices], cohort.fingerprint
        )
        return len(cohort) if is_same_table else None


def score_table(settings: Apply) -> ScoredTable:
    """Load the model and the table that `settings` names, and score every row."""
    loaded = find_model(settings.run, settings.tracking)
    model = loaded.model
    run = loaded.run
    lineage = Lineage.from_run(Store(settings.tracking, create=False), run) if run else None
    table = readers.read_table(settings.data, expected=model.schema.columns[0].name)
    rows = external_data.align_to_schema(table, model.schema, settings.data)
    try:
        assessment = model.assess(rows, settings.checks)
    except SchemaError as error:
        raise DataError(str(error)) from error
    except ValueError as error:  # such as missing values under preprocess=none
        raise DataError(f"The model cannot score this table: {summarize_error(error)}.") from None
    cautions = tuple(external_data.summarize_input_flags(assessment.inputs))
    inherited_subgroups = lineage.get_subgroups() if lineage else ()
    labelled = external_data.build_validation_dataset(
        rows, assessment.inputs, settings.data, inherited_subgroups
    )
    return ScoredTable(model, lineage, table, assessment, cautions, labelled, rows, settings.data)


def _add_overlap_note(dataset: Dataset, overlap: int | None) -> Dataset:
    """Return `dataset` with `overlap` as a caution if it is positive, and otherwise as a note."""
    if overlap is None:
        message = (
            "Overlap with the training rows was not counted: their hashes, or the key, are not "
            "here."
        )
    else:
        row_count = len(dataset.cohort)
        message = f"{overlap:,} of {row_count:,} rows equal a training row in every feature."
    if not overlap:
        return replace(dataset, notes=(*dataset.notes, message))
    message += (
        " Unless they only coincide, the model has learned from them, and they flatter it: "
        "this is not an external table."
    )
    return replace(dataset, cautions=(Caution("rows_in_training", message), *dataset.cautions))
