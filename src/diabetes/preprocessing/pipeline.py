"""The training pipeline: encode, resample, select features, fit the model.

Each function takes the step settings as `method` and the tuned values as `params`, and fits on the
training rows passed to it only.
"""

from dataclasses import dataclass, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from diabetes.cohort.cohort import Cohort
from diabetes.cohort.privacy import get_patient_ids
from diabetes.inference.cells import Array
from diabetes.preprocessing import encoding
from diabetes.preprocessing.factory import build_step
from diabetes.preprocessing.leaf_size import PatientLimits
from diabetes.preprocessing.resampling import Resampled, apply_sampler
from diabetes.preprocessing.target_encoding import cross_fit_effects
from diabetes.settings.method import Method, Params


@runtime_checkable
class QuantileClassifier(Protocol):
    """A classifier that declares whether its fitted state contains training quantiles."""

    stores_quantiles: bool  # if so, it is fitted on clipped values, to hide individual extremes


@dataclass(frozen=True)
class Encoded:
    """Encoded training rows, with the encoder that was fitted on them."""

    encoder: Any
    X: Array
    y: Array
    patient_limits: PatientLimits

    @property
    def is_cross_fitted(self) -> bool:
        """Whether `X` differs from what the fitted encoder gives for the same rows."""
        return "target" in self.encoder.output_indices_

    @property
    def numbers(self) -> Array:
        """The numeric columns of `X`, after preprocessing."""
        return self.X[:, self.encoder.output_indices_["number"]]


def encode_rows(train: Cohort, method: Method, params: Params) -> Encoded:
    """Fit the encoder on `train` and encode its rows, cross-fitting any target encoding."""
    preprocessor = build_step(method, "preprocess", params)
    if preprocessor is not None:
        quantile_counts = {
            key: value
            for key, value in preprocessor.get_params().items()
            if key.endswith("n_quantiles")
        }
        preprocessor.set_params(
            **{key: min(count, len(train)) for key, count in quantile_counts.items()}
        )
    imputed_indices = [*train.schema.get_indices("number"), *train.schema.get_indices("binary")]
    indicator_indices = [
        index
        for index in imputed_indices
        if method.model.flag_gaps and np.isnan(train.X[:, index]).any()
    ]
    encoder = encoding.make_encoder(train.schema, preprocessor, indicator_indices)
    X = encoder.fit_transform(train.X, train.y)
    if "target" in encoder.output_indices_:
        codes = train.X[:, [column.is_target_encoded for column in train.schema.columns]]
        effects = cross_fit_effects(codes, train.y, train.patients, method.seed)
        X[:, encoder.output_indices_["target"]] = effects
    return Encoded(encoder, X, train.y, PatientLimits.from_rows(X, train.y, get_patient_ids(train)))


def resample_rows(encoded: Encoded, method: Method, params: Params) -> Resampled:
    """Apply the sampler of `method` to the `encoded` training rows."""
    sampler = build_step(method, "sampler", params)
    discrete_slices = encoding.get_discrete_slices(encoded.encoder)
    rows = apply_sampler(
        sampler, method.sampler.name, encoded.X, encoded.y, discrete_slices, method.seed
    )
    patient_limits = encoded.patient_limits.adjust_for_resampling(rows.y)
    return replace(rows, encoder=encoded.encoder, patient_limits=patient_limits)


def fit_selector(rows: Resampled, method: Method, params: Params) -> Any:
    """Return the feature selector or projection fitted on `rows`, or None if there is none."""
    selector = build_step(method, "features", params)
    if isinstance(selector, SelectKBest) and selector.k != "all":
        selector.k = min(selector.k, rows.X.shape[1])  # one-hot width differs between folds
    return None if selector is None else selector.fit(rows.X, rows.y)


def fit_model(rows: Resampled, method: Method, params: Params) -> Pipeline:
    """Return a pipeline of the feature selector, if any, and the model, both fitted on `rows`."""
    selector = fit_selector(rows, method, params)
    X = rows.X if selector is None else np.asarray(selector.transform(rows.X))
    model = build_step(method, "model", params)
    if rows.patient_limits is not None:
        if method.model.instance is None:
            rows.patient_limits.raise_leaf_size(model)
        if isinstance(model, QuantileClassifier) and model.stores_quantiles:
            X = rows.patient_limits.clip_rows(X, selector)
    selector_steps = [] if selector is None else [("features", selector)]
    fit_params: dict[str, Any] = {} if rows.weights is None else {"sample_weight": rows.weights}
    if has_fit_parameter(model, "earlier_steps"):  # the model needs the original units
        fit_params["earlier_steps"] = Pipeline([("encode", rows.encoder), *selector_steps])
    model.fit(X, rows.y, **fit_params)
    return Pipeline([*selector_steps, ("model", model)])


def build_prediction_pipeline(encoded: Encoded, model_pipeline: Pipeline) -> Pipeline:
    """Prepend the fitted encoder to `model_pipeline`.

    The sampler is omitted, because it would store training rows.
    """
    return Pipeline([("encode", encoded.encoder), *model_pipeline.steps])


def fit_pipeline(train: Cohort, method: Method, params: Params) -> Pipeline:
    """Fit every step on `train`, and return the prediction pipeline."""
    encoded = encode_rows(train, method, params)
    return build_prediction_pipeline(
        encoded, fit_model(resample_rows(encoded, method, params), method, params)
    )
