"""The final model as a fitted scikit-learn classifier, for that library's inspection tools."""

from dataclasses import fields
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.utils import ClassifierTags, Tags, TargetTags
from sklearn.utils.metaestimators import available_if

from diabetes.errors import ConfigError, DataError
from diabetes.inference.cells import Array, Cells
from diabetes.inference.model import RiskModel
from diabetes.outcomes.registry import get_outcome_type


def _is_case_sorted_first(model: RiskModel) -> bool:
    return model.schema.outcome.has_single_risk and bool(model.classes_[1] < model.classes_[0])


class ScikitLearnModel(RiskModel):
    """A `RiskModel` with the interface of a fitted scikit-learn classifier."""

    @classmethod
    def from_model(cls, model: RiskModel) -> Self:
        return cls(**{field.name: getattr(model, field.name) for field in fields(model)})

    @property
    def classes_(self) -> Array:
        return np.asarray(self._labels[self._class_order])

    def predict_proba(self, rows: Any) -> Array:
        return super().predict_proba(rows)[:, self._class_order]

    @property
    def _class_order(self) -> Array:
        """The order of `classes_`: sorted if multiclass, as scikit-learn's scorers assume."""
        return np.arange(2) if self.schema.outcome.has_single_risk else np.argsort(self._labels)

    def score(self, X: Any, y: Any = None) -> Any:
        """Return the ROC AUC of raw rows `X` and outcomes `y`; accuracy would reward missing cases.

        Without `y`, score the encoded matrix `X` as `RiskModel.score` does.
        """
        if y is None:
            return super().score(X)
        risk = self.assess(X, "none").risk
        return float(roc_auc_score(self._encode_outcomes(y), risk, multi_class="ovo"))

    @available_if(_is_case_sorted_first)  # type: ignore[untyped-decorator]
    def decision_function(self, rows: Any) -> Array:
        """Return the probability of the label that sorts last, which scikit-learn calls positive.

        `scoring="roc_auc"` prefers this method, and with `predict_proba` would give 1 - AUC.
        """
        if self.classes_.dtype.kind in "bi":  # average precision would run too, and be wrong
            raise ConfigError(
                f"A case is {self.classes_[1]}, but scikit-learn's named scorers take the greater "
                "label for the case. Leave scoring out: the model's own score is ROC AUC."
            )
        return np.asarray(self.predict_proba(rows)[:, 0])

    def fit(self, X: Any, y: Any = None) -> NoReturn:
        raise ConfigError("This model is already fitted. To fit another, call diabetes.evaluate.")

    def _encode_outcomes(self, y: Any) -> Array:
        outcome = self.schema.outcome
        cells = Cells.from_series(pd.Series(np.asarray(y)))
        unknown_code = 0 if get_outcome_type(outcome).get_negative_labels() else np.nan
        codes = cells.expand_to_rows([outcome.codes.get(key, unknown_code) for key in cells.keys])
        if np.isnan(codes).any() or len(set(codes)) < len(outcome.labels):
            quantifier = "both" if len(outcome.labels) == 2 else "each of"
            labels = " and ".join(outcome.labels)
            raise DataError(f"y must hold {quantifier} {labels}, with no missing values.")
        return codes.astype(int)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())

    def __repr__(self) -> str:
        return f"<{self.schema.outcome.describe_risk()}, from {len(self.schema.columns)} columns>"
