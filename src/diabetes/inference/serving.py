"""The pyfunc wrapper that `mlflow.pyfunc.load_model` and `mlflow models serve` call."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException

from .model import RiskModel
from .schema import SchemaError


@dataclass(frozen=True)
class PyfuncModel:
    """Adapts a `RiskModel` to MLflow's pyfunc interface."""

    model: RiskModel

    def predict(self, rows: Any, params: Any = None) -> pd.DataFrame:
        """Return the risk, prediction and flags of each of `rows`. `params` is ignored."""
        try:
            return _JsonFrame(self.model.assess(rows).table())
        except SchemaError as error:
            raise RefusedCallError.invalid_parameter_value(str(error)) from None


class RefusedCallError(MlflowException, SchemaError):  # type: ignore[misc]
    """A `SchemaError` as an `MlflowException`, the only type whose message the server returns."""

    def serialize_as_json(self) -> Any:
        self.message = str(self)  # the server prepends the request's patient rows
        return super().serialize_as_json()


class _JsonFrame(pd.DataFrame):  # type: ignore[misc]
    """A data frame whose `to_dict` replaces NaN with None, because the server writes it as JSON."""

    def to_dict(self, *args: Any, **options: Any) -> Any:
        return pd.DataFrame(self).astype(object).where(self.notna(), None).to_dict(*args, **options)
