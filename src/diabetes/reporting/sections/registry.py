"""The registry of report content by outcome type."""

from diabetes.inference.schema import BaseOutcome
from diabetes.outcomes.registry import OUTCOME_TYPES
from diabetes.reporting.sections.binary import BinarySections
from diabetes.reporting.sections.multiclass import MulticlassSections
from diabetes.reporting.sections.outcome import OutcomeSections
from diabetes.stats.predictions import BasePredictions

# By `BaseOutcome.kind`, like `OUTCOME_TYPES`.
OUTCOME_SECTIONS: dict[str, OutcomeSections] = {
    "binary": BinarySections(),
    "multiclass": MulticlassSections(),
}


def get_outcome_sections(outcome: BaseOutcome) -> OutcomeSections:
    """Return the report content for `outcome`, which comes from a cohort's or a model's schema."""
    return OUTCOME_SECTIONS[outcome.kind]


def get_sections_for_predictions(predictions: BasePredictions) -> OutcomeSections:
    """Return the report content for a stored run's `predictions`, which have no schema."""
    return next(
        OUTCOME_SECTIONS[kind]
        for kind, outcome_type in OUTCOME_TYPES.items()
        if isinstance(predictions, outcome_type.predictions_class)
    )
