"""Paired comparison of runs that share their folds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import stdtr

from diabetes.inference.cells import Array
from diabetes.stats.curves import compute_row_benefits
from diabetes.stats.estimate import Estimates, get_t_quantile
from diabetes.stats.estimators import align_folds, compute_metric, pool_folds, split_for_mean
from diabetes.stats.influence import (
    compute_influence,
    compute_refit_covariance,
    compute_variance,
    count_patients,
)
from diabetes.stats.metrics import ALL_CELLS, METRICS
from diabetes.stats.predictions import BasePredictions, Predictions

ALPHA = 0.05
BOOTSTRAP_COUNT = 200
MAX_BATCH_WEIGHTS = 2_000_000  # rows times resamples, which bounds the bootstrap's memory
MAX_EVEN_VARIANCE_RATIO = 1.15  # stratified folds stay below this, however few their cases
# Overlapping training folds multiply a variance by MIN_OVERLAP_FACTOR plus a run's proximity to
# chance. Both constants were chosen by simulation.
MIN_OVERLAP_FACTOR = 1.1
HALF_PROXIMITY_Z_SQUARED = 6  # the squared z of a ROC AUC against 0.5 at which proximity is 0.5


@dataclass(frozen=True)
class ComparedRun:
    """The fields of a logged run that a comparison needs."""

    run_id: str
    name: str
    sampler: str
    model: str
    setup: str  # equal for runs that differ only in their sampler
    predictions: BasePredictions
    scores: Estimates
    train_scores: Mapping[str, float]
    uncalibrated: Estimates
    seconds: float


@dataclass(frozen=True)
class PairedComparison:
    """The scores of several runs on the same patients and folds, with their covariance.

    A difference is between two methods, and excludes the variation of either's final fit.
    """

    scores: Array
    patient_covariance: Array  # the covariance of `scores` from sampling patients
    refit_covariance: Array  # their covariance from the differences between the folds' models
    chance_proximity: Array  # of each run: 1 if it ranks no better than chance, 0 if far better
    patient_count: int
    degrees_of_freedom: int

    @classmethod
    def from_predictions(cls, runs: Sequence[BasePredictions], metric: str) -> PairedComparison:
        """Compare `runs` in the metric named `metric`."""
        scores = [_compute_score(run, metric) for run in runs]
        if METRICS[metric].pools_folds or not _has_uneven_folds(runs[0]):
            influences = [compute_influence(pool_folds(run, metric), metric) for run in runs]
            return cls._from_influences(runs, scores, influences)
        influences = [_compute_fold_mean_influence(run, metric) for run in runs]
        paired = cls._from_influences(runs, scores, influences)
        fold_scores = np.array([run.score_folds([metric])[metric] for run in runs])
        total_covariance = np.cov(fold_scores) / fold_scores.shape[1]
        return replace(paired, refit_covariance=total_covariance - paired.patient_covariance)

    @classmethod
    def from_net_benefit(cls, runs: Sequence[Predictions], threshold: float) -> PairedComparison:
        """Compare `runs` in their net benefit at the risk `threshold`, with the folds pooled."""
        scores = []
        influences = []
        for run in runs:
            inputs = run.to_metric_inputs()
            benefits = compute_row_benefits(run, threshold)
            scores.append(inputs.mean(benefits)[0])
            influences.append(inputs.compute_mean_influence(benefits))
        return cls._from_influences(runs, scores, influences)

    @classmethod
    def _from_influences(
        cls, runs: Sequence[BasePredictions], scores: list[float], influences: list[Array]
    ) -> PairedComparison:
        sample = runs[0]
        sampling = sample.sampling
        conditioned = sampling.condition_influences(sample, np.array(influences))
        fold_count = len(sample.get_fold_indices())
        return cls(
            scores=np.array(scores),
            patient_covariance=sampling.compute_covariance(sample, conditioned),
            refit_covariance=compute_refit_covariance(sample, conditioned) / fold_count,
            chance_proximity=np.array([_measure_chance_proximity(run) for run in runs]),
            patient_count=count_patients(sample, ALL_CELLS),
            degrees_of_freedom=sampling.get_degrees_of_freedom(count_patients(sample)),
        )

    def compute_differences(self, first: Array, second: Array) -> pd.DataFrame:
        """Return the score of each run in `first` minus that of its partner in `second`.

        Both are arrays of run indices. The columns are `difference`, its t interval `low` to
        `high`, `p`, and `p_holm`, which is adjusted for these pairs.
        """

        def compute_difference_variance(covariance: Array) -> Array:
            diagonal = covariance.diagonal()
            variance = diagonal[first] + diagonal[second] - 2 * covariance[first, second]
            return np.asarray(variance.clip(0))

        difference = self.scores[first] - self.scores[second]
        proximity = np.maximum(self.chance_proximity[first], self.chance_proximity[second])
        variances = self.patient_covariance.diagonal()
        # Influence values are accurate only to one patient's contribution to a score's variance.
        variance_floor = (variances[first] + variances[second]) / 2 / self.patient_count
        error = np.sqrt(
            (MIN_OVERLAP_FACTOR + proximity) * compute_difference_variance(self.patient_covariance)
            + compute_difference_variance(self.refit_covariance)
            + np.maximum(variance_floor, 1e-18)
        )
        p = 2 * stdtr(self.degrees_of_freedom, -np.abs(difference) / error)
        half_width = get_t_quantile(self.degrees_of_freedom) * error
        limits = {"low": difference - half_width, "high": difference + half_width}
        return pd.DataFrame({"difference": difference, **limits, "p": p, "p_holm": adjust_holm(p)})


def _compute_score(run: BasePredictions, metric: str) -> float:
    """Return the reported value of `metric`. An undefined PPV or NPV is compared as 0."""
    return float(np.nan_to_num(compute_metric(run, metric)))


def _has_uneven_folds(run: BasePredictions) -> bool:
    """Return whether a mean over folds, such as sites, is clearly noisier than the pooled rows."""
    counts = np.array(
        [np.bincount(run.outcome[indices], minlength=2) for indices in run.get_fold_indices()]
    )
    if not counts.min():
        return False
    variance_ratios = counts.mean(axis=0) * np.mean(1 / counts, axis=0)
    return bool(variance_ratios.max() > MAX_EVEN_VARIANCE_RATIO)


def _compute_fold_mean_influence(run: BasePredictions, metric: str) -> Array:
    """Return each row's influence on the unweighted mean of `metric` over the folds."""
    influence = np.empty(len(run))
    fold_indices = run.get_fold_indices()
    for indices in fold_indices:
        influence[indices] = compute_influence(run.take(indices).to_metric_inputs(), metric)
    return influence / len(fold_indices)


def _measure_chance_proximity(run: BasePredictions) -> float:
    """Return 1 for a ROC AUC of 0.5 or less, and a value towards 0 as its z against 0.5 grows."""
    inputs = pool_folds(run, "roc_auc")
    excess_auc = max(inputs.roc_auc()[0] - 0.5, 0)
    if not excess_auc:
        return 1.0
    scale = HALF_PROXIMITY_Z_SQUARED * compute_variance(run, compute_influence(inputs, "roc_auc"))
    return float(scale / (scale + excess_auc**2))


def adjust_holm(p: Array) -> Array:
    """Return the p-values `p` after Holm's (1979) step-down adjustment.

    The tests compare it with statsmodels', which runs a full garbage collection on each call.
    """
    order = np.argsort(p)
    adjusted = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.asarray(np.minimum(adjusted, 1)[np.argsort(order)])


def build_leaderboard(runs: Sequence[ComparedRun], metric: str) -> pd.DataFrame:
    """Return a row for each of `runs`, best first, with its difference from the best in `metric`.

    The best run was selected from the data, so Holm's adjustment covers every pair of runs.
    """
    sign = METRICS[metric].sign
    ranked = sorted(runs, key=lambda run: -sign * run.scores[metric].value)
    table = pd.DataFrame(
        {
            "run_id": run.run_id,
            "name": run.name,
            "sampler": run.sampler,
            "model": run.model,
            "score": run.scores[metric].value,
            "ci_low": run.scores[metric].low,
            "ci_high": run.scores[metric].high,
            "train": run.train_scores[metric],
            "gap": run.train_scores[metric] - run.scores[metric].value,
            "seconds": run.seconds,
        }
        for run in ranked
    )
    paired = PairedComparison.from_predictions([run.predictions for run in ranked], metric)
    better, worse = np.triu_indices(len(ranked), 1)
    from_best = paired.compute_differences(worse, better)[better == 0].set_axis(table.index[1:])
    return table.join(
        from_best.rename(columns={"low": "difference_low", "high": "difference_high"})
    )


def estimate_corrected_best_score(runs: Sequence[BasePredictions], metric: str, seed: int) -> float:
    """Return the best score of `runs`, corrected for its selection (Tsamardinos et al. 2018).

    Each bootstrap sample, drawn with `seed`, selects a run. The correction is that run's mean
    out-of-bag loss against the run that is best on all rows, so that the bias of `metric` in a
    smaller sample cancels. The correction is never negative.
    """
    compute = runs[0].metrics[metric].compute
    sign = METRICS[metric].sign
    partition = split_for_mean(runs[0], metric)
    subsets = [[align_folds(run.take(indices), metric) for indices in partition] for run in runs]

    def compute_scores(run_index: int, weights: Array) -> Array:
        scores = [
            compute(subset.to_metric_inputs(weights[indices]))
            for subset, indices in zip(subsets[run_index], partition, strict=True)
        ]
        return np.asarray(sign * np.ma.masked_invalid(scores).mean(axis=0).filled(np.nan))

    full_scores = sign * np.array([_compute_score(run, metric) for run in runs])
    best = int(full_scores.argmax())
    losses = []
    for weights in _iter_bootstrap_weights(runs[0].patient, seed):
        in_bag_scores = np.array([compute_scores(index, weights) for index in range(len(runs))])
        winners = np.nan_to_num(in_bag_scores, nan=-np.inf).argmax(axis=0)
        for winner in np.unique(winners):
            out_of_bag = (weights[:, winners == winner] == 0).astype(float)
            losses.append(compute_scores(best, out_of_bag) - compute_scores(winner, out_of_bag))
    return float(sign * (full_scores[best] - max(np.nanmean(np.concatenate(losses)), 0)))


def _iter_bootstrap_weights(patients: Array, seed: int) -> Iterator[Array]:
    """Yield batches of row multiplicities, with a column for each resample of whole `patients`."""
    patient_codes = np.unique(patients, return_inverse=True)[1]
    patient_count = patient_codes.max() + 1
    rng = np.random.default_rng(seed)
    batch_size = max(1, MAX_BATCH_WEIGHTS // len(patients))
    for start in range(0, BOOTSTRAP_COUNT, batch_size):
        resample_count = min(batch_size, BOOTSTRAP_COUNT - start)
        draws = rng.integers(patient_count, size=(resample_count, patient_count))
        counts = np.stack([np.bincount(draw, minlength=patient_count) for draw in draws], axis=1)
        yield counts.astype(float)[patient_codes]
