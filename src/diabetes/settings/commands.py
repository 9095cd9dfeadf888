"""The top-level settings of each command, and the groups that several commands share."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from diabetes.settings.base import File, Names, Option, Seed, Settings, Text
from diabetes.settings.data import Data, NewTable
from diabetes.settings.method import Method, MetricName, Threshold, Tuning

RegisteredName = Annotated[Text | None, Field(alias="register", pattern=r"^[^/:]+$")]
Margin = Annotated[float, Field(ge=0, allow_inf_nan=False, strict=True)]


class Compute(Option):
    """Where tasks run: `n_jobs` local processes, or the Dask scheduler at `address`."""

    n_jobs: int = -1
    address: str | None = None

    @model_validator(mode="after")
    def _check_n_jobs(self) -> Self:
        if self.n_jobs == 0:
            raise ValueError("n_jobs is a number of workers, or -1 for all cores")
        return self


class Tracking(Settings):
    """The MLflow store and experiment."""

    uri: str | None = None
    experiment: Text = Field(default="diabetes", min_length=1)


class Train(Method):
    data: Data
    compute: Compute
    tracking: Tracking
    resume: bool = True
    margin: Margin | None = None
    child_runs: bool = False
    register_as: RegisteredName = None


def _reject_prevalence(data: Data) -> Data:
    if data.prevalence:
        raise ValueError("papers score the table as it is, so remove data.prevalence")
    return data


class Audit(Train):
    data: Annotated[Data, AfterValidator(_reject_prevalence)]
    output: File


class Paper(Settings):
    """A study to reproduce, with its `published` results."""

    name: Literal["purta2025", "toleva2025"]
    citation: str
    published: dict[str, Any]


class Reproduce(Settings):
    paper: Paper
    data: Annotated[Data, AfterValidator(_reject_prevalence)]
    compute: Compute
    tuning: Tuning
    tracking: Tracking
    seed: Seed
    splits: int = Field(ge=1, le=1000)
    output: File


class Compare(Settings):
    runs: Names
    filter: str | None
    metric: MetricName
    margin: Margin | None = None
    seed: Seed
    tracking: Tracking
    output: File


class Apply(Settings):
    """What `predict` and `update` share: a stored model, and a table to apply it to."""

    run: Text
    data: NewTable
    checks: Literal["all", "rows", "none"] = "all"
    tracking: Tracking


class Folds(Settings):
    outer_folds: int = Field(ge=2, le=100)


class Update(Apply):
    threshold: Threshold | None = None  # None keeps the parent model's rule
    cv: Folds
    seed: Seed
    register_as: RegisteredName = None


class Predict(Apply):
    explain: bool = False
    output: File


class App(Settings):
    run: Text
    port: int = Field(ge=1, le=65535)
    tracking: Tracking


class Export(Settings):
    run: Text
    tracking: Tracking
    output: File


class Ui(Settings):
    port: int = Field(ge=1, le=65535)
    sweep: Text | None = None
    tracking: Tracking


class Clean(Settings):
    tracking: Tracking


class Upload(Settings):
    path: File
    tracking: Tracking
