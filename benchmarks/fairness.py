"""Measure the type I error and power of `compare`, with logistic models on simulated studies.

python -m benchmarks.fairness
python -m benchmarks.fairness --repeats 5
"""

import argparse
from dataclasses import dataclass

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold

from diabetes.stats.paired_comparison import ALPHA, PairedComparison, estimate_corrected_best_score
from diabetes.stats.predictions import Predictions

ROW_COUNT = 600
FOLD_COUNT = 5


@dataclass(frozen=True)
class Scenario:
    effects: list[float]  # of each column, in log-odds
    columns: list[list[int]]  # the column indices of each configuration

    @classmethod
    def from_disjoint_columns(cls, *effects: float) -> Scenario:
        """Create one configuration for each of `effects`, with two columns of that effect."""
        columns = np.arange(2 * len(effects)).reshape(-1, 2).tolist()
        return cls(np.repeat(effects, 2).tolist(), columns)


SCENARIOS = {
    "two equally good": Scenario.from_disjoint_columns(0.5, 0.5),
    "four equally good": Scenario.from_disjoint_columns(*[0.5] * 4),
    "two on noise": Scenario.from_disjoint_columns(0, 0),
    "eight on noise": Scenario.from_disjoint_columns(*[0] * 8),
    "each adds a useless column": Scenario([1, 0, 0], [[0, 1], [0, 2]]),
    "one adds a useful column": Scenario([1, 0.5], [[0, 1], [0]]),
    "one a little worse": Scenario.from_disjoint_columns(0.7, 0.4),
    "one much worse": Scenario.from_disjoint_columns(0.9, 0.3),
    "one of four at chance": Scenario.from_disjoint_columns(0.9, 0.9, 0.9, 0),
}


def simulate_predictions(scenario: Scenario, seed: int, repeats: int = 1) -> list[Predictions]:
    """Return each configuration's held-out predictions, on shared folds."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(ROW_COUNT, len(scenario.effects)))
    y = (rng.random(ROW_COUNT) < expit(X @ scenario.effects - 1)).astype(int)
    splitter = RepeatedStratifiedKFold(n_splits=FOLD_COUNT, n_repeats=repeats, random_state=seed)
    runs: list[list[Predictions]] = [[] for _ in scenario.columns]
    for split_index, (train, test) in enumerate(splitter.split(y, y)):
        identifiers = (
            test,
            test,
            *(np.full_like(test, number) for number in divmod(split_index, FOLD_COUNT)),
        )
        for folds, columns in zip(runs, scenario.columns, strict=True):
            model = LogisticRegression().fit(X[train][:, columns], y[train])
            risk = model.predict_proba(X[test][:, columns])[:, 1]
            folds.append(Predictions(*identifiers, y[test], risk, risk, risk >= y[train].mean()))
    return [Predictions.concatenate(folds) for folds in runs]


def detect_differences(runs: list[Predictions]) -> dict[str, bool]:
    """Return, for each metric, whether any two `runs` differ after Holm's correction."""
    paired = {
        metric: PairedComparison.from_predictions(runs, metric)
        for metric in ("roc_auc", "brier", "recall")
    }
    paired["net_benefit"] = PairedComparison.from_net_benefit(runs, runs[0].outcome.mean())
    pairs = np.triu_indices(len(runs), 1)
    return {
        name: comparison.compute_differences(*pairs)["p_holm"].min() < ALPHA
        for name, comparison in paired.items()
    }


def run_study(scenario: Scenario, seed: int, repeats: int = 1) -> dict[str, float]:
    """Return one study's test results, and its best, worst and bias-corrected best ROC AUC."""
    runs = simulate_predictions(scenario, seed, repeats)
    roc_aucs = [run.score_folds(["roc_auc"])["roc_auc"].mean() for run in runs]
    corrected = estimate_corrected_best_score(runs, "roc_auc", seed)
    return {
        **detect_differences(runs),
        "winner": max(roc_aucs),
        "last": min(roc_aucs),
        "corrected": corrected,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--repeats", type=int, default=1)
    arguments = parser.parse_args()
    for name, scenario in SCENARIOS.items():
        tasks = (
            delayed(run_study)(scenario, seed, arguments.repeats)
            for seed in range(arguments.studies)
        )
        print(name, pd.DataFrame(Parallel(-1)(tasks)).mean().round(3).to_dict())


if __name__ == "__main__":
    from benchmarks.fairness import main as imported_main  # workers cannot unpickle from __main__

    imported_main()
