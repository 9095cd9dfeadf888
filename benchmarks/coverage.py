"""Measure the coverage of the 95% intervals on simulated studies, with tuning enabled.

The truth is the final model's performance on new patients of the same population, or at new sites.

python -m benchmarks.coverage            the main settings
python -m benchmarks.coverage further    other tables, samplers, models, budgets and designs
"""

import argparse
import zlib
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.simulation import THRESHOLD_METRICS, THRESHOLDS, Setting, Study, simulate
from diabetes.inference.decision import Calibrator
from diabetes.stats.estimate import Estimates
from diabetes.stats.performance import Performance

GROUPS = {  # each setting, with its number of studies
    "main": dict.fromkeys(
        [
            Setting(300, 0.3, "linear", "logreg"),
            Setting(2000, 0.2, "linear", "logreg"),
            Setting(300, 0.1, "linear", "logreg"),
            Setting(1000, 0.03, "linear", "logreg"),
            Setting(600, 0.1, "non-linear", "lightgbm"),
            Setting(400, 0.01, "linear", "logreg", case_control=True),
            Setting(1800, 0.15, "linear", "logreg", cv="site", site_count=6),
        ],
        200,
    ),
    "further": {
        Setting(300, 0.1, "linear", "logreg", "smote_enn"): 200,
        Setting(600, 0.1, "non-linear", "lightgbm", "smote_enn"): 200,
        Setting(300, 0.2, "noise", "logreg"): 200,
        Setting(300, 0.2, "linear", "logreg", visits=3): 200,
        Setting(1000, 0.2, "linear", "logreg", cv="holdout"): 200,
        Setting(400, None, "nhanes", "logreg"): 50,
        Setting(300, 0.2, "linear", "logreg", cv="repeated"): 50,
        Setting(300, 0.25, "linear", "logreg", budget=()): 100,
        Setting(300, None, "nhanes", "auto", budget=()): 50,
    },
}


def derive_seed(setting: Setting, index: int) -> int:
    """Return a study's seed. The estimators were developed on seeds outside this range."""
    return 1000 * (zlib.crc32(str(setting).encode()) % 1000) + index


def estimate_metrics(study: Study) -> Estimates:
    """Return every metric with its interval, as a run computes it."""
    performance = Performance.measure(
        study.held_out,
        study.design.estimate,
        Calibrator(margin=True),  # which omits the measures of the uncalibrated risks
        pd.DataFrame(),
        study.final_inner,
        study.in_mean,
        partial(study.design.break_down, study.cohort),
    )
    return performance.estimates


def measure_errors(studies: dict[str, Study]) -> pd.DataFrame:
    """Return a row for each interval of one study. `studies` is keyed by threshold rule."""
    rows = []
    for threshold, study in studies.items():
        for name, (value, low, high) in estimate_metrics(study).items():
            truth = study.truth[name]
            is_distinct = threshold == THRESHOLDS[0] or name in THRESHOLD_METRICS
            if is_distinct and not np.isnan(value - truth):
                rows.append((threshold, name, low <= truth <= high, high - low, value - truth))
    return pd.DataFrame(rows, columns=["threshold", "figure", "covered", "width", "error"])


def run_study(setting: Setting, index: int) -> pd.DataFrame:
    studies = simulate(setting, derive_seed(setting, index))
    return measure_errors(studies).assign(setting=str(setting))


def summarize_errors(errors: pd.DataFrame) -> pd.DataFrame:
    """Return the bias, coverage and relative width of each figure in each setting.

    The relative width is the mean width over the narrowest fixed width that would have covered 95%.
    """
    table = errors.groupby(["threshold", "figure", "setting"], sort=False).agg(
        bias=("error", "mean"),
        coverage=("covered", "mean"),
        width=("width", "mean"),
        narrowest=("error", lambda error: 2 * error.abs().quantile(0.95)),
    )
    return table.assign(relative_width=table["width"] / table["narrowest"])


def format_report(errors: pd.DataFrame) -> str:
    """Return a table for each statistic: a row for each figure, and a column for each setting."""
    settings = {name: number for number, name in enumerate(errors["setting"].unique(), 1)}
    summary = summarize_errors(errors.assign(setting=errors["setting"].map(settings)))
    sections = ["\n".join(f"{number}: {name}" for name, number in settings.items())]
    for statistic in ("bias", "coverage", "relative_width"):
        table = summary[statistic].unstack("setting")
        table["mean"] = table.mean(axis=1)
        sections.append(f"{statistic}\n{table.round(3).to_string()}")
    return "\n\n".join(sections)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("group", nargs="?", default="main", choices=GROUPS)
    parser.add_argument("--studies", type=int, help="for each setting")
    arguments = parser.parse_args()
    errors = Parallel(-1)(
        delayed(run_study)(setting, index)
        for setting, count in GROUPS[arguments.group].items()
        for index in range(arguments.studies or count)
    )
    print(format_report(pd.concat(errors)))


if __name__ == "__main__":
    from benchmarks.coverage import main as imported_main  # workers cannot unpickle from __main__

    imported_main()
