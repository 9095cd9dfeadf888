"""Measure how well a model's risks reveal its training outcomes and training set membership.

python -m benchmarks.memorization --target y tables/*.csv --set model=rf
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold

from diabetes.cohort.dataset import load_dataset
from diabetes.config import Composer, validate_settings
from diabetes.evaluation.plan import make_plan
from diabetes.settings.commands import Train

FOLD_COUNT = 3


def measure_folds(path: Path, overrides: list[str]) -> Iterator[dict[str, float]]:
    """Yield each fold's ROC AUC on held-out rows, on training rows, and for membership.

    Membership is inferred from each row's prediction error, within each class (Yeom et al. 2018).
    """
    settings = validate_settings(
        Train, Composer("train").compose_config([f"data.path={path}", *overrides])
    )
    cohort = load_dataset(settings.data).cohort
    splitter = StratifiedGroupKFold(FOLD_COUNT, shuffle=True, random_state=1)
    for train_indices, test_indices in splitter.split(cohort.X, cohort.y, cohort.fold_groups):
        model = make_plan(cohort.take(train_indices), settings).final_job.run_in_process().model
        risk = model.score(cohort.X).risk
        is_member = np.isin(np.arange(len(cohort)), train_indices)
        error = np.abs(cohort.y - risk)
        membership_aucs = [
            roc_auc_score(is_member[cohort.y == label], -error[cohort.y == label])
            for label in (0, 1)
        ]
        yield {
            "held_out": roc_auc_score(cohort.y[test_indices], risk[test_indices]),
            "training": roc_auc_score(cohort.y[train_indices], risk[train_indices]),
            "membership": float(np.mean(membership_aucs)),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--target", required=True)
    parser.add_argument("--set", nargs="*", default=[], help="overrides, as for diabetes.train")
    arguments = parser.parse_args()
    overrides = [f"data.target={arguments.target}", *arguments.set]
    results = pd.DataFrame(
        {
            path.stem: pd.DataFrame(measure_folds(path, overrides)).mean()
            for path in arguments.tables
        }
    ).T
    results.loc["mean"] = results.mean()
    print(results.round(4).to_string())


if __name__ == "__main__":
    main()
