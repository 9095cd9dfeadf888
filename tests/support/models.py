"""Plans, and models fitted without the outer cross-validation."""

from functools import cache

from diabetes.cohort.dataset import load_dataset
from diabetes.evaluation.fold_training import FinalModelJob
from diabetes.evaluation.plan import make_plan
from tests.support.helpers import SMALL_BUDGET, compose_settings, make_patients, run_evaluation

# Overrides that shrink the ensemble of each model, where its size does not matter to a test.
SMALL_ENSEMBLES = {
    "auto": (
        "model.members.boosting.params.max_iter=25",
        "model.members.forest.params.n_estimators=10",
    ),
    "gb": ("model.params.max_iter=10",),
    **dict.fromkeys(["rf", "et", "gb_classic"], ("model.params.n_estimators=10",)),
}


def make_patients_with_missing():
    frame = make_patients(400)
    frame.loc[::11, "smoker"] = None
    frame.loc[::13, "site"] = None
    return frame


def fit_final_model(frame, *overrides):
    settings = compose_settings(*overrides)
    return FinalModelJob(load_dataset(settings.data, frame).cohort, settings).run_in_process()


def fit_untuned_model(cohort, *overrides):
    settings = compose_settings("tuning=none", "cv.inner_folds=2", *overrides)
    return make_plan(cohort, settings).final_job.run_in_process().model


UNTUNED_LOGREG = ("model=logreg", "tuning=none")


def plan_evaluation(frame, *overrides):
    settings = compose_settings(*overrides)
    return make_plan(load_dataset(settings.data, frame).cohort, settings)


FAST_OVERRIDES = ("model=logreg", "tuning=none", "cv.outer_folds=2", "cv.inner_folds=2")


@cache
def get_logistic_model():
    return run_evaluation(make_patients(), *FAST_OVERRIDES).model


@cache
def get_fitted_model(*options):
    return fit_final_model(make_patients_with_missing(), *SMALL_BUDGET, *options).model
