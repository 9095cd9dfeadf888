"""Compare model=auto with AutoGluon on a directory of CSV tables, each with its 0/1 outcome in `y`.

python -m venv peer && peer/bin/pip install "autogluon.tabular[lightgbm,catboost]" xgboost-cpu
python -m benchmarks.autogluon DIRECTORY --peer peer/bin/python

Both systems use the same three folds and one thread. The CPU time covers fitting a training fold
and scoring its held-out rows. AutoGluon has five bagged folds, no stacking, no neural networks and
no Ray. Without --peer, only this project is measured.
"""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

FitPredict = Callable[[pd.DataFrame, pd.DataFrame], Any]  # (train, test) -> test risks


def make_our_predictor(overrides: list[str]) -> FitPredict:
    from diabetes.cohort.dataset import load_dataset
    from diabetes.config import Composer, validate_settings
    from diabetes.evaluation.plan import make_plan
    from diabetes.settings.commands import Train

    all_overrides = ["data=file", "data.target=y", "model=auto", *overrides]
    settings = validate_settings(Train, Composer("train").compose_config(all_overrides))

    def fit_and_predict(train: pd.DataFrame, test: pd.DataFrame) -> Any:
        plan = make_plan(load_dataset(settings.data, train).cohort, settings)
        model = plan.final_job.run_in_process().model
        return model.assess(test, checks="none").risk

    return fit_and_predict


def make_autogluon_predictor() -> FitPredict:
    from autogluon.tabular import TabularPredictor

    def fit_and_predict(train: pd.DataFrame, test: pd.DataFrame) -> Any:
        with tempfile.TemporaryDirectory() as directory:
            predictor = TabularPredictor(
                "y", eval_metric="roc_auc", path=directory, verbosity=0
            ).fit(
                train,
                num_cpus=1,
                num_bag_folds=5,
                num_stack_levels=0,
                excluded_model_types=["NN_TORCH", "FASTAI"],
                ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
            )
            return predictor.predict_proba(test)[1]

    return fit_and_predict


def measure_tables(fit_predict: FitPredict, directory: Path, fold_count: int) -> pd.DataFrame:
    """Return each table's mean ROC AUC and mean CPU seconds over its first `fold_count` folds."""
    rows = []
    for path in sorted(directory.glob("*.csv")):
        table = pd.read_csv(path)
        splits = StratifiedKFold(3, shuffle=True, random_state=1).split(table, table["y"])
        for train, test in list(splits)[:fold_count]:
            fold_tables = table.iloc[train], table.iloc[test].drop(columns="y")
            if not rows:
                fit_predict(*fold_tables)  # warm-up, to exclude import time
            started = time.process_time()
            risks = fit_predict(*fold_tables)
            seconds = time.process_time() - started
            rows.append((path.stem, roc_auc_score(table["y"].iloc[test], risks), seconds))
    return pd.DataFrame(rows, columns=["table", "roc_auc", "seconds"]).groupby("table").mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument(
        "overrides", nargs="*", help="overrides for diabetes.train, such as model=gam"
    )
    parser.add_argument("--peer", help="the Python of an environment that has AutoGluon")
    parser.add_argument("--folds", type=int, default=3, help="the number of folds to run, of 3")
    parser.add_argument("--side", choices=["ours", "autogluon"], help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.side:
        fit_predict = (
            make_our_predictor(arguments.overrides)
            if arguments.side == "ours"
            else make_autogluon_predictor()
        )
        print(measure_tables(fit_predict, arguments.directory, arguments.folds).to_csv())
        return
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    measurements = {}
    for name, python in {"ours": sys.executable, "autogluon": arguments.peer}.items():
        if python:
            command = [python, "-m", "benchmarks.autogluon", *sys.argv[1:], "--side", name]
            output = subprocess.check_output(command, env=environment, text=True)
            measurements[name] = pd.read_csv(io.StringIO(output), index_col="table")
    results = pd.concat(measurements, axis="columns")
    results.loc["mean"] = mean = results.mean()
    print(results.round(4).to_string())
    if arguments.peer:
        ratio = mean["autogluon", "seconds"] / mean["ours", "seconds"]
        print(f"AutoGluon takes {ratio:.1f} times our CPU time.")


if __name__ == "__main__":
    main()
