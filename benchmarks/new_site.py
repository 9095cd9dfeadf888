"""Measure how often the prediction interval for a new site covers its true ROC AUC.

    python -m benchmarks.new_site [STUDIES]

Sites differ in their baseline risk, in the spread of their patients and in each predictor's effect.
A study runs `cv=site` through the engine. Its final model is then scored at new sites.
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from diabetes.cohort.dataset import load_dataset
from diabetes.config import Composer, validate_settings
from diabetes.evaluation.plan import make_plan
from diabetes.evaluation.results import evaluate_in_process
from diabetes.settings.commands import Train
from diabetes.stats.metrics import MetricInputs

EFFECTS = np.array([0.9, -0.6, 0.4, 0.0])
NEW_SITE_COUNT = 40
NEW_SITE_ROW_COUNT = 10_000
OVERRIDES = (
    *("data=file", "data.target=y", "data.site=site", "data.copies=false", "cv=site"),
    *("model=logreg", "tuning=none", "calibration=none"),
)


class Setting(NamedTuple):
    site_count: int
    median_row_count: int
    heterogeneity: float  # the scale of the differences between sites


SETTINGS = (
    Setting(2, 400, 0.2),
    Setting(3, 400, 0.2),
    Setting(4, 400, 0.2),
    Setting(6, 400, 0.1),
    Setting(6, 400, 0.3),
    Setting(12, 400, 0.2),
    Setting(100, 60, 0.2),
)


def draw_site(
    rng: np.random.Generator, row_count: int, heterogeneity: float
) -> tuple[np.ndarray, ...]:
    """Draw the predictors and outcomes of one site, with random case mix and effects."""
    spread, strength = np.exp(rng.normal(0, [heterogeneity / 2, heterogeneity]))
    X = rng.normal(rng.normal(0, heterogeneity, 4), spread, (row_count, 4))
    effects = strength * (EFFECTS + rng.normal(0, heterogeneity / 2, 4))
    return X, rng.random(row_count) < expit(X @ effects + rng.normal(-1.5, 2 * heterogeneity))


def run_study(settings: Train, setting: Setting, seed: int) -> dict[str, float]:
    """Return the coverage and width of one study's prediction and confidence intervals."""
    rng = np.random.default_rng([setting.site_count, seed])
    sizes = (setting.median_row_count * np.exp(rng.normal(0, 0.5, setting.site_count))).astype(int)
    X, y = map(
        np.concatenate,
        zip(*(draw_site(rng, size, setting.heterogeneity) for size in sizes), strict=True),
    )
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y, site=np.repeat(range(len(sizes)), sizes))
    dataset = load_dataset(settings.data, frame)
    result = evaluate_in_process(dataset, make_plan(dataset.cohort, settings))
    new_sites = (
        draw_site(rng, NEW_SITE_ROW_COUNT, setting.heterogeneity) for _ in range(NEW_SITE_COUNT)
    )
    true_aucs = np.array(
        [MetricInputs(y, result.model.score(X).risk, y).roc_auc()[0] for X, y in new_sites]
    )
    low, high = result.breakdown.ranges.get("roc_auc", (np.nan, np.nan))
    estimate = result.performance.scores["roc_auc"]
    return {
        "range holds a new site": np.mean((low <= true_aucs) & (true_aucs <= high))
        if low < high
        else np.nan,
        "range's width": high - low,
        "test interval holds the mean of new sites": estimate.low
        <= true_aucs.mean()
        <= estimate.high,
        "its width": estimate.high - estimate.low,
        "its error": estimate.value - true_aucs.mean(),
    }


def main(study_count: int = 80) -> None:
    settings = validate_settings(Train, Composer("train").compose_config(list(OVERRIDES)))
    print("sites", "rows", "difference", *run_study(settings, SETTINGS[0], 0), sep="; ")
    for setting in SETTINGS:
        results = pd.DataFrame(run_study(settings, setting, seed) for seed in range(study_count))
        print(*setting, *results.mean().round(3), sep="; ", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
