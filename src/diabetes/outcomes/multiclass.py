"""Multiclass outcomes: one binary model per class against the rest, calibrated jointly."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import log_softmax
lazy from scipy.optimize import minimize

from diabetes.errors import ConfigError, DataError, format_list
from diabetes.inference.cells import Array, Cells, normalize_label
from diabetes.inference.decision import ModelOutput
from diabetes.inference.formatting import format_percent
from diabetes.inference.model import RiskModel
from diabetes.inference.multiclass import (
    MulticlassCalibrator,
    MulticlassDecisionRule,
    OneVsRestPredictor,
)
from diabetes.inference.schema import MulticlassOutcome, Schema
from diabetes.outcomes.base import CalibrationData, OutcomeType, RowKeys
from diabetes.outcomes.labels import MAX_CLASSES, build_code_aliases, format_label_counts
from diabetes.overrides import format_override
from diabetes.settings.data import Data
from diabetes.settings.method import OFF, Method
from diabetes.stats.multiclass_metrics import MulticlassMetricInputs
from diabetes.stats.multiclass_predictions import MulticlassPredictions, make_class_keys
from diabetes.stats.sampling import SamplingDesign
lazy from diabetes.stats.multiclass_performance import MulticlassPerformance

# A class with a proportion in this range needs no resampling, and ADASYN would fail on it.
BALANCED_RANGE = 0.4, 0.6
POWER_PRIOR_STRENGTH = 4.0  # the precision of a prior with mean 1 and standard deviation 0.5


class MulticlassType(OutcomeType[MulticlassOutcome]):
    """The outcome type that `data.classes` selects."""

    features = frozenset()
    predictions_class = MulticlassPredictions

    def _describe_unsupported(self, subject: str, remedy: str) -> str:
        remedy = remedy or "Set data.classes=null, and name the cases with data.positive."
        return (
            f"{subject} needs two classes, and '{self.outcome.name}' has "
            f"{len(self.outcome.labels)}. {remedy}"
        )

    @classmethod
    def is_selected(cls, data: Data) -> bool:
        return bool(data.classes)

    @classmethod
    def parse_target(
        cls, name: str, cells: Cells, data: Data, value_labels: Mapping[str, str]
    ) -> MulticlassOutcome:
        if data.positive:
            raise ConfigError(
                "data.classes keeps the classes apart, and data.positive makes two of them. Give "
                "one, and set the other to null."
            )
        if data.prevalence:
            raise ConfigError("data.prevalence needs two classes, and data.classes names more.")
        labels = cells.get_spellings()
        aliases = build_code_aliases(value_labels, labels)
        keys = [aliases.get(key, key) for key in map(normalize_label, data.classes)]
        if len(labels) > MAX_CLASSES:
            raise DataError(
                f"'{name}' has {len(labels):,} different values, which are too many to be classes: "
                f"the limit is {MAX_CLASSES}. Check data.target, or put the values in bands."
            )
        if len(keys) < 3 or len(set(keys)) < len(keys):
            raise ConfigError(
                "data.classes needs three or more different labels, not "
                f"{format_list(data.classes)}. For two classes, use data.positive."
            )
        if unknown_keys := [key for key in keys if key not in labels]:
            raise DataError(
                f"'{name}' has no label {format_list(unknown_keys)}. It has "
                f"{format_label_counts(cells)}."
            )
        if unlisted_labels := [label for key, label in labels.items() if key not in keys]:
            override = format_override("data.missing", [{name: unlisted_labels}])
            raise DataError(
                f"data.classes leaves out {format_list(unlisted_labels)}: '{name}' has "
                f"{format_label_counts(cells)}. Name every class, or leave those rows out with "
                f"{override}."
            )
        return MulticlassOutcome(name, {key: labels[key] for key in keys}, aliases)

    def match_target(self, name: str, cells: Cells) -> MulticlassOutcome:
        trained = self.outcome
        external_keys = {trained.aliases.get(key, key): key for key in cells.get_spellings()}
        if not external_keys.keys() >= trained.classes.keys():
            raise DataError(
                f"The model's classes are {format_list(trained.labels, MAX_CLASSES)}, and each "
                f"needs rows, but '{name}' has {format_label_counts(cells)}. If it has other "
                "labels, use data.recode."
            )
        classes = {external_keys[key]: label for key, label in trained.classes.items()}
        return MulticlassOutcome(name, classes)

    def get_negative_labels(self) -> dict[str, str]:
        return {}

    def describe_target(self, y: Array) -> str:
        labels = self.outcome.labels
        sizes = ", ".join(
            f"{label} ({count:,} rows, {format_percent(count / len(y))})"
            for label, count in zip(labels, self._count_classes(y), strict=True)
        )
        return f"Outcome '{self.outcome.name}' has {len(labels)} classes: {sizes}."

    def format_case_counts(self, y: Array) -> str:
        return "/".join(f"{count:,}" for count in self._count_classes(y))

    @property
    def case_names(self) -> str:
        return "/".join(self.outcome.labels)

    def select_strata(self, y: Array) -> list[int]:
        """Return every class, rarest first."""
        return list(np.argsort(np.bincount(y), kind="stable"))

    def encode_one_vs_rest(self, y: Array) -> list[Array]:
        return [(y == index).astype(int) for index in range(len(self.outcome.labels))]

    def get_binary_methods(self, y: Array, method: Method) -> list[Method]:
        """Return `method` for each class, without its sampler for a class in `BALANCED_RANGE`."""
        without_sampler = method.model_copy(update={"sampler": OFF})
        low, high = BALANCED_RANGE
        proportions = self._count_classes(y) / len(y)
        return [
            without_sampler if low <= proportion <= high else method for proportion in proportions
        ]

    def join_models(
        self,
        models: Sequence[RiskModel],
        schema: Schema,
        method: Method,
        y: Array,
        inner: CalibrationData,
    ) -> RiskModel:
        calibrator = MulticlassCalibrator(tuple(model.binary_calibrator for model in models))
        if method.threshold.method == "prevalence":
            priors = self._count_classes(y) / len(y)
        else:
            priors = np.ones(len(models)) / len(models)
        return RiskModel(
            schema,
            OneVsRestPredictor([model.predictor for model in models]),
            fit_joint_calibration(calibrator, inner),
            MulticlassDecisionRule(priors.tolist()),
        )

    @property
    def parameter_prefixes(self) -> list[str]:
        return [f"{key}." for key in self.class_keys]

    @property
    def class_keys(self) -> list[str]:
        return make_class_keys(self.outcome.labels)

    @property
    def class_cells(self) -> list[dict[str, str]]:
        return [{"class": label} for label in self.outcome.labels]

    def format_message_prefixes(self, y: Array) -> list[str]:
        return [
            f"For '{label}' ({count:,} rows) against the rest: "
            for label, count in zip(self.outcome.labels, self._count_classes(y), strict=True)
        ]

    def describe_decisions(self, model: RiskModel, decisions: Array) -> str:
        counts = zip(self._count_classes(decisions), self.outcome.class_descriptions, strict=True)
        summary = ", ".join(f"{count:,} {description}" for count, description in counts)
        return f"{summary}. It names {model.threshold.describe(model.calibrator)}"

    @classmethod
    def matches_predictions(cls, frame: pd.DataFrame) -> bool:
        return "risk" not in frame  # there is a column for each class instead

    def make_predictions(
        self, keys: RowKeys, y: Array, output: ModelOutput, sampling: SamplingDesign, train_y: Array
    ) -> MulticlassPredictions:
        return MulticlassPredictions(*keys, y, *output, labels=self.outcome.labels)

    @property
    def performance_class(self) -> type[MulticlassPerformance]:
        return MulticlassPerformance

    def compute_roc_auc(self, y: Array, output: ModelOutput) -> float:
        return float(MulticlassMetricInputs(y, output.risk, output.decision).roc_auc()[0])

    def _count_classes(self, y: Array) -> Array:
        return np.bincount(y, minlength=len(self.outcome.labels))


def fit_joint_calibration(
    calibrator: MulticlassCalibrator, inner: CalibrationData
) -> MulticlassCalibrator:
    """Correct the bias that normalising to a sum of 1 causes in one-vs-rest calibrated risks.

    Normalisation shrinks the best-predicted class the most. A factor per class restores its
    expected count, and a common power restores the spread. Heterogeneous folds would bias the
    power downwards, so it is then fixed at 1.

    Args:
        calibrator: The per-class calibrators, with no correction.
        inner: The out-of-fold rows; `raw` has shape (rows, classes).
    """
    class_count = inner.raw.shape[1]
    if calibrator.method == "none" or len(np.unique(inner.y)) < class_count:
        return calibrator
    log_risks = np.log(calibrator(inner.raw))
    observed = np.eye(class_count)[inner.y]
    prior_precisions = np.r_[POWER_PRIOR_STRENGTH, np.full(class_count, 0.01)]

    def compute_loss(coefficients: Array) -> tuple[float, Array]:  # power - 1, log factors
        log_probabilities = log_softmax(
            (1 + coefficients[0]) * log_risks + coefficients[1:], axis=1
        )
        residuals = np.exp(log_probabilities) - observed
        gradient = (
            np.r_[np.sum(residuals * log_risks), residuals.sum(axis=0)]
            + prior_precisions * coefficients
        )
        loss = prior_precisions @ coefficients**2 / 2 - np.sum(observed * log_probabilities)
        return float(loss), gradient

    power_bounds = (0, 0) if inner.has_heterogeneous_folds else (-0.5, 2)
    bounds = [power_bounds, *[(None, None)] * class_count]
    power_offset, *log_factors = minimize(
        compute_loss, np.zeros(1 + class_count), jac=True, method="L-BFGS-B", bounds=bounds
    ).x
    return replace(calibrator, power=float(1 + power_offset), factors=np.exp(log_factors).tolist())
