"""The cohort: the encoded rows that designs split and learners fit, and their fingerprints."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from diabetes.errors import FitError
from diabetes.inference.cells import Array
from diabetes.inference.decision import ModelOutput
from diabetes.inference.schema import Schema
from diabetes.outcomes.base import OutcomeType, RowKeys
from diabetes.outcomes.registry import get_outcome_type
from diabetes.settings.data import Role
from diabetes.stats.predictions import BasePredictions
from diabetes.stats.sampling import SIMPLE_SAMPLING, SamplingDesign


@dataclass(frozen=True)
class Cohort:
    """Encoded predictors `X` and outcomes `y`. Every array has one entry for each row."""

    X: Array
    y: Array  # the class index
    patients: Array  # an anonymous id, shared by a patient's rows and their duplicates
    rows: Array  # the row's index in the user's table
    schema: Schema
    design_groups: Array | None = None  # fold group ids, if a group can hold several patients
    sites: Array | None = None  # indices into `site_names`, if data.site is set
    site_names: tuple[str, ...] = ()
    dates: Array | None = None  # in days, if data.date is set
    sampling: SamplingDesign = SIMPLE_SAMPLING  # how the rows were drawn from the population

    def __len__(self) -> int:
        return len(self.y)

    def take(self, index: Array) -> Cohort:
        """Return the rows that `index`, a mask or an array of indices, selects."""
        arrays: dict[str, Any] = {
            name: values[index]
            for name, values in vars(self).items()
            if isinstance(values, np.ndarray)
        }
        return replace(self, **arrays)

    @property
    def outcome_type(self) -> OutcomeType:
        return get_outcome_type(self.schema.outcome)

    @property
    def one_vs_rest(self) -> list[Cohort]:
        """One binary cohort for each model to fit: this one, or each class against the rest."""
        outcomes = self.schema.outcome.one_vs_rest
        targets = self.outcome_type.encode_one_vs_rest(self.y)
        return [
            replace(self, y=y, schema=replace(self.schema, outcome=outcome))
            for y, outcome in zip(targets, outcomes, strict=True)
        ]

    def count_classes(self, rows: Array | slice = slice(None)) -> Array:
        """Return the number of `rows` in each class."""
        return np.bincount(self.y[rows], minlength=len(self.schema.outcome.labels))

    def describe_counts(self, rows: Array | slice = slice(None)) -> str:
        """Format the class counts of `rows`, as in "8 negative and 2 positive"."""
        counts = zip(self.count_classes(rows), self.schema.outcome.class_descriptions, strict=True)
        *leading, last = (f"{count:,} {description}" for count, description in counts)
        return f"{', '.join(leading)} and {last}"

    @property
    def fold_groups(self) -> Array:
        """Each row's group id. A group stays in one fold, and never splits a patient."""
        return self.patients if self.design_groups is None else self.design_groups

    @property
    def is_grouped(self) -> bool:
        """Whether any patient has several rows."""
        return len(np.unique(self.patients)) < len(self)

    @property
    def has_fold_groups(self) -> bool:
        """Whether any fold group has several rows."""
        return len(np.unique(self.fold_groups)) < len(self)

    @property
    def roles(self) -> dict[Role, Array]:
        """The rows' sites and dates, for those of data.site and data.date that are set."""
        columns: dict[Role, Array | None] = {"site": self.sites, "date": self.dates}
        return {role: values for role, values in columns.items() if values is not None}

    @property
    def population_prevalence(self) -> float:
        """The prevalence in the target population."""
        return self.sampling.get_population_prevalence(self.y)

    @property
    def log_odds_offset(self) -> float:
        """The population's log-odds of the outcome minus the log-odds in these rows."""
        return self.sampling.compute_log_odds_offset(self.y)

    def get_indices(self, rows: Array) -> Array:
        """Return the indices in this cohort of `rows`, which are indices in the user's table."""
        order = np.argsort(self.rows)
        return np.asarray(order[np.searchsorted(self.rows, rows, sorter=order)])

    def make_predictions(
        self,
        scores: ModelOutput,
        repeat: int = 0,
        fold: int | Array = 0,
        train: Cohort | None = None,
    ) -> BasePredictions:
        """Pair these rows with a model's output for them.

        Args:
            scores: The model's output.
            repeat: The cross-validation repeat.
            fold: The fold of all the rows, or of each.
            train: The cohort whose outcomes determine any row weights; by default, this one.

        Raises:
            FitError: If any risk is not finite.
        """
        if not np.isfinite(scores.risk).all():
            raise FitError("The model gave scores that are not finite. Try another model.")
        folds = np.full(np.shape(fold) or len(self), fold)
        keys = RowKeys(self.rows, self.patients, np.full(len(self), repeat), folds)
        train_y = (train or self).y
        return self.outcome_type.make_predictions(keys, self.y, scores, self.sampling, train_y)

    @property
    def fingerprint(self) -> str:
        """A hash of the values, independent of column names, spellings and the file format."""
        categories = np.array(self.schema.get_indices("category"))
        return hash_arrays(self.X, self.y, self.patients, categories, *self.roles.values())


def normalize_floats(values: Array) -> Array:
    """Return `values` as little-endian floats, with one bit pattern for zero and one for NaN."""
    floats = np.asarray(values, dtype="<f8") + 0.0
    return np.ascontiguousarray(np.where(np.isnan(floats), np.nan, floats))


def hash_arrays(*arrays: Array) -> str:
    """Return a 16-digit hexadecimal hash of the shapes and values of `arrays`."""
    hasher = hashlib.sha256()
    for array in arrays:
        hasher.update(str(array.shape).encode())
        hasher.update(normalize_floats(array).tobytes())
    return hasher.hexdigest()[:16]


def compute_row_digests(X: Array, size: int = 8, key: bytes = b"") -> Array:
    """Hash each row of `X` to `size` bytes under `key`, alike in every version and machine."""
    hashes = (
        hashlib.blake2b(row, digest_size=size, key=key).digest() for row in normalize_floats(X)
    )
    return np.fromiter((int.from_bytes(value) for value in hashes), np.uint64, len(X))
