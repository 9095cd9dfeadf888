"""Measure each command's time and peak memory, on synthetic tables that no default was tuned on.

python -m benchmarks.scale startup growth features formats options large_options limits python many
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyreadstat
import rdata
from scipy.special import expit

from diabetes.cohort.dataset import load_dataset
from diabetes.io import readers
from diabetes.settings.data import Data

CONFIG_DIRECTORY = Path(__file__).parents[1] / "conf"


def write_table(row_count: int, with_outcome: bool = True) -> tuple[str, ...]:
    """Write a synthetic CSV file, and return the overrides that select it.

    It has ten numeric columns with 3% missing values, three binary and two categorical columns, and
    about 12% events.
    """
    rng = np.random.default_rng(row_count)
    X = rng.normal(size=(row_count, 10)) @ (np.eye(10) + rng.normal(0, 0.15, (10, 10)))
    frame = pd.DataFrame((50 + 10 * X).round(2)).add_prefix("lab_").mask(rng.random(X.shape) < 0.03)
    for name, levels in {"a": 2, "b": 2, "c": 2, "ward": 4, "town": 8}.items():
        frame[name] = rng.choice(list("pqrstuvw")[:levels], row_count)
    log_odds = X[:, 0] + 0.6 * X[:, 1] * X[:, 2] + 0.5 * (frame["a"] == "p") - 2.8
    if with_outcome:
        frame = frame.assign(y=(rng.random(row_count) < expit(log_odds)).astype(int))
    frame.to_csv(f"{row_count}.csv", index=False)
    return (f"data.path={row_count}.csv", *(["data.target=y"] if with_outcome else []))


def measure_process(label: str, *arguments: str) -> tuple[float, float]:
    """Run Python with `arguments`. Return its seconds and its process tree's peak RSS in GB."""
    started = time.perf_counter()
    peak = 0
    redirects = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen([sys.executable, *arguments], **redirects)
    while process.poll() is None:
        with suppress(psutil.Error):
            processes = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in processes))
            process.wait(0.2)
    seconds = time.perf_counter() - started
    print(
        f"| {label} | {seconds:.1f} s | {peak / 1e9:.2f} GB | exit {process.returncode} |",
        flush=True,
    )
    return seconds, peak / 1e9


def measure_command(label: str, name: str, *arguments: str) -> tuple[float, float]:
    return measure_process(label, "-m", f"diabetes.{name}", *arguments)


def measure_startup() -> None:
    measure_command("--help", "train", "--help")
    measure_command("a mistyped option", "train", "model=gbb")
    measure_command("a mistyped key", "train", "tuning.trails=1")
    no_fit_overrides = ("model=dummy", "tuning=none")
    measure_command("a run with nothing to fit, creating the store", "train", *no_fit_overrides)
    measure_command("a run with nothing to fit", "train", *no_fit_overrides)
    measure_command("eleven such jobs", "train", "-m", *no_fit_overrides, "seed=range(11)")


def measure_growth() -> None:
    small = write_table(10_000)
    large = write_table(100_000)
    for model, sampler in product(("gb", "logreg"), ("none", "smote", "smote_enn")):
        method = (f"model={model}", f"sampler={sampler}")
        before = measure_command(f"{' '.join(method)}, 10,000 rows", "train", *small, *method)
        after = measure_command(f"{' '.join(method)}, 100,000 rows", "train", *large, *method)
        print("ratios of time and memory:", np.divide(after, before).round(1))


def _compare_sizes(measure_size: Callable[[int], dict[str, float]]) -> None:
    small = measure_size(10_000)
    large = measure_size(100_000)
    print("| what | 10,000 rows, s | 100,000 rows, s | ratio |")
    for name, seconds in small.items():
        print(f"| {name} | {seconds:.2f} | {large[name]:.2f} | {large[name] / seconds:.1f} |")


def measure_features() -> None:
    """Time each command and kind of run on 10,000 and 100,000 rows."""

    def measure_size(row_count: int) -> dict[str, float]:
        data = write_table(row_count)
        rng = np.random.default_rng(0)
        frame = pd.read_csv(f"{row_count}.csv")
        frame.drop(columns="y").head(row_count // 100).to_csv("few.csv", index=False)
        frame.assign(y=np.where(frame.y, 2, frame.lab_3 > 58)).to_csv("stages.csv", index=False)
        frame.assign(lab_0=frame.lab_0 + 3).to_csv("other.csv", index=False)  # another laboratory
        frame.assign(year=rng.integers(2015, 2021, row_count)).to_csv("dated.csv", index=False)
        dated = ("data.path=dated.csv", "data.target=y", "data.date=year", "cv=temporal")
        jobs = {
            "points": ("train", *data, "model=points"),
            "gam": ("train", *data, "model=gam"),
            "cv=site, gam": ("train", *data, "model=gam", "cv=site", "data.site=town"),
            "cv=temporal, gam": ("train", *dated, "model=gam"),
            "three classes, gam": (
                *("train", "data.path=stages.csv", "data.target=y", "model=gam"),
                "data.classes=[0,1,2]",
            ),
            "gb": ("train", *data, "model=gb"),
            "auto": ("train", *data),
            "export": ("export", f"output=export{row_count}"),
            "explain a hundredth of the rows": ("predict", "data.path=few.csv", "explain=true"),
            "validate": ("predict", "data.path=other.csv"),
            "update": ("update", "data.path=other.csv"),
        }
        return {
            name: measure_command(f"{name}, {row_count:,} rows", *job)[0]
            for name, job in jobs.items()
        }

    _compare_sizes(measure_size)


def measure_formats() -> None:
    """Time each reader and the data checks in this process, excluding import time."""
    writers: dict[str, Callable[[pd.DataFrame, str], object]] = {
        "csv": lambda frame, path: frame.to_csv(path, index=False),
        "xlsx": lambda frame, path: frame.to_excel(path, index=False),
        "parquet": pd.DataFrame.to_parquet,
        "sav": pyreadstat.write_sav,
        "dta": pyreadstat.write_dta,
        "xpt": pyreadstat.write_xport,
        "rds": lambda frame, path: rdata.write_rds(
            path,
            frame.astype(dict.fromkeys(frame.select_dtypes("str"), "category")).set_axis(
                frame.columns.astype(object), axis=1
            ),
        ),
    }

    def time_call(function: Callable[..., object], *arguments: object) -> float:
        started = time.perf_counter()
        function(*arguments)
        return time.perf_counter() - started

    def measure_size(row_count: int) -> dict[str, float]:
        write_table(row_count)
        frame = pd.read_csv(f"{row_count}.csv")
        durations = {}
        data = Data(name="file", target="y")
        for suffix, write in writers.items():
            write(frame, f"table.{suffix}")
            durations[suffix] = time_call(
                readers.read_table, Data(name="file", path=f"table.{suffix}")
            )
        visits = pd.concat([frame.head(row_count // 4)] * 4, ignore_index=True)
        visits.iloc[:, :10] += np.random.default_rng(0).normal(size=(row_count, 10)).round(2)
        durations["checks, unrelated rows"] = time_call(load_dataset, data, frame)
        durations["checks, four visits and no id"] = time_call(load_dataset, data, visits)
        return durations

    measure_size(400)
    _compare_sizes(measure_size)


def measure_each_option(data: tuple[str, ...], model: str) -> None:
    """Time every model without a sampler, and every sampler with `model`."""
    for group, other in (("model", "sampler=none"), ("sampler", f"model={model}")):
        for path in sorted(
            set((CONFIG_DIRECTORY / group).glob("*.yaml"))
            - {CONFIG_DIRECTORY / "model" / "score.yaml"}
        ):
            measure_command(f"{group}={path.stem}", "train", *data, other, f"{group}={path.stem}")


def measure_options() -> None:
    measure_each_option(write_table(2_000), "gb")


def measure_large_options() -> None:
    """Time every option on 20,000 rows, with fewer folds and trials."""
    measure_each_option(
        (*write_table(20_000), "tuning.trials=10", "cv=holdout", "cv.inner_folds=3"), "logreg"
    )


def measure_limits() -> None:
    """Time the methods of quadratic complexity at their maximum row counts."""
    measure_command("svm, 10,000 rows", "train", *write_table(10_000), "model=svm")
    for option, row_count in (
        ("preprocess=knn_quantile", 20_000),
        ("sampler=svm_smote", 20_000),
        ("sampler=smote_tomek", 50_000),
    ):
        measure_command(
            f"{option}, {row_count:,} rows",
            "train",
            *write_table(row_count),
            option,
            "model=logreg",
        )


def measure_python_api() -> None:
    for row_count in (2_000, 100_000):
        write_table(row_count)
        call = (
            f"import diabetes, pandas; diabetes.evaluate(pandas.read_csv('{row_count}.csv'), 'y')"
        )
        measure_process(f"diabetes.evaluate, {row_count:,} rows", "-c", call)


def measure_many_runs() -> None:
    overrides = ("model=nb", "tuning=none", "model.params.var_smoothing=range(0.01,0.505,0.01)")
    measure_command("100 jobs", "train", "-m", *overrides, "sampler=none,random_under")
    measure_command("compare on 100 runs", "compare")
    measure_command("train", "train", *write_table(2_000), "model=gb")
    measure_command(
        "predict on a million rows", "predict", *write_table(1_000_000, with_outcome=False)
    )
    measure_command("the same with outcomes, validated", "predict", *write_table(1_000_000))


if __name__ == "__main__":
    suites = {
        "startup": measure_startup,
        "growth": measure_growth,
        "features": measure_features,
        "formats": measure_formats,
        "options": measure_options,
        "large_options": measure_large_options,
        "limits": measure_limits,
        "python": measure_python_api,
        "many": measure_many_runs,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", choices=suites)
    names = parser.parse_args().suites
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        for name in names:
            suites[name]()
