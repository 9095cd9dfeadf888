"""Measure the false positives and false negatives of sentinel value detection.

    python -m benchmarks.missing_codes [FILE...]

Generated columns have a known truth. For each given CSV file, the values that would be read as
missing are listed, to be judged against the table's documentation.
"""

import sys
from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd

from diabetes.cohort.sentinel_values import find_suspect_values
from diabetes.inference.cells import Array, Cells

ROW_COUNTS = (100, 500, 3_000)
SEEDS = range(20)
CODE_PROPORTIONS = (0, 0.02, 0.2)  # 0 stands for a single cell

type Generator = Callable[[np.random.Generator, int], Array]


def draw_sparse_scale(rng: np.random.Generator, size: int) -> Array:
    """Draw from a scale of -5 to 4, on which a random half of the levels occurs."""
    return rng.choice([0, *rng.choice([-5, -4, -3, -2, -1, 1, 2, 3, 4], 4, replace=False)], size)


# Each kind of column, with the codes and typing errors that such a column may hold.
COLUMNS: dict[str, tuple[Generator, tuple[float, ...]]] = {
    "BMI": (lambda rng, size: rng.normal(28, 5, size).round(1), (-9, -1, 99.9, 999, 9999)),
    "age": (lambda rng, size: rng.integers(18, 100, size), (-9, -1, 999)),
    "saturation": (lambda rng, size: rng.normal(96, 3, size).round().clip(max=100), (-1, 999)),
    "triglycerides": (lambda rng, size: rng.lognormal(4.8, 0.6, size).round(), (-99, 9999)),
    "troponin": (lambda rng, size: rng.lognormal(3, 2, size).round(1), (-9, -99)),
    "count": (lambda rng, size: rng.negative_binomial(1, 0.5, size), (-9, 99, 999)),
    "cost": (lambda rng, size: rng.lognormal(7, 1.5, size) * (rng.random(size) < 0.3), (-9,)),
    "yes/no": (lambda rng, size: rng.integers(0, 2, size), (-9, 9, 99)),
    "Likert": (lambda rng, size: rng.integers(1, 6, size), (-9, -8, -3, 9, 99)),
    "dose": (lambda rng, size: rng.choice([0, 5, 10, 20, 40, 80], size), (-99, 999)),
    "change": (lambda rng, size: rng.normal(6, 4, size).round(), (-99, 999)),
    "signed scale": (draw_sparse_scale, (-99, 99)),
}


def find_removed_values(values: Array | pd.Series) -> dict[float, int]:
    """Return the values that training would read as missing, with their row counts."""
    suspects = find_suspect_values(Cells.from_series(pd.Series(values)))
    return suspects.codes | suspects.outliers


def measure_column(generate: Generator, codes: tuple[float, ...]) -> dict[str, int]:
    """Count the clean columns that lose a value, and the injected codes that are kept."""
    false_alarms = []
    misses: dict[str, list[bool]] = {"repeated": [], "single": []}
    for row_count, seed in product(ROW_COUNTS, SEEDS):
        clean = generate(np.random.default_rng([seed, row_count]), row_count).astype(float)
        false_alarms.append(bool(find_removed_values(clean)))
        for code, proportion in product(codes, CODE_PROPORTIONS):
            values = clean.copy()
            values[: max(1, round(proportion * row_count))] = code
            is_missed = code not in find_removed_values(values)
            misses["repeated" if proportion else "single"].append(is_missed)
    counts = {"clean": len(false_alarms), "false alarms": sum(false_alarms)}
    for kind, results in misses.items():
        counts |= {kind: len(results), f"{kind} missed": sum(results)}
    return counts


def main() -> None:
    results = pd.DataFrame({name: measure_column(*column) for name, column in COLUMNS.items()})
    print(results.assign(total=results.sum(axis=1)).T.to_string())
    column_count = 0
    for path in sys.argv[1:]:
        table = pd.read_csv(path, na_values="?", low_memory=False).select_dtypes("number")
        for name, values in table.loc[:, table.nunique() > 1].items():
            column_count += 1
            if removed := find_removed_values(values):
                other_values = values[~values.isin(removed)]
                print(
                    f"{path}: {name}: {removed}; others {other_values.min():g} to "
                    f"{other_values.max():g}"
                )
    print(f"{column_count} numeric columns in {len(sys.argv[1:])} files")


if __name__ == "__main__":
    main()
