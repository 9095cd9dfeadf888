"""Pipeline steps that record the rows they receive. Column `a` must hold the row index."""

from imblearn.over_sampling import SMOTE
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import FunctionTransformer

from diabetes.cohort.dataset import load_dataset
from diabetes.evaluation.plan import make_plan
from tests.support.helpers import compose_settings

EVENTS = []
SPY_OVERRIDES = (
    *("data.keep=[a]", "tuning.trials=2", "preprocess=none", "sampler=smote", "model=logreg"),
    f"preprocess._target_={__name__}.SpyStep",
    "+preprocess.params.kw_args.step=preprocess",
    f"sampler._target_={__name__}.SpySampler",
    f"model._target_={__name__}.SpyModel",
)


def record_fitted_rows(frame, *overrides):
    """Return the plan and, per outer fold, each set of rows passed to `fit`, largest first.

    Column `a` of `frame` must hold the row indices.
    """
    settings = compose_settings(*SPY_OVERRIDES, *overrides)
    frame = frame[["a", *frame.columns.drop("a")]]
    plan = make_plan(load_dataset(settings.data, frame).cohort, settings)
    fits = []
    for job in plan.fold_jobs:
        EVENTS.clear()
        job.run_in_process()
        row_sets = {
            frozenset(select_real_rows(rows)) for kind, _, rows, *_ in EVENTS if kind == "fit"
        }
        fits.append(sorted(map(sorted, row_sets), key=len, reverse=True))
    return plan, fits


def get_row_indices(X):
    """Return the values of column `a`: integers in real rows, fractions in interpolated rows."""
    return frozenset(X[:, 0].tolist())


class SpyStep(FunctionTransformer):
    def fit(self, X, y=None):
        EVENTS.append(("fit", self.kw_args["step"], get_row_indices(X)))
        self.seen_ = get_row_indices(X)
        return self

    def transform(self, X):
        EVENTS.append(("apply", self.kw_args["step"], get_row_indices(X), self.seen_))
        return X


class SpySampler(SMOTE):
    def fit_resample(self, X, y):
        EVENTS.append(("fit", "sampler", get_row_indices(X)))
        return super().fit_resample(X, y)


class SpyModel(LogisticRegression):
    def fit(self, X, y):
        EVENTS.append(("fit", "model", get_row_indices(X)))
        return super().fit(X[:, 1:], y)

    def predict_proba(self, X):
        EVENTS.append(("score", "model", get_row_indices(X)))
        return super().predict_proba(X[:, 1:])


def select_real_rows(rows):
    return {int(index) for index in rows if index.is_integer()}
