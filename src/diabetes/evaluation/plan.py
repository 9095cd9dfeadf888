"""A run's outer splits and training jobs, created and validated before anything is fitted."""

from dataclasses import dataclass

import numpy as np

from diabetes.cohort.cohort import Cohort, hash_arrays
from diabetes.cohort.target import add_class_to_errors
from diabetes.designs.base import Design, Split, make_design, require_role
from diabetes.errors import ConfigError
from diabetes.evaluation.fold_training import FinalModelJob, OuterFoldJob
from diabetes.evaluation.model_fitting import check_outcome_support, get_class_methods
from diabetes.learners.base import Learner, make_learner
from diabetes.learners.existing_score import ExistingScore
from diabetes.preprocessing.factory import build_step
from diabetes.preprocessing.neighbours import needs_approximate_search
from diabetes.preprocessing.step_checks import check_size
from diabetes.settings.method import Method


@dataclass(frozen=True)
class Plan:
    """A cohort, a method, and the outer splits on which the method is evaluated."""

    cohort: Cohort
    method: Method
    splits: list[Split]

    @property
    def design(self) -> Design:
        return make_design(self.method.cv, self.method.seed)

    @property
    def learner(self) -> Learner:
        return make_learner(self.method)

    @property
    def final_job(self) -> FinalModelJob:
        return FinalModelJob(self.cohort, self.method)

    @property
    def fold_jobs(self) -> list[OuterFoldJob]:
        return [OuterFoldJob(self.cohort, self.method, split) for split in self.splits]

    @property
    def approximates_neighbours(self) -> bool:
        """Whether any sampler has too many rows for an exact nearest-neighbour search."""
        methods = get_class_methods(self.cohort, self.method)
        return any(
            needs_approximate_search(build_step(method, "sampler", {}), cohort.y)
            for cohort, method in zip(self.cohort.one_vs_rest, methods, strict=True)
        )

    @property
    def fingerprint(self) -> str:
        """A hash of what paired runs must share: outcomes, folds, any weights and cv.gap_days."""
        weights = self.cohort.sampling.get_fingerprint_arrays(self.cohort.y)
        gap_days = [np.array([self.method.cv.gap_days])] if self.method.cv.gap_days else []
        return hash_arrays(
            self.cohort.y, *(split.test for split in self.splits), *weights, *gap_days
        )


def make_plan(cohort: Cohort, method: Method) -> Plan:
    """Create the outer splits of `cohort`, and check that `method` can be fitted in each.

    Raises:
        ConfigError: If `method` is inconsistent, or does not apply to `cohort`.
        FitError: If a training fold has too few rows for `method`.
    """
    # Plans are sent to workers, so drop subclass fields, such as a tracking URI's credentials.
    method = Method(**{name: getattr(method, name) for name in Method.model_fields})
    check_size(cohort, method)
    check_outcome_support(cohort, method)
    learner = make_learner(method)
    if isinstance(learner, ExistingScore):
        method = learner.resolve_defaults(cohort)
    elif method.threshold.method == "cutoff":
        raise ConfigError(
            f"threshold=cutoff needs model=score, not model={method.model.name}. For a fixed risk, "
            "use threshold=risk."
        )
    design = make_design(method.cv, method.seed)
    require_role(design, cohort, method.cv)
    splits = design.outer_splits(cohort)
    problems = zip(cohort.one_vs_rest, get_class_methods(cohort, method), strict=True)
    for class_index, (binary_cohort, binary_method) in enumerate(problems):
        with add_class_to_errors(cohort, class_index):
            _check_training_folds(binary_cohort, binary_method, design, splits)
    return Plan(cohort, method, splits)


def _check_training_folds(
    cohort: Cohort, method: Method, design: Design, splits: list[Split]
) -> None:
    """Pass the class counts of every outer and inner training fold to the learner's `check`."""
    class_counts = []
    for train in (cohort, *(cohort.take(split.train) for split in splits)):
        inner_splits = design.inner_splits(train) if method.needs_inner_folds else []
        class_counts.append(np.bincount(train.y))
        class_counts += [np.bincount(train.y[split.train]) for split in inner_splits]
    make_learner(method).check(cohort, np.array(class_counts))
