"""The registry of outcome types, and the selection of one from settings or stored data."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from diabetes.inference.cells import Cells
from diabetes.inference.schema import BaseOutcome
from diabetes.outcomes.base import OutcomeType
from diabetes.outcomes.binary import BinaryType
from diabetes.outcomes.multiclass import MulticlassType
from diabetes.settings.data import Data
from diabetes.stats.predictions import BasePredictions

# By `BaseOutcome.kind`. The first match wins, so binary, the default, stays last.
OUTCOME_TYPES: dict[str, type[OutcomeType[Any]]] = {
    "multiclass": MulticlassType,
    "binary": BinaryType,
}


def get_outcome_type(outcome: BaseOutcome) -> OutcomeType:
    """Return the behaviour of `outcome`, which comes from a cohort's or a model's schema."""
    return OUTCOME_TYPES[outcome.kind](outcome)


def read_outcome(
    name: str, cells: Cells, data: Data, value_labels: Mapping[str, str] | None
) -> BaseOutcome:
    """Parse the target with `OutcomeType.parse_target` of the type that `data` selects."""
    selected = next(option for option in OUTCOME_TYPES.values() if option.is_selected(data))
    outcome: BaseOutcome = selected.parse_target(name, cells, data, value_labels or {})
    return outcome


def read_predictions(frame: pd.DataFrame) -> BasePredictions:
    """Return the predictions in `frame`, which has the columns of any run's predictions.csv."""
    selected = next(
        option for option in OUTCOME_TYPES.values() if option.matches_predictions(frame)
    )
    return selected.predictions_class.from_frame(frame)
