"""Site or date confounding: columns whose within-level ROC AUC is well below the overall one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np
import pandas as pd

from diabetes.caution import Caution
from diabetes.cohort.confounders import ConfounderCandidate
from diabetes.cohort.dataset import Dataset
from diabetes.cohort.leakage.column_proxies import MIN_LEAKAGE_AUC
from diabetes.cohort.target import format_class_prefixes
from diabetes.designs.base import CV_OPTION_BY_ROLE
from diabetes.inference.cells import Array
from diabetes.inference.codings import NO, YES
from diabetes.inference.schema import Schema
from diabetes.overrides import format_override
from diabetes.stats.predictions import BasePredictions, Predictions
from diabetes.stats.roc import compute_stratified_roc_auc

MIN_AUC_DROP = 0.02
MIN_AUC_DROP_WITHOUT_EVIDENCE = 0.03  # for a column that does not otherwise resemble a site or date
MAX_ROWS = 20_000


@dataclass(frozen=True)
class Confounder:
    """A column whose within-level ROC AUC is well below the overall ROC AUC."""

    column: ConfounderCandidate
    overall: float  # the ROC AUC over all pairs of a case and a non-case
    within: float  # the ROC AUC over the pairs that share a level of the column
    class_prefix: str = ""  # names the class of a multiclass outcome

    @property
    def auc_drop(self) -> float:
        return self.overall - max(self.within, 0.5)

    @property
    def min_auc_drop(self) -> float:
        return MIN_AUC_DROP if self.column.evidence else MIN_AUC_DROP_WITHOUT_EVIDENCE


def find_confounders(dataset: Dataset, held_out: BasePredictions) -> list[Confounder]:
    """Return the columns of `dataset` that confound `held_out`, lowest within-level AUC first.

    With several classes, each column is reported for the class with its largest `auc_drop`.
    """
    problems = zip(held_out.one_vs_rest, format_class_prefixes(dataset.cohort), strict=True)
    confounders = [
        replace(confounder, class_prefix=prefix)
        for predictions, prefix in problems
        for confounder in _find_binary_confounders(dataset, predictions)
    ]
    largest_by_column = {
        confounder.column.name: confounder
        for confounder in sorted(confounders, key=attrgetter("auc_drop"))
    }
    selected = [
        confounder
        for confounder in confounders
        if confounder is largest_by_column[confounder.column.name]
    ]
    return sorted(selected, key=attrgetter("within"))


def _find_binary_confounders(dataset: Dataset, held_out: Predictions) -> list[Confounder]:
    first_repeat = np.flatnonzero(held_out.repeat == 0)
    sample = held_out.take(np.random.default_rng(0).permutation(first_repeat)[:MAX_ROWS])
    row_indices = dataset.cohort.get_indices(sample.row)
    y = sample.outcome
    overall = compute_stratified_roc_auc(y, sample.risk, np.zeros_like(y))
    noise_margin = 2 / max(min(y.sum(), len(y) - y.sum()), 1)
    confounders = []
    for column in dataset.confounder_candidates:
        if column.role == "site" and not _may_be_site(
            column, dataset.cohort.schema, row_indices, y
        ):
            continue
        within = compute_stratified_roc_auc(y, sample.risk, column.levels[row_indices])
        confounder = Confounder(column, overall, within)
        if confounder.auc_drop - noise_margin >= confounder.min_auc_drop:
            confounders.append(confounder)
    return confounders


def _may_be_site(column: ConfounderCandidate, schema: Schema, row_indices: Array, y: Array) -> bool:
    """Return False for non-predictors, yes/no flags, and columns that nearly determine `y`."""
    predictor = next((other for other in schema.columns if other.name == column.name), None)
    if predictor is None or (predictor.kind == "binary" and predictor.levels.keys() <= {*YES, *NO}):
        return False
    outcome_rates = pd.Series(y).groupby(column.levels[row_indices]).transform("mean").to_numpy()
    return compute_stratified_roc_auc(y, outcome_rates, np.zeros_like(y)) < MIN_LEAKAGE_AUC


def describe_confounders(confounders: Sequence[Confounder]) -> Iterator[Caution]:
    """Yield a caution for the first of `confounders` with evidence of being a site, and a date."""
    for role, option in CV_OPTION_BY_ROLE.items():
        matches = (
            confounder
            for confounder in confounders
            if confounder.column.role == role and confounder.column.evidence
        )
        if (first := next(matches, None)) is None:
            continue
        name = first.column.name
        unit = "site" if role == "site" else "period"
        yield Caution(
            f"{role}_carries_score",
            f"{first.class_prefix}"
            f"'{name}' looks like a {role}: {first.column.evidence}. The ROC AUC is "
            f"{first.overall:.2f} overall, but {first.within:.2f} among patients of one {unit}, "
            f"and shuffled folds let the model learn every {unit}. To see whether it holds in "
            f"a new one, use cv={option} {format_override(f'data.{role}', name)}.",
        )
