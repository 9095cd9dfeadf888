"""Compare stored models with the scikit-learn pipelines that they were converted from.

    python -m benchmarks.stored_models [--rows N] [MODEL ...]

Each model is fitted to the bundled NHANES table. Both forms score the same resampled rows on one
thread, in alternation, and the lowest CPU time of the repeats is reported.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import cloudpickle
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from diabetes.cohort.dataset import load_dataset
from diabetes.config import Composer, validate_settings
from diabetes.evaluation.fold_training import FinalModelJob, FinalResult
from diabetes.inference.model import RiskModel
from diabetes.learners.conversion.predictors import convert_predictor
from diabetes.settings.commands import Train

MODELS = ["auto", "gb", "gb_classic", "lightgbm", "rf", "et", "tree", "mlp", "nb", "svm_linear"]


class UnconvertedFit(FinalModelJob):
    """A final model job that does not convert its scikit-learn pipelines."""

    def _build_result(self, training, model, inner):
        return FinalResult(training, model, inner)


def measure_cpu_seconds(functions: list[Callable[[], object]], repeats: int) -> list[float]:
    seconds = np.zeros((repeats, len(functions)))
    for repeat, index in np.ndindex(seconds.shape):
        start = time.process_time()
        functions[index]()
        seconds[repeat, index] = time.process_time() - start
    return seconds.min(axis=0).tolist()


def compare_forms(name: str, row_count: int, repeats: int) -> dict[str, object]:
    # One trial fits each model's first starting point, which is typical of tuned values.
    overrides = [f"model={name}", "tuning.trials=1", "cv.inner_folds=2", "compute.n_jobs=1"]
    settings = validate_settings(Train, Composer("train").compose_config(overrides))
    cohort = load_dataset(settings.data).cohort
    fitted = UnconvertedFit(cohort, settings).run_in_process().model
    start = time.process_time()
    converted = replace(fitted, predictor=convert_predictor(fitted.predictor, cohort.X))
    conversion_seconds = time.process_time() - start
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch) / "model"
        converted.save(directory)
        stored_bytes = sum(path.stat().st_size for path in directory.rglob("*.*"))
        stored = RiskModel.load(directory)

    X = np.random.default_rng(0).choice(cohort.X, row_count)
    table_seconds = measure_cpu_seconds(
        [partial(model.score, X) for model in (fitted, stored)], repeats
    )
    row_seconds = measure_cpu_seconds(
        [partial(model.score, X[:1]) for model in (fitted, stored)], 20
    )
    return {
        "model": name,
        "fitted_s": table_seconds[0],
        "stored_s": table_seconds[1],
        "ratio": table_seconds[1] / table_seconds[0],
        "fitted_row_ms": 1000 * row_seconds[0],
        "stored_row_ms": 1000 * row_seconds[1],
        "conversion_ms": 1000 * conversion_seconds,
        "pickle_kb": len(cloudpickle.dumps(fitted)) / 1000,
        "stored_kb": stored_bytes / 1000,
        "max_difference": np.abs(fitted.score(cohort.X).risk - stored.score(cohort.X).risk).max(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        rows = [compare_forms(name, arguments.rows, arguments.repeats) for name in arguments.models]
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
