"""A model's input columns and outcome, and the encoding of raw rows as a numeric matrix."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd

from .cells import Array, Cells, normalize_label, normalize_name, normalize_text
from .codings import NO, YES, resolve_labels

ColumnKind = Literal["number", "binary", "category"]
MAX_ONE_HOT_LABELS = 25
RARE = "(rare)"  # the placeholder of a label that is not stored; its key matches no cell


class SchemaError(ValueError):
    """The rows do not match the schema. The message names columns, never a row's values."""


class EncodedColumn(NamedTuple):
    """One encoded column, with per-row masks of the cells that could not be encoded reliably."""

    values: Array  # numbers, or label codes; NaN where missing
    unknown: Array  # where a cell holds something that is neither missing nor known
    ambiguous: Array | bool = False  # where it is unknown because two codings fit the column
    assumed: Array | bool = False  # where it was read as a label, but could be a code


@dataclass(frozen=True)
class Limits:
    """The valid range of a numeric column, and the central range of its training values."""

    floor: float  # a row below the floor or above the ceiling gets no risk
    ceiling: float
    low_percentile: float  # the 1st and 99th percentiles
    high_percentile: float

    @classmethod
    def from_values(cls, values: Array) -> Limits:
        """Extend the range of the training `values` by a margin proportional to each tail.

        Laboratory values are skewed, so the tails differ. The lower margin is narrower, because a
        wrong unit often makes a value a few times too small, which is still near the minimum.
        benchmarks/withheld.py measures how many valid rows these limits withhold.
        """
        low, low_percentile, median, high_percentile, high = np.nanquantile(
            values, [0, 0.01, 0.5, 0.99, 1]
        ).tolist()
        min_margin = (high - low) / 20  # for a tail of length 0, as when the median is the minimum
        floor = low - max((median - low) / 4, min_margin if low <= 0 else min(min_margin, low / 10))
        ceiling = high + max(high - median, min_margin)
        return cls(
            max(floor, low / 2) if low > 0 else floor, ceiling, low_percentile, high_percentile
        )


@dataclass(frozen=True)
class Column:
    """One input column: its type, labels, missing value codes and training range."""

    name: str
    kind: ColumnKind
    levels: dict[str, str]  # label key to spelling, in code order; empty for numbers
    zero_is_missing: bool = False
    low: float = 0.0  # a number's training range
    high: float = 0.0
    title: str = ""  # for display; by default, the name
    limits: Limits | None = None  # for numbers
    missing: tuple[str, ...] = ()  # this column's missing value codes
    # From a file's value labels: code to label key or, for a numeric column, label to code.
    aliases: dict[str, str] = field(default_factory=dict)
    exact: bool = False  # labels are case-sensitive
    rare_proportion: float = 0.0  # of non-missing training cells, those with an unstored label
    typical: float | None = None  # the median, or the most frequent label's code

    def __post_init__(self) -> None:
        object.__setattr__(self, "title", self.title or self.name)

    @property
    def labels(self) -> list[str]:
        """The stored labels, without the `RARE` placeholders."""
        return [label for label in self.levels.values() if label != RARE]

    @property
    def is_target_encoded(self) -> bool:
        """Whether the column has too many labels to give each its own 0/1 column."""
        return self.kind == "category" and len(self.labels) > MAX_ONE_HOT_LABELS

    def set_typical_value(self, values: Array) -> Column:
        """Return a copy whose `typical` is the median, or the modal code, of training `values`."""
        observed = values[~np.isnan(values)]
        if self.kind == "number":
            return replace(self, typical=float(np.quantile(observed, 0.5, method="lower")))
        return replace(self, typical=float(np.bincount(observed.astype(int)).argmax()))

    def read(self, cells: Cells) -> EncodedColumn:
        """Encode `cells` as numbers or label codes.

        In a category, an unknown label gets code -1, like the rare labels. In a numeric or binary
        column an unknown value becomes NaN, unless one of the two binary labels is `RARE`.
        """
        if self.zero_is_missing:
            cells = cells.mask_values(cells.numbers == 0)
        if self.kind == "number":
            values = self._encode_numbers(cells)
            return EncodedColumn(values, (cells.codes >= 0) & np.isnan(values))
        resolved = resolve_labels(
            replace(cells, exact=self.exact), self.levels, self.aliases, self.rare_proportion > 0
        )
        values = cells.expand_to_rows(resolved.indices)
        unknown = values < 0
        if self.kind == "binary":
            labels = list(self.levels.values())
            values[unknown] = labels.index(RARE) if RARE in labels else np.nan
        ambiguous = cells.expand_to_rows(resolved.is_ambiguous) == 1
        return EncodedColumn(
            values, unknown, ambiguous, cells.expand_to_rows(resolved.is_assumed) == 1
        )

    def _encode_numbers(self, cells: Cells) -> Array:
        numbers = cells.parse_detection_limits().numbers
        for index in np.flatnonzero(cells.is_text):
            numbers[index] = self.aliases.get(
                normalize_label(cells.distinct[index]), numbers[index]
            )
        return cells.expand_to_rows(numbers)


class BaseOutcome(ABC):
    """An outcome column, as a model stores it. Each subclass is a frozen dataclass."""

    kind: ClassVar[str]  # the key of every registry of outcome types, and `type` in model.json

    name: str
    aliases: dict[str, str]  # code to label key

    @property
    @abstractmethod
    def levels(self) -> dict[str, str]:
        """The spelling of every label, by key, in the order of the classes."""

    @property
    @abstractmethod
    def labels(self) -> tuple[str, ...]:
        """One label for each class."""

    @property
    @abstractmethod
    def codes(self) -> dict[str, int]:
        """The class index of each label key."""

    @property
    @abstractmethod
    def class_descriptions(self) -> tuple[str, ...]:
        """The adjective for each class's rows in messages."""

    @property
    @abstractmethod
    def class_names(self) -> tuple[str, ...]:
        """Class names that are meaningful without the column's name beside them."""

    @property
    @abstractmethod
    def one_vs_rest(self) -> tuple[Outcome, ...]:
        """The binary outcomes to fit a model for."""

    @property
    @abstractmethod
    def risk_shape(self) -> tuple[int, ...]:
        """The shape of one row's risk, and of its raw score."""

    @property
    def has_single_risk(self) -> bool:
        """Whether each row's risk is a scalar."""
        return not self.risk_shape

    @property
    @abstractmethod
    def risk_columns(self) -> list[str]:
        """The headers of the risks in a table of predictions."""

    @abstractmethod
    def to_class_probabilities(self, risk: Array) -> Array:
        """Return `risk` as a matrix with one column for each of `labels`."""

    @abstractmethod
    def describe_risk(self) -> str:
        """Return a noun phrase for what a model of this outcome returns."""


@dataclass(frozen=True)
class Outcome(BaseOutcome):
    """A binary outcome column, with the labels of its negative and its positive class."""

    kind = "binary"

    name: str
    negative: dict[str, str]  # label key to spelling
    positive: dict[str, str]
    aliases: dict[str, str] = field(default_factory=dict)

    @property
    def levels(self) -> dict[str, str]:
        return self.negative | self.positive

    @property
    def labels(self) -> tuple[str, ...]:
        return " or ".join(self.negative.values()), " or ".join(self.positive.values())

    @property
    def codes(self) -> dict[str, int]:
        return dict.fromkeys(self.negative, 0) | dict.fromkeys(self.positive, 1)

    @property
    def class_descriptions(self) -> tuple[str, ...]:
        return "negative", "positive"

    @property
    def class_names(self) -> tuple[str, ...]:
        if self.negative.keys() <= {*NO, "-1"} and self.positive.keys() <= set(YES):
            return f"no {self.name}", self.name
        negative, positive = self.labels
        if negative[:1].isalpha() and positive[:1].isalpha():
            return negative, positive
        return f"{self.name} {negative}", f"{self.name} {positive}"

    @property
    def one_vs_rest(self) -> tuple[Outcome, ...]:
        return (self,)

    @property
    def risk_shape(self) -> tuple[int, ...]:
        return ()

    @property
    def risk_columns(self) -> list[str]:
        return ["risk"]

    def to_class_probabilities(self, risk: Array) -> Array:
        return np.column_stack([1 - risk, risk])

    def describe_risk(self) -> str:
        return f"the risk that {self.name} is {self.labels[1]}"


@dataclass(frozen=True)
class MulticlassOutcome(BaseOutcome):
    """An outcome column with three or more classes of one label each."""

    kind = "multiclass"

    name: str
    classes: dict[str, str]  # label key to spelling, in the order of the class indices
    aliases: dict[str, str] = field(default_factory=dict)

    @property
    def levels(self) -> dict[str, str]:
        return self.classes

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.classes.values())

    @property
    def codes(self) -> dict[str, int]:
        return {key: code for code, key in enumerate(self.classes)}

    @property
    def class_descriptions(self) -> tuple[str, ...]:
        return tuple(f"'{label}'" for label in self.labels)

    @property
    def class_names(self) -> tuple[str, ...]:
        are_words = all(label[:1].isalpha() for label in self.labels)
        return self.labels if are_words else tuple(f"{self.name} {label}" for label in self.labels)

    @property
    def one_vs_rest(self) -> tuple[Outcome, ...]:
        outcomes = []
        for key, label in self.classes.items():
            rest = {other: spelling for other, spelling in self.classes.items() if other != key}
            outcomes.append(Outcome(self.name, rest, {key: label}))
        return tuple(outcomes)

    @property
    def risk_shape(self) -> tuple[int, ...]:
        return (len(self.classes),)

    @property
    def risk_columns(self) -> list[str]:
        return [f"risk_{label}" for label in self.labels]

    def to_class_probabilities(self, risk: Array) -> Array:
        return risk

    def describe_risk(self) -> str:
        return f"a risk for each class of {self.name} ({', '.join(self.labels)})"


@dataclass(frozen=True)
class Schema:
    """The input columns of a model, in the order of its encoded matrix, and its outcome."""

    columns: tuple[Column, ...]
    outcome: BaseOutcome
    missing: tuple[str, ...] = ()  # missing value codes that apply to every column
    max_missing: int | None = None  # a row with more missing values gets no risk; None if unknown

    def get_indices(self, kind: ColumnKind) -> list[int]:
        """Return the indices of the columns of type `kind`."""
        return [index for index, column in enumerate(self.columns) if column.kind == kind]

    def get_typical_row(self) -> Array | None:
        """Return the synthetic reference row of explanations, or None if it is not stored."""
        values = [column.typical for column in self.columns]
        return None if None in values else np.array(values)

    def iter_cells(self, rows: pd.DataFrame) -> Iterator[Cells]:
        """Yield the parsed cells of each schema column, matched by name in `rows`.

        Raises:
            SchemaError: A column is absent from `rows`, or its name is ambiguous.
        """
        matched_names = self.match_columns(rows.columns)
        absent_names = [
            column.name
            for column, name in zip(self.columns, matched_names, strict=True)
            if name is None
        ]
        if absent_names:
            raise SchemaError(
                f"The model needs columns that the table lacks: {', '.join(absent_names)}. "
                "If it has them under other names, rename them (data.rename={theirs:ours})."
            )
        for column, name in zip(self.columns, matched_names, strict=True):
            yield Cells.from_series(rows[name], (*self.missing, *column.missing))

    def match_columns(self, names: Collection[Any]) -> list[Any]:
        """Return the one of `names` that holds each of the model's columns, or None."""
        names_by_key = _index_names(*names)
        model_names = {column.name for column in self.columns}
        matches = []
        for column in self.columns:
            # A model of both `b` and `B` must not take one for the other.
            candidates = [
                name
                for name in names_by_key.get(normalize_name(column.name), [])
                if name == column.name or name not in model_names
            ]
            matches.append(find_column(candidates, column.name))
        return matches

    def mask_rare_codes(self, X: Array) -> Array:
        """Return the training matrix `X` with unstored labels coded -1, as in new rows."""
        X = X.copy()
        for index in self.get_indices("category"):
            rare_codes = np.flatnonzero(
                [label == RARE for label in self.columns[index].levels.values()]
            )
            X[np.isin(X[:, index], rare_codes), index] = -1
        return X


def find_column(columns: Collection[Any], name: str) -> Any:
    """Return the entry of `columns` that matches `name`, or None. An exact spelling has priority.

    Raises:
        SchemaError: Several entries match equally well.
    """
    names = columns.tolist() if isinstance(columns, pd.Index) else columns  # iterating is slow
    matches = _index_names(*names).get(normalize_name(name), [])
    matches = [
        column for column in matches if normalize_text(column) == normalize_text(name)
    ] or matches
    if len(matches) > 1:
        raise SchemaError(f"{len(matches)} columns are named '{name}'. Rename all but one.")
    return matches[0] if matches else None


@lru_cache(maxsize=16, typed=True)
def _index_names(*names: Any) -> dict[str, list[Any]]:
    """Group column names by `normalize_name`. Cached, as callers look up many columns."""
    names_by_key = defaultdict(list)
    for name in names:
        names_by_key[normalize_name(name)].append(name)
    return dict(names_by_key)
