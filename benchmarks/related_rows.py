"""Measure the false positives and negatives of the checks for related rows, ids and oversampling.

    python -m benchmarks.related_rows --seed 1000 --tables 10 [--real DIRECTORY]

An independent table passes if its ROC AUC is within 0.01 of the result with the checks off, with
an interval at most 1.2 times as wide. A related table has a noise outcome, and passes if it is
refused or scores under 0.6. Each CSV file in DIRECTORY, with the outcome in `y`, is reported with
what the checks decided; its truth is unknown, so it counts in neither rate.
"""

import argparse
import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.related_tables import INDEPENDENT, RELATED, TableGenerator
from diabetes.cohort.dataset import Dataset, load_dataset
from diabetes.config import Composer, validate_settings
from diabetes.errors import DataError
from diabetes.evaluation.plan import make_plan
from diabetes.evaluation.results import evaluate_in_process
from diabetes.settings.commands import Train
from diabetes.settings.data import Data

MAX_SCORE_DIFFERENCE = 0.01
MAX_INTERVAL_RATIO = 1.2
MAX_NOISE_SCORE = 0.6
# Fully grown trees recognise a patient as well as any model does, and are cheap.
MEMORIZING_MODEL = (
    "model=et",
    "model.params.n_estimators=30",
    "model.params.min_samples_leaf=1",
    "model.params.min_samples_split=2",
    "model.params.max_depth=null",
)
LINEAR_MODEL = ("model=logreg",)


def load_table(table: pd.DataFrame, **keys: object) -> Dataset | None:
    """Load `table` with the given `data` keys. Return None if it is refused."""
    data = Data.model_validate({"name": "file", "target": "y", **keys})
    try:
        return load_dataset(data, table.reset_index(drop=True))
    except DataError:
        return None


@cache
def compose_settings(model: tuple[str, ...]) -> Train:
    common = ["data=file", "data.target=y", "tuning=none", "cv.inner_folds=2", "compute.n_jobs=1"]
    return validate_settings(Train, Composer("train").compose_config([*common, *model]))


def estimate_roc_auc(dataset: Dataset, model: tuple[str, ...]) -> tuple[float, float]:
    """Return the cross-validated ROC AUC and the width of its interval."""
    result = evaluate_in_process(dataset, make_plan(dataset.cohort, compose_settings(model)))
    score, low, high = result.metrics.loc["roc_auc"].iloc[:3]
    return score, high - low


def check_independent_table(table: pd.DataFrame) -> tuple[bool, str]:
    """Return whether the checks leave the result as it is, and a description."""
    checked = load_table(table)
    if checked is None:
        return False, "refused"
    predictors = [name for name in table.columns if name != "y"]
    if not checked.cohort.has_fold_groups and checked.cohort.X.shape[1] == len(predictors):
        return True, "unchanged"
    unchecked = load_table(table, copies=False, group=False, keep=predictors)
    assert unchecked is not None
    score, width = estimate_roc_auc(checked, LINEAR_MODEL)
    expected_score, expected_width = estimate_roc_auc(unchecked, LINEAR_MODEL)
    ratio = width / expected_width
    passed = abs(score - expected_score) <= MAX_SCORE_DIFFERENCE and ratio <= MAX_INTERVAL_RATIO
    return passed, f"{score:.3f} for {expected_score:.3f}, interval x{ratio:.2f}"


def check_related_table(table: pd.DataFrame) -> tuple[bool, str]:
    """Return whether the noise outcome is refused or scores as noise, and a description."""
    dataset = load_table(table)
    if dataset is None:
        return True, "refused"
    score, _ = estimate_roc_auc(dataset, MEMORIZING_MODEL)
    counts = f"{len(np.unique(dataset.cohort.patients))} patients for {table.index.nunique()}"
    return score < MAX_NOISE_SCORE, f"{score:.3f}, {counts}"


def generate_tables(
    family: Mapping[str, TableGenerator], seeds: range
) -> Iterator[tuple[str, int, pd.DataFrame]]:
    for kind, generate in family.items():
        for seed in seeds:
            yield kind, seed, generate(np.random.default_rng([seed, zlib.crc32(kind.encode())]))


def report_family(
    title: str,
    family: Mapping[str, TableGenerator],
    seeds: range,
    check: Callable[[pd.DataFrame], tuple[bool, str]],
) -> None:
    records = []
    for kind, seed, table in generate_tables(family, seeds):
        passed, description = check(table)
        records.append((kind, passed))
        if description not in ("unchanged", "refused") or not passed:
            verdict = "pass" if passed else "FAIL"
            print(f"{verdict} {kind}, seed {seed}, {table.shape}: {description}", flush=True)
    results = pd.DataFrame(records, columns=["kind", "passed"])
    print(results.groupby("kind", sort=False)["passed"].agg(passed="sum", tables="size"))
    print(f"{title}: {results.passed.sum()} of {len(results)} ({results.passed.mean():.1%})\n")


def report_real_tables(directory: Path) -> None:
    for path in sorted(directory.glob("*.csv")):
        try:
            cohort = load_dataset(Data(name="file", path=str(path), target="y")).cohort
        except DataError as error:
            print(f"{path.name}: refused. {error}")
            continue
        patient_count, group_count = (
            len(np.unique(x)) for x in (cohort.patients, cohort.fold_groups)
        )
        print(f"{path.name}: {len(cohort)} rows, {patient_count} patients, {group_count} groups")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1000, help="the first seed")
    parser.add_argument("--tables", type=int, default=10, help="tables of each kind")
    parser.add_argument("--real", type=Path, help="a directory of real tables")
    arguments = parser.parse_args()
    if arguments.real:
        report_real_tables(arguments.real)
    if seeds := range(arguments.seed, arguments.seed + arguments.tables):
        report_family("Independent tables unharmed", INDEPENDENT, seeds, check_independent_table)
        report_family("Related tables refused or under 0.6", RELATED, seeds, check_related_table)


if __name__ == "__main__":
    main()
