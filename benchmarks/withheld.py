"""Measure how many in-distribution rows input validation withholds a risk from, in 5-fold CV.

python -m benchmarks.withheld --target y tables/*.csv
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from diabetes.cohort.dataset import load_dataset
from diabetes.inference.input_validation import validate_inputs
from diabetes.inference.schema import SchemaError
from diabetes.io import readers
from diabetes.settings.data import Data

FOLD_COUNT = 5


def count_withheld_rows(path: Path, target: str) -> dict[str, int]:
    """Count the rows and whole folds that fail validation against the training fold's schema."""
    data = Data(name="file", path=path, target=target)
    rows = readers.read_table(data).cells
    fold = np.random.default_rng(0).permutation(len(rows)) % FOLD_COUNT
    counts = {"rows": len(rows), "withheld": 0, "withheld in training": 0, "refused folds": 0}
    for held_out in range(FOLD_COUNT):
        train = rows[fold != held_out]
        test = rows[fold == held_out]
        schema = load_dataset(data, train).cohort.schema
        counts["withheld in training"] += validate_inputs(train, schema).withheld.sum()
        counts["withheld"] += validate_inputs(test, schema, "rows").withheld.sum()
        try:
            validate_inputs(test, schema)
        except SchemaError:
            counts["refused folds"] += 1
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--target", required=True)
    arguments = parser.parse_args()
    counts = pd.DataFrame(
        {path.stem: count_withheld_rows(path, arguments.target) for path in arguments.tables}
    ).T
    counts.loc["all"] = counts.sum()
    print(counts.assign(percent=100 * counts.withheld / counts.rows).round(2).to_string())


if __name__ == "__main__":
    main()
