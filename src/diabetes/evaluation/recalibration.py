"""Recalibration of a fitted model on new rows, and its cross-validated performance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from diabetes.cohort.cohort import Cohort
from diabetes.cohort.dataset import Dataset
from diabetes.designs.shuffled import KFold
from diabetes.inference.cells import Array
from diabetes.inference.model import RiskModel
from diabetes.settings.method import Threshold
from diabetes.stats.closed_test import ClosedTest, run_closed_test
from diabetes.stats.estimators import RANK_METRICS
from diabetes.stats.intervals import add_intervals, estimate_metrics
from diabetes.stats.performance import BasePerformance, Performance
from diabetes.stats.predictions import Predictions
from diabetes.stats.refit_uncertainty import RefitUncertainty
from diabetes.tuning.postprocessing import choose_threshold


@dataclass(frozen=True)
class Recalibrated:
    """An updated model, and the closed test that chose the update."""

    model: RiskModel
    test: ClosedTest


@dataclass(frozen=True)
class UpdateResult:
    """The update of `parent`, with the performance on the new rows before and after it."""

    parent: RiskModel
    threshold: Threshold
    final: Recalibrated  # on all the rows
    folds: Sequence[Recalibrated]
    before: Performance
    after: Performance  # each row scored by an update that had not seen its patient


def recalibrate_model(
    parent: RiskModel, train: Cohort, raw: Array, threshold: Threshold
) -> Recalibrated:
    """Update the calibrator of `parent` by the closed testing procedure, and reset its threshold.

    Args:
        parent: The binary model to update.
        train: The rows to recalibrate on.
        raw: The raw scores that `parent` gives `train`.
        threshold: The threshold rule. With `cutoff`, a score keeps its cut-off.
    """
    parent_calibrator = parent.binary_calibrator
    offset = train.log_odds_offset
    test = run_closed_test(train.y, parent_calibrator.compute_log_odds(raw), train.patients, offset)
    calibrator = parent_calibrator.recalibrate(test.chosen.intercept, test.chosen.slope)
    rule = parent.threshold
    if threshold.method != "cutoff":
        rule = choose_threshold(
            threshold, train.y, raw, parent_calibrator.margin, train.population_prevalence, offset
        )
    return Recalibrated(replace(parent, calibrator=calibrator, threshold=rule), test)


def evaluate_update(
    parent: RiskModel, dataset: Dataset, raw: Array, threshold: Threshold, design: KFold
) -> UpdateResult:
    """Update `parent` on all of `dataset`, and cross-validate the whole procedure.

    Args:
        parent: The binary model to update.
        dataset: The new rows.
        raw: The raw scores that `parent` gives them.
        threshold: The threshold rule.
        design: Supplies the folds.
    """
    cohort = dataset.cohort
    folds = []
    fold_predictions = []
    for split in design.outer_splits(cohort):
        train = cohort.take(split.train)
        update = recalibrate_model(parent, train, raw[split.train], threshold)
        output = update.model.calibrate_and_classify(raw[split.test])
        predictions = cohort.take(split.test).make_predictions(output, fold=split.fold, train=train)
        folds.append(update)
        fold_predictions.extend(predictions.one_vs_rest)
    final = recalibrate_model(parent, cohort, raw, threshold)
    (before,) = measure_fixed_model(parent, dataset, raw).one_vs_rest
    held_out = Predictions.concatenate(fold_predictions)
    held_out = held_out.take(np.argsort(held_out.row))
    # These apparent predictions serve only to locate the final model's threshold.
    (apparent,) = cohort.make_predictions(final.model.calibrate_and_classify(raw)).one_vs_rest
    scores = add_intervals(
        held_out.to_metric_inputs().compute_metrics(),
        held_out,
        RefitUncertainty.from_predictions(held_out, apparent),
    )
    # No update changes the ranking, but pooling the folds' slightly different risks would.
    scores = {**scores, **{name: before.scores[name] for name in RANK_METRICS}}
    after = Performance.from_predictions(
        held_out, scores, final.model.calibrator, dataset.subgroups, apparent
    )
    return UpdateResult(parent, threshold, final, folds, before, after)


def measure_fixed_model(model: RiskModel, dataset: Dataset, raw: Array) -> BasePerformance[Any]:
    """Return the performance of the unchanged `model` on `dataset`, given its `raw` scores."""
    predictions = dataset.cohort.make_predictions(model.calibrate_and_classify(raw))
    performance_class = dataset.cohort.outcome_type.performance_class
    return performance_class.measure(
        predictions, estimate_metrics, model.calibrator, dataset.subgroups
    )
