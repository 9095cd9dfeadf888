"""The learner for an existing clinical score in the table, which is calibrated but not fitted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import ValidationError
from scipy.special import expit, logit
from scipy.stats import mannwhitneyu

from diabetes.cohort.cohort import Cohort
from diabetes.errors import ConfigError, format_list
from diabetes.inference.additive import AdditivePredictor, LabelTerm, NumberTerm, Term
from diabetes.inference.cells import NUMBER, Array, normalize_label
from diabetes.inference.codings import NO, YES
from diabetes.inference.decision import DecisionThreshold
from diabetes.inference.schema import RARE, Column
from diabetes.learners.base import FitResult
from diabetes.overrides import format_override
from diabetes.settings.base import Names, Settings, Text
from diabetes.settings.method import Method
from diabetes.tuning.results import OutOfFoldScores, Search, SearchResult

LOG_ODDS_GRID = np.linspace(-14, 14, 225)  # tabulates a score that is a probability
RISK_UNITS = {"probability": 1.0, "percent": 100.0}  # each unit's value for a certain outcome
DIRECTION_TEST_ALPHA = 0.01  # of the one-sided test that cases have lower scores
CUTOFF_TOLERANCE = 1e-12  # relative; keeps the cut-off itself flagged despite rounding errors
# Labels whose order needs no `model.params.order`, in ranks of increasing risk.
STANDARD_SCALES = (
    (NO, YES),
    (("negative", "neg", "-"), ("positive", "pos", "+")),
    (("normal",), ("abnormal",)),
    (("absent",), ("present",)),
    (("very low",), ("low",), ("medium", "moderate", "intermediate"), ("high",), ("very high",)),
)


class ScoreOptions(Settings):
    """The `model.params` of model=score."""

    column: Text
    direction: Literal["increasing", "decreasing"] | None = None
    order: Names = ()
    unit: Literal["probability", "percent", "points"] | None = None

    @property
    def sign(self) -> int:
        return -1 if self.direction == "decreasing" else 1


@dataclass(frozen=True)
class ExistingScore:
    """A `Learner` that ranks rows by one column, which its config makes the only predictor."""

    method: Method
    gives_margin = False
    needs_two_classes = True

    @property
    def searches(self) -> Sequence[Search]:
        return []

    @property
    def options(self) -> ScoreOptions:
        try:
            return ScoreOptions.model_validate(self.method.model.params)
        except ValidationError as error:
            problem = error.errors()[0]
            raise ConfigError(f"model.params.{problem['loc'][0]}: {problem['msg']}.") from None

    @property
    def gives_own_risks(self) -> bool:
        """Whether raw scores are the published risks, rather than an arbitrary rescaling."""
        return self.options.unit in RISK_UNITS

    def resolve_defaults(self, cohort: Cohort) -> Method:
        """Return `method` with its default unit and cut-off computed from the scores in `cohort`.

        No outcome is read, so every fold can use the same cut-off without optimism.
        """
        method = self.method
        (column, *other_columns) = cohort.schema.columns
        if other_columns or method.sampler.target or method.features.target:
            raise ConfigError(
                "model=score takes one column as it is, so it goes with no sampler, features or "
                "data.predictors. Remove those settings."
            )
        values = self._get_values(cohort)
        values = values[~np.isnan(values)]
        unit = self._resolve_unit(column, values)
        model = method.model.model_copy(update={"params": method.model.params | {"unit": unit}})
        threshold = method.threshold
        if threshold.method == "cutoff" and threshold.value is None:
            threshold = threshold.model_copy(update={"value": self._compute_cutoff(column, values)})
        return method.model_copy(update={"model": model, "threshold": threshold})

    def check(self, cohort: Cohort, class_counts: Array) -> None:
        """Raise `ConfigError` if the calibration, cut-off or direction does not suit the score."""
        (column,) = cohort.schema.columns
        method = self.method
        if method.calibration.method == "none" and not self.gives_own_risks:
            raise ConfigError(f"'{column.name}' is not a probability. Use calibration=sigmoid.")
        if method.calibration.method == "none" and cohort.sampling.prevalence:
            raise ConfigError(
                f"With calibration=none, data.prevalence would shift the risks in '{column.name}'. "
                "Use calibration=sigmoid, which also reports the score's own calibration."
            )
        if method.threshold.method == "cutoff":
            self._encode_cutoff(column)
        if self.options.direction is None:
            self._check_direction(cohort)

    def fit(self, train: Cohort, results: Sequence[SearchResult]) -> FitResult:
        """Build the predictor. No ranking is learned, so all of `train` counts as out-of-fold."""
        resolved = ExistingScore(self.resolve_defaults(train))
        predictor = AdditivePredictor(0.0, [resolved._build_term(train)])
        raw = predictor.predict_raw(train.X)
        row_indices = np.arange(len(train))
        threshold = None
        if self.method.threshold.method == "cutoff":
            cutoff = np.array([[resolved._encode_cutoff(train.schema.columns[0])]])
            threshold = DecisionThreshold(
                predictor.predict_raw(cutoff).item() * (1 - CUTOFF_TOLERANCE)
            )
        return FitResult(
            predictor,
            OutOfFoldScores(row_indices, np.zeros_like(row_indices), raw),
            raw,
            fixed_threshold=threshold,
        )

    def describe(self) -> str:
        order = "reversed" if self.options.sign < 0 else "as given"
        return (
            f"No classifier was fitted: rows were ranked by '{self.options.column}' {order}, and "
            "a missing score counted as the training rows' median."
        )

    def get_label_ranks(self, column: Column) -> dict[str, int]:
        """Return the rank of each label key of `column`, from 0 for the lowest score.

        Raises:
            ConfigError: Neither `order`, a numeric order nor a standard scale covers every label.
        """
        keys = [key for key, label in column.levels.items() if label != RARE]
        scales: Sequence[Sequence[Sequence[str]]] = STANDARD_SCALES
        if order := self.options.order:
            scales = [[(normalize_label(label),) for label in order]]
        elif all(NUMBER.fullmatch(key) for key in keys):
            scales = [[(key,) for key in sorted(keys, key=float)]]
        for scale in scales:
            ranks = {key: rank for rank, synonyms in enumerate(scale) for key in synonyms}
            if all(normalize_label(key) in ranks for key in keys):
                used_ranks = sorted({ranks[normalize_label(key)] for key in keys})
                return {key: used_ranks.index(ranks[normalize_label(key)]) for key in keys}
        raise ConfigError(
            f"'{column.name}' holds labels whose order is not known: {format_list(column.labels)}. "
            "List them all from the lowest risk to the highest, in the form "
            f"{format_override('model.params.order', column.labels[:10])}."
        )

    def _get_code_ranks(self, column: Column) -> Array:
        """Return the rank of each code. The last entry, for code -1, and rare labels are NaN."""
        ranks = self.get_label_ranks(column)
        return np.array([*(ranks.get(key, np.nan) for key in column.levels), np.nan])

    def _get_values(self, cohort: Cohort) -> Array:
        """Return each row's number, or its label's rank; NaN where missing."""
        (column,) = cohort.schema.columns
        values = cohort.X[:, 0]
        if column.kind != "number":
            return np.asarray(
                self._get_code_ranks(column)[np.nan_to_num(values, nan=-1).astype(int)]
            )
        if self.options.order:
            raise ConfigError(
                f"model.params.order is for labels, but '{column.name}' holds numbers. To reverse "
                "them, use model.params.direction=decreasing."
            )
        return np.asarray(values)

    def _resolve_unit(self, column: Column, values: Array) -> str:
        def is_within(limit: float) -> bool:
            return column.kind == "number" and bool(np.all((values >= 0) & (values <= limit)))

        unit = self.options.unit or ("probability" if is_within(1) else "points")
        if unit in RISK_UNITS and not is_within(RISK_UNITS[unit]):
            raise ConfigError(
                f"model.params.unit={unit} needs numbers from 0 to {RISK_UNITS[unit]:g}, and "
                f"'{column.name}' has other values."
            )
        return unit

    def _compute_cutoff(self, column: Column, values: Array) -> float | str:
        """Return the mean of `values`, rounded towards higher risk for integers and labels."""
        if not len(values):
            raise ConfigError(f"'{column.name}' has no value that model=score can use.")
        mean = float(values.mean())
        sign = self.options.sign
        if np.any(values % 1):
            return round(mean, 1 - math.floor(math.log10(values.std() or 1)))
        cutoff = sign * math.ceil(sign * mean)
        if column.kind == "number":
            return float(cutoff)
        ranks = self.get_label_ranks(column)
        return next(column.levels[key] for key, rank in ranks.items() if rank == cutoff)

    def _encode_cutoff(self, column: Column) -> float:
        """Return `threshold.value` in the encoding of `column` in `Cohort.X`."""
        value = self.method.threshold.value
        if column.kind == "number":
            if not isinstance(value, float):
                raise ConfigError(
                    f"threshold.value={value} must be a number, as '{column.name}' is."
                )
            return value
        keys = [normalize_label(key) for key in column.levels]
        if (key := normalize_label(str(value))) not in keys:
            raise ConfigError(
                f"threshold.value={value} is not a label of '{column.name}', which has "
                f"{format_list(column.labels)}."
            )
        return float(keys.index(key))

    def _check_direction(self, cohort: Cohort) -> None:
        """Raise `ConfigError` if cases have significantly lower scores (Mann-Whitney U test)."""
        values = self._get_values(cohort)
        cases, controls = (values[~np.isnan(values) & (cohort.y == label)] for label in (1, 0))
        if not (len(cases) and len(controls)):
            return
        test = mannwhitneyu(cases, controls, alternative="less", method="asymptotic")
        if test.pvalue < DIRECTION_TEST_ALPHA:
            raise ConfigError(
                f"Cases have lower values of '{self.options.column}' than the other rows (ROC AUC "
                f"{test.statistic / len(cases) / len(controls):.3f}). If a lower value means a "
                "higher risk, add model.params.direction=decreasing. Otherwise check "
                "data.positive, or add model.params.direction=increasing to score it as it is."
            )

    def _build_term(self, train: Cohort) -> Term:
        """Return the score as a log-odds term that increases with risk.

        A probability maps to its logit, another number to one unit per standard deviation, and a
        label to its rank. A missing value maps to the median of `train`.
        """
        (column,) = train.schema.columns
        options = self.options
        values = self._get_values(train)
        values = values[~np.isnan(values)]
        median = float(np.median(values))
        standard_deviation = float(values.std()) or 1.0
        if column.kind != "number":
            ranks = np.nan_to_num(self._get_code_ranks(column), nan=median)
            *log_odds, missing = (options.sign * ranks).tolist()
            return LabelTerm(column.name, [*column.levels.values()], log_odds, missing, missing)
        if options.unit in RISK_UNITS:
            risks = RISK_UNITS[options.unit] * expit(LOG_ODDS_GRID)
            score_log_odds = options.sign * LOG_ODDS_GRID
            missing = float(np.interp(median, risks, score_log_odds))
            return NumberTerm(column.name, risks.tolist(), score_log_odds.tolist(), missing)
        centre = float(logit(train.y.mean()))
        knots = [median, median + standard_deviation]
        return NumberTerm(column.name, knots, [centre, centre + options.sign], centre, "line")
