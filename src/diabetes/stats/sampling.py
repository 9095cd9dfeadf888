"""Sampling designs: how a table's rows were drawn from the population.

The design is selected once, when the table is loaded, and travels with the cohort and its
predictions. Point estimates and curves accept any row weights. Every step that depends on how
the weights arose is a member of `SamplingDesign`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from diabetes.inference.cells import Array
from diabetes.stats.estimate import Estimate, compute_wilson_interval


class Sample(Protocol):
    """The columns of held-out predictions that a design reads."""

    @property
    def row(self) -> Array: ...

    @property
    def patient(self) -> Array: ...

    @property
    def outcome(self) -> Array: ...

    @property
    def weights(self) -> Array: ...


class SamplingDesign(ABC):
    """The row weights of a sample, and the covariance of its influence values."""

    is_weighted: ClassVar[bool]  # whether rows have weights, which predictions.csv then stores
    prevalence: float | None  # the population's prevalence, if the design fixes it

    @abstractmethod
    def compute_row_weights(self, rows: Array, y: Array, training_y: Array) -> Array | None:
        """Return the weights of the table's `rows` with outcomes `y`, or None if unweighted.

        `training_y` has the outcomes of the rows on which their model was trained.
        """

    @abstractmethod
    def get_population_prevalence(self, y: Array) -> float:
        """Return the prevalence in the population from which the outcomes `y` were sampled."""

    @abstractmethod
    def compute_log_odds_offset(self, y: Array) -> float:
        """Return the population's log-odds of the outcome minus the log-odds in `y`."""

    @abstractmethod
    def get_fingerprint_arrays(self, y: Array) -> list[Array]:
        """Return the design's values that runs on the outcomes `y` must share to be paired."""

    @abstractmethod
    def condition_influences(self, sample: Sample, influences: Array) -> Array:
        """Remove from `influences` what the design fixes in a whole sample, but not in a subset.

        The last axis of `influences` follows the rows of `sample`, here and in the other methods.
        """

    @abstractmethod
    def center_within_classes(self, sample: Sample, influences: Array) -> Array:
        """Return the part of `influences` that remains when the class proportions are fixed."""

    @abstractmethod
    def compute_covariance(self, sample: Sample, influences: Array) -> Array:
        """Return the covariance matrix of the statistics that have these `influences`."""

    @abstractmethod
    def get_degrees_of_freedom(self, patient_count: int) -> int:
        """Return the degrees of freedom of a variance that rests on `patient_count` patients."""

    @abstractmethod
    def get_non_case_weight(self, sample: Sample) -> float:
        """Return the factor by which sampling on the outcome raised the non-cases' weights."""

    @abstractmethod
    def compute_weight_ratio(self, sample: Sample, mask: Array, classes: set[int]) -> float:
        """Return the mean weight of the rows in `mask`, in rows of their lightest class.

        That is the one of `classes` with the lowest total weight in `mask`. One more false
        negative moves a weighted NPV by far less than one average row would.
        """

    @abstractmethod
    def estimate_subset_prevalence(self, sample: Sample, mask: Array) -> Estimate:
        """Return the population's prevalence in the subset `mask` of `sample`."""


class _PatientSampling(SamplingDesign):
    """Patients are independent, and weights are constant within each class of a fold."""

    def center_within_classes(self, sample: Sample, influences: Array) -> Array:
        y = sample.outcome
        class_totals = np.array([np.bincount(y, values) for values in np.atleast_2d(influences)])
        class_means = class_totals[:, y] / np.bincount(y)[y]
        return np.asarray(influences - class_means.reshape(influences.shape))

    def compute_covariance(self, sample: Sample, influences: Array) -> Array:
        return compute_cluster_covariance(sample.patient, influences)

    def get_degrees_of_freedom(self, patient_count: int) -> int:
        return max(patient_count - 1, 1)

    def estimate_subset_prevalence(self, sample: Sample, mask: Array) -> Estimate:
        """Return Wilson's interval for the unweighted rows, moved to the population's odds."""
        proportion = sample.outcome[mask].mean()
        patient_count = len(np.unique(sample.patient[mask]))
        unweighted = np.array([proportion, *compute_wilson_interval(proportion, patient_count)])
        case_weight = 1 / self.get_non_case_weight(sample)
        return Estimate(*unweighted * case_weight / (1 + unweighted * (case_weight - 1)))


@dataclass(frozen=True)
class SimpleSampling(_PatientSampling):
    """A simple random sample of patients, in which every row has the same weight."""

    is_weighted: ClassVar[bool] = False
    prevalence: None = None

    def compute_row_weights(self, rows: Array, y: Array, training_y: Array) -> None:
        return None

    def get_population_prevalence(self, y: Array) -> float:
        return float(y.mean())

    def compute_log_odds_offset(self, y: Array) -> float:
        return 0.0

    def get_fingerprint_arrays(self, y: Array) -> list[Array]:
        return []

    def condition_influences(self, sample: Sample, influences: Array) -> Array:
        return influences

    def get_non_case_weight(self, sample: Sample) -> float:
        return 1.0

    def compute_weight_ratio(self, sample: Sample, mask: Array, classes: set[int]) -> float:
        return 1.0


@dataclass(frozen=True)
class CaseControlSampling(_PatientSampling):
    """Cases and non-cases sampled separately, from a population with a known `prevalence`."""

    is_weighted: ClassVar[bool] = True
    prevalence: float

    def compute_row_weights(self, rows: Array, y: Array, training_y: Array) -> Array:
        return np.asarray(self._compute_class_weights(training_y)[y])

    def get_population_prevalence(self, y: Array) -> float:
        return self.prevalence

    def compute_log_odds_offset(self, y: Array) -> float:
        non_case_weight, case_weight = self._compute_class_weights(y)
        return float(np.log(case_weight / non_case_weight))

    def get_fingerprint_arrays(self, y: Array) -> list[Array]:
        return [self._compute_class_weights(y)]

    def condition_influences(self, sample: Sample, influences: Array) -> Array:
        return self.center_within_classes(sample, influences)

    def get_non_case_weight(self, sample: Sample) -> float:
        is_case = sample.outcome == 1
        if is_case.all() or not is_case.any():
            return 1.0
        return float(sample.weights[~is_case].mean() / sample.weights[is_case].mean())

    def compute_weight_ratio(self, sample: Sample, mask: Array, classes: set[int]) -> float:
        if not mask.any():
            return 1.0
        y = sample.outcome
        weights = sample.weights
        lightest_class = min(classes, key=lambda label: weights[mask & (y == label)].sum())
        return float(weights[mask].mean() / weights[y == lightest_class].mean())

    def _compute_class_weights(self, y: Array) -> Array:
        """Return the weights of a non-case and of a case with which `y` has `prevalence`."""
        sample_proportions = np.bincount(y) / len(y)
        return np.asarray(np.divide([1 - self.prevalence, self.prevalence], sample_proportions))


SIMPLE_SAMPLING = SimpleSampling()


def select_sampling_design(prevalence: float | None) -> SamplingDesign:
    """Return the design of a table that is loaded with `data.prevalence` set to `prevalence`."""
    return CaseControlSampling(prevalence) if prevalence else SIMPLE_SAMPLING


def infer_sampling_design(y: Array, weights: Array | None) -> SamplingDesign:
    """Return the design of stored predictions, from their outcomes `y` and any `weights`."""
    if weights is None:
        return SIMPLE_SAMPLING
    return CaseControlSampling(float(np.average(y, weights=weights)))


def compute_cluster_covariance(clusters: Array, influences: Array) -> Array:
    """Return the covariance of statistics over independent `clusters` (LeDell et al. 2015).

    `influences` has one row for each statistic, or is a single such row. A cluster, such as a
    patient, counts once however many rows and repeats it has.
    """
    totals = np.array([np.bincount(clusters, values) for values in np.atleast_2d(influences)])
    return np.asarray(totals @ totals.T)
