"""Everything that is measured on held-out predictions, from folds or from an external table."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from diabetes.inference.cells import Array
from diabetes.inference.decision import RiskCalibrator
from diabetes.stats.calibration import allow_for_refitting, estimate_calibration
from diabetes.stats.estimate import Estimates
from diabetes.stats.heterogeneity import Breakdown, pool_calibration
from diabetes.stats.meta_analysis import estimate_pooled_metrics
from diabetes.stats.predictions import BasePredictions, Predictions
from diabetes.stats.subgroups import Subgroup, score_subgroups

BreakdownFunction = Callable[[Predictions], Breakdown | None]  # `Design.break_down` of a cohort
EstimateFunction = Callable[..., Estimates]  # has the signature of `Design.estimate`


@dataclass(frozen=True)
class BasePerformance[P: BasePredictions = Any](ABC):
    """A model's performance, for any number of classes."""

    predictions: P
    scores: Estimates
    calibration: Estimates
    uncalibrated: Estimates  # of the raw probabilities; empty for margins and for several classes
    at_default_threshold: P  # with the classifier's default decisions, as the papers report them
    in_mean: Array  # for each prediction, whether its fold counts in the means over folds

    @classmethod
    @abstractmethod
    def measure(
        cls,
        predictions: P,
        estimate: EstimateFunction,
        calibrator: RiskCalibrator,
        subgroup_labels: pd.DataFrame,
        final_inner: P | None = None,
        in_mean: Array | None = None,
        break_down: BreakdownFunction = lambda _: None,
    ) -> Self:
        """Measure the performance of `predictions`.

        Args:
            predictions: The held-out predictions of every fold.
            estimate: Gives the metrics with their intervals, as `Design.estimate` does.
            calibrator: The final model's calibrator.
            subgroup_labels: A categorical column for each subgroup variable, indexed by row.
            final_inner: The final model's inner held-out predictions. None if the final model
                itself made `predictions`.
            in_mean: A mask of the predictions that count in means over folds; by default, all.
            break_down: Gives the results by site or period, if the design has any.
        """

    @property
    @abstractmethod
    def one_vs_rest(self) -> list[Performance]:
        """The binary performances: this one for two classes, or else one for each class."""

    @property
    @abstractmethod
    def estimates(self) -> Estimates:
        """Every estimate, by the name under which it is logged."""

    @property
    def averaged(self) -> P:
        """The predictions of the folds that count in the means, each of which has every class."""
        return self.predictions.take(self.in_mean)


@dataclass(frozen=True)
class Performance(BasePerformance[Predictions]):
    """The performance of a binary model."""

    recalibrated: bool  # whether the risks differ from the classifier's raw probabilities
    subgroups: Sequence[Subgroup]
    breakdown: Breakdown | None  # by site or period
    is_shuffled: bool  # whether the rows were held out at random from one table

    @classmethod
    def measure(
        cls,
        predictions: Predictions,
        estimate: EstimateFunction,
        calibrator: RiskCalibrator,
        subgroup_labels: pd.DataFrame,
        final_inner: Predictions | None = None,
        in_mean: Array | None = None,
        break_down: BreakdownFunction = lambda _: None,
    ) -> Self:
        scores = estimate_scores(predictions, estimate, final_inner, in_mean)
        return cls.from_predictions(
            predictions, scores, calibrator, subgroup_labels, final_inner, in_mean, break_down
        )

    @classmethod
    def from_predictions(
        cls,
        predictions: Predictions,
        scores: Estimates,
        calibrator: RiskCalibrator,
        subgroup_labels: pd.DataFrame,
        final_inner: Predictions | None = None,
        in_mean: Array | None = None,
        break_down: BreakdownFunction = lambda _: None,
    ) -> Self:
        """Like `measure`, with metric `scores` that are already estimated."""
        breakdown = break_down(predictions)
        shuffled_inner = None if breakdown else final_inner
        uncalibrated: Estimates = {}
        if not calibrator.margin:
            raw = predictions.remove_calibration()
            uncalibrated = _estimate_calibration(
                raw,
                breakdown if breakdown is None or breakdown.in_time_order else break_down(raw),
                None if shuffled_inner is None else shuffled_inner.remove_calibration(),
            )
        return cls(
            predictions=predictions,
            scores=scores,
            calibration=_estimate_calibration(predictions, breakdown, shuffled_inner),
            uncalibrated=uncalibrated,
            at_default_threshold=predictions.apply_default_threshold(calibrator.margin),
            in_mean=np.ones(len(predictions), dtype=bool) if in_mean is None else in_mean,
            recalibrated=calibrator.method != "none" and not calibrator.margin,
            subgroups=score_subgroups(predictions, subgroup_labels, final_inner),
            breakdown=breakdown,
            is_shuffled=shuffled_inner is not None,
        )

    @property
    def one_vs_rest(self) -> list[Performance]:
        return [self]

    @property
    def estimates(self) -> Estimates:
        return {**self.scores, **self.calibration}

    @property
    def pools_sites(self) -> bool:
        """Whether observed/expected is a mean over sites."""
        return bool(self.breakdown and "observed_expected" in pool_calibration(self.breakdown))

    @property
    def tests_mean_risk(self) -> bool:
        """Whether observed/expected is evidence. Under shuffled folds, a value near 1 is not."""
        ratio = self.calibration["observed_expected"]
        return not (self.is_shuffled and ratio.low <= 1 <= ratio.high)


def estimate_scores(
    predictions: BasePredictions,
    estimate: EstimateFunction,
    final_inner: BasePredictions | None,
    in_mean: Array | None,
) -> Estimates:
    """Return each metric with its interval. The arguments are as in `BasePerformance.measure`.

    The metrics at the threshold also cover the folds outside `in_mean`, as the confusion matrix
    does.
    """
    if in_mean is None or in_mean.all():
        return estimate(predictions, final_inner)
    names = [name for name, metric in predictions.metrics.items() if metric.at_threshold]
    scores = estimate(predictions.take(in_mean), final_inner)
    return {**scores, **estimate_pooled_metrics(predictions, names)}


def _estimate_calibration(
    predictions: Predictions, breakdown: Breakdown | None, shuffled_inner: Predictions | None
) -> Estimates:
    """Return the calibration measures. `shuffled_inner` is `final_inner`, under shuffled folds."""
    estimates = estimate_calibration(predictions)
    if breakdown:
        return {**estimates, **pool_calibration(breakdown)}
    return estimates if shuffled_inner is None else allow_for_refitting(estimates, shuffled_inner)
