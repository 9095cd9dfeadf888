"""Assignment of each row's site and date from the `data.site` and `data.date` columns."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from diabetes.cohort.cohort import Cohort
from diabetes.cohort.dates import format_date_span, infer_date_unit, read_dates
from diabetes.cohort.load_log import LoadLog
from diabetes.cohort.type_inference import get_column_missing_codes, require_column
from diabetes.errors import ConfigError, DataError
from diabetes.inference.cells import Array, Cells, normalize_label
from diabetes.inference.schema import BaseOutcome, find_column
from diabetes.outcomes.registry import get_outcome_type
from diabetes.settings.data import Data, Role


@dataclass(frozen=True)
class RoleColumns:
    """The names of the site and date columns, which define folds and are never predictors."""

    names: dict[Role, str]
    data: Data

    @classmethod
    def from_settings(cls, rows: pd.DataFrame, data: Data) -> Self:
        """Resolve `data.site` and `data.date` in `rows`. Raise `ConfigError` if either has another
        use.
        """
        configured_names: dict[Role, str | None] = {"site": data.site, "date": data.date}
        names = {
            role: require_column(rows, name, role)
            for role, name in configured_names.items()
            if name
        }
        if data.date_order and not data.date:
            raise ConfigError("data.date_order does nothing without data.date. Name the dates.")
        names_by_key = {key: getattr(data, key) for key in ("predictors", "keep")}
        names_by_key |= {"target": [data.target], "group": [data.group]}
        for role, name in names.items():
            for key, key_names in names_by_key.items():
                if name in (find_column(rows.columns, other) for other in key_names if other):
                    raise ConfigError(
                        f"'{name}' is both data.{role} and in data.{key}. A {role} decides the "
                        f"folds, and is nothing else: take it out of data.{key}."
                    )
        return cls(names, data)

    @property
    def settings_without_roles(self) -> Data:
        """A copy of the settings with the site and date columns added to `data.drop`."""
        return self.data.model_copy(update={"drop": (*self.data.drop, *self.names.values())})

    def drop_unassigned_rows(
        self, rows: pd.DataFrame, y: Array, outcome: BaseOutcome, load_log: LoadLog
    ) -> tuple[pd.DataFrame, Array, dict[str, int]]:
        """Drop the rows without a site or date, since any of them could belong to the held-out
        fold.

        Returns:
            The remaining `rows` and `y`, and the number of dropped rows by reason.

        Raises:
            DataError: If over half of the rows, or a whole class, would be dropped.
        """
        excluded = {}
        outcome_type = get_outcome_type(outcome)
        class_names = outcome_type.case_names
        for role, name in self.names.items():
            is_missing = self._read_cells(rows, name).codes < 0
            dropped_counts = outcome_type.format_case_counts(y[is_missing])
            total_counts = outcome_type.format_case_counts(y)
            if is_missing.mean() > 0.5 or not np.isin(y, y[~is_missing]).all():
                raise DataError(
                    f"data.{role}: '{name}' is empty in {is_missing.sum():,} of {len(rows):,} "
                    f"rows, with {dropped_counts} of the {total_counts} {class_names}. Fill in "
                    f"each row's {role}."
                )
            if is_missing.any():
                load_log.notes.append(
                    f"Left out {is_missing.sum():,} row(s) with no '{name}', of which "
                    f"{dropped_counts} are {class_names}."
                )
                rows = rows[~is_missing]
                y = y[~is_missing]
                excluded[f"no {role}"] = int(is_missing.sum())
        return rows, y, excluded

    def assign(self, cohort: Cohort, rows: pd.DataFrame, load_log: LoadLog) -> Cohort:
        """Return `cohort` with the sites and dates that are read from `rows`."""
        if name := self.names.get("site"):
            cells = self._read_cells(rows, name)
            labels = dict(
                sorted(cells.get_spellings().items(), key=lambda item: _pad_numbers(item[0]))
            )
            if not 2 <= len(labels) <= len(rows) / 2:
                raise DataError(
                    f"data.site: '{name}' has {len(labels):,} value(s) in {len(rows):,} rows. Name "
                    "a column that divides the patients among two sites or more."
                )
            load_log.notes.append(f"'{name}' names {len(labels):,} sites, and is not a predictor.")
            sites = cells.encode_labels(labels).astype(int)
            cohort = replace(cohort, sites=sites, site_names=tuple(labels.values()))
        if name := self.names.get("date"):
            days = read_dates(name, self._read_cells(rows, name), self.data.date_order)
            span = format_date_span(days, infer_date_unit(days))
            load_log.notes.append(f"'{name}' dates the rows ({span}), and is not a predictor.")
            cohort = replace(cohort, dates=days)
        return cohort

    def _read_cells(self, rows: pd.DataFrame, name: str) -> Cells:
        table_codes = (normalize_label(code) for code in self.data.missing if isinstance(code, str))
        return Cells.from_series(
            rows[name], (*table_codes, *get_column_missing_codes(rows, self.data).get(name, ()))
        )


def _pad_numbers(label: str) -> str:
    """Zero-pad the numbers in `label`, so that "site 2" sorts before "site 10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), label)
