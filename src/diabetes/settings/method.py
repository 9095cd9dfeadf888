"""Settings that determine a run's predictions."""

from typing import Any, Literal, Self

from pydantic import Field, FiniteFloat, model_validator

from diabetes.settings.base import Option, Proportion, Seed, Settings

STEPS = ("preprocess", "sampler", "features", "model")

MetricName = Literal[
    "accuracy",
    "balanced_accuracy",
    "precision",
    "recall",
    "specificity",
    "npv",
    "f1",
    "f1_weighted",
    "mcc",
    "roc_auc",
    "average_precision",
    "brier",
    "log_loss",
]

Params = dict[str, Any]  # tuned values, named like `model.max_depth`


def _is_tune(value: Any) -> bool:
    return isinstance(value, str) and value == "tune"


class Range(Settings):
    """A parameter's search space: `choices`, or `low` to `high` (integers if both are `int`)."""

    low: int | float | None = None
    high: int | float | Literal["columns"] | None = None
    log: bool = False
    step: int | float | None = None
    choices: tuple[Any, ...] = ()

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.choices:
            return self
        if self.low is None or self.high is None:
            raise ValueError("give either choices, or low and high")
        if self.high != "columns" and self.low > self.high:
            raise ValueError("low is above high")
        if self.log and (self.low <= 0 or self.step):
            raise ValueError("a log range needs low above 0, and no step")
        return self

    def __str__(self) -> str:
        return " or ".join(map(str, self.choices)) or f"{self.low} to {self.high}"

    def __contains__(self, value: Any) -> bool:
        if self.choices or self.low is None or not isinstance(value, int | float):
            return value in self.choices
        step_count = (value - self.low) / (self.step or 1)
        on_grid = not (self.step or self.is_whole) or abs(step_count - round(step_count)) < 1e-9
        return on_grid and isinstance(self.high, int | float) and self.low <= value <= self.high

    @property
    def is_whole(self) -> bool:
        return not self.choices and isinstance(self.low, int) and isinstance(self.high, int)


class Step(Option):
    """A preprocessor, sampler, selector or model.

    Attributes:
        target: A built-in's stable name or an import path. None disables the step.
        params: The constructor's arguments. The value `tune` leaves one to be searched.
        space: The search range of each tunable parameter.
        max_rows: The largest table that the step accepts.
        instead: The alternative that the error suggests for a larger table.
        instance: An estimator object passed to `evaluate`, which is cloned in place of `target`.
    """

    target: str | None = Field(alias="_target_")
    params: dict[str, Any] = {}
    space: dict[str, Range] = {}
    max_rows: int | None = None
    instead: str | None = None
    instance: Any = Field(default=None, exclude=True)

    @model_validator(mode="after")
    def _check_tuned_keys(self) -> Self:
        for key, value in self.params.items():
            if _is_tune(value) and key not in self.space:
                raise ValueError(f"params.{key} is 'tune', but space has no range for {key}")
        return self

    @property
    def pinned(self) -> dict[str, Any]:
        """The `params` that have a fixed value."""
        return {key: value for key, value in self.params.items() if not _is_tune(value)}

    @property
    def searched(self) -> dict[str, Range]:
        """The ranges in `space` whose parameter has no fixed value."""
        return {key: bounds for key, bounds in self.space.items() if key not in self.pinned}


OFF = Step(name="none", _target_=None)


class Model(Step):
    """The model's step, and the learner that tunes and fits it."""

    learner: str = "tuned_estimator"
    start: tuple[dict[str, Any], ...] = ()  # the first trials' values
    flag_gaps: bool = False  # add missing-value indicators
    inner_most: dict[str, int] = {}  # upper limits on fixed `params` in the inner folds
    search_rate: float | None = Field(default=None, gt=0)  # trials' maximum learning rate
    members: dict[str, Member] = {}  # of a blend
    # Defaults that conf/tuning interpolates. The effective values are in `Method.tuning`.
    tuning: dict[str, Any] = Field(default={}, exclude=True)

    @model_validator(mode="after")
    def _check_blend_keys(self) -> Self:
        keys = [*(f"params.{key}" for key in self.params), *(f"space.{key}" for key in self.space)]
        if self.members and (keys or self.target):
            raise ValueError(describe_invalid_blend_key(f"model.{(keys or ['_target_'])[0]}"))
        return self


def describe_invalid_blend_key(key: str) -> str:
    """Return the error message for setting `key`, a single model's key, on a blend."""
    return (
        f"{key} belongs to a single model, but model=auto, the default, is a blend. Add model=gb "
        "or another model's name, or set a member's key under model.members"
    )


class Member(Model):
    """One model of a blend."""

    name: str = ""  # its key in `members` identifies it
    prior: float = Field(default=1.0, gt=0)


class CV(Option):
    """The validation design, and its outer and inner folds."""

    outer_folds: int = Field(default=5, ge=2)
    inner_folds: int = Field(default=5, ge=2)
    repeats: int = Field(default=1, ge=1, le=100)
    stratified: bool = True
    test_share: Proportion | None = None
    gap_days: int = Field(default=0, ge=0, le=36_500)
    design: str = Field(
        default_factory=lambda values: "holdout" if values.get("test_share") else "kfold"
    )
    params: dict[str, Any] = {}  # for a custom design


class Tuning(Option):
    method: Literal["tpe", "random", "none"]
    trials: int = Field(default=30, ge=1)
    metric: MetricName = "roc_auc"
    warmup: int = Field(default=10, ge=1)  # the number of random trials before TPE starts
    prune: bool = True
    max_rows: int = Field(default=10_000, ge=100)


class Calibration(Option):
    method: Literal["sigmoid", "isotonic", "none"]


class Threshold(Option):
    method: Literal["prevalence", "model", "youden", "f1", "mcc", "sensitivity", "risk", "cutoff"]
    target: float = Field(default=0.9, gt=0, le=1)
    value: FiniteFloat | str | None = 0.2  # a risk; for `cutoff`, a score's value or label

    @model_validator(mode="after")
    def _check_risk_value(self) -> Self:
        is_risk = isinstance(self.value, float) and 0 < self.value < 1
        if self.method != "cutoff" and not is_risk:
            raise ValueError(f"value must be a risk between 0 and 1, not {self.value}")
        return self


class Method(Settings):
    """All settings, except the data's, that determine a run's predictions.

    Run fingerprints omit values that equal a field's default. So a new field's default must keep
    the earlier behaviour, and a default never changes: change the value in conf/ instead.
    """

    preprocess: Step
    sampler: Step
    features: Step
    model: Model
    cv: CV
    tuning: Tuning
    calibration: Calibration
    threshold: Threshold
    seed: Seed

    @property
    def steps(self) -> dict[str, Step]:
        return {group: getattr(self, group) for group in STEPS}

    @property
    def space(self) -> dict[str, Range]:
        """The searched parameters, named like `model.max_depth`."""
        if self.tuning.method == "none":
            return {}
        return {
            f"{group}.{key}": bounds
            for group, step in self.steps.items()
            for key, bounds in step.searched.items()
        }

    @property
    def needs_inner_folds(self) -> bool:
        learns_threshold = self.threshold.method not in ("prevalence", "model", "risk", "cutoff")
        selects_model = bool(self.space or self.model.members)
        return selects_model or self.calibration.method != "none" or learns_threshold

    @property
    def ranking_metric(self) -> MetricName:
        """ROC AUC, as in `compare`, unless the user has overridden `tuning.metric`."""
        default_metric = self.model.tuning.get("metric", "roc_auc")
        return "roc_auc" if self.tuning.metric == default_metric else self.tuning.metric

    @property
    def label(self) -> str:
        return f"{self.sampler.name}-{self.model.name}"
