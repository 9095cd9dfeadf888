"""Column names and recognition of the Pima (Akimel O'odham) table. No rows are included."""

from dataclasses import replace

import numpy as np
import pandas as pd

from diabetes.cohort.cohort import Cohort, hash_arrays
from diabetes.errors import DataError, format_list
from diabetes.inference.cells import normalize_name
from diabetes.io.header import POSITIONAL_PREFIX

STATUS = (
    "The Pima rows were reportedly shared without informed consent, and the team that collected "
    "them has asked for redistribution to stop."
)
# Each Kaggle column name, with its aliases in OpenML, Weka, KEEL and R's mlbench and faraway.
SPELLINGS = {
    "Pregnancies": ("preg", "pregnant"),
    "Glucose": ("plas",),
    "BloodPressure": ("pres", "pressure", "diastolic"),
    "SkinThickness": ("skin", "triceps"),
    "Insulin": ("insu",),
    "BMI": ("mass",),
    "DiabetesPedigreeFunction": ("pedi", "pedigree"),
    "Age": (),
    "Outcome": ("class", "diabetes", "test"),
}
VALUES_DIGEST = "7cdcf70618c80eb0"


def rename_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with Kaggle's column names. The outcome column is optional."""
    if table.shape[1] in (8, 9) and table.columns.str.startswith(POSITIONAL_PREFIX).all():
        return table.set_axis(list(SPELLINGS)[: table.shape[1]], axis=1)
    standard_names = {
        normalize_name(alias): name
        for name, aliases in SPELLINGS.items()
        for alias in (name, *aliases)
    }
    if {"diastolic", "diabetes"} <= set(map(normalize_name, table.columns)):  # faraway's names
        standard_names["diabetes"] = "DiabetesPedigreeFunction"
    return table.rename(columns=lambda name: standard_names.get(normalize_name(name), name))


def standardize_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with Kaggle's column names and order. Each column must occur exactly once."""
    table = rename_columns(table)
    if invalid_names := [name for name in SPELLINGS if list(table.columns).count(name) != 1]:
        raise DataError(
            f"data=pima needs one column each for {format_list(invalid_names, 9)}. "
            "For another table use data=file data.target=COLUMN."
        )
    return table[[*SPELLINGS, *(name for name in table.columns if name not in SPELLINGS)]]


def hash_values(cohort: Cohort) -> str:
    """Return a digest that is invariant to row order, column order and zeros recoded as NaN."""
    values = np.nan_to_num(cohort.X).round(4)
    rows = np.column_stack([values[:, np.argsort(values.sum(axis=0))], cohort.y])
    return hash_arrays(rows[np.lexsort(rows.T)])


def is_pima(cohort: Cohort) -> bool:
    return hash_values(cohort) == VALUES_DIGEST


def recode_zeros(cohort: Cohort, missing: bool) -> Cohort:
    """Return the Pima `cohort` with impossible zeros as NaN if `missing`, and as 0 otherwise."""
    X = np.nan_to_num(cohort.X)
    if missing:  # only Pregnancies has valid zeros, and only its maximum is under 20
        is_missing = (X.max(axis=0) > 20) & (X == 0)
        X[is_missing] = np.nan
    return replace(cohort, X=X)
