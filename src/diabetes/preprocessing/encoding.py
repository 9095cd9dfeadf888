"""Imputation, scaling and encoding, and the mapping from encoded columns to schema columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, StandardScaler

from diabetes.inference.schema import Schema
from diabetes.preprocessing.target_encoding import LabelEffectEncoder

MIN_CATEGORY_FREQUENCY = 5


def make_standard_preprocessor(strategy: str = "median") -> Pipeline:
    """Return a pipeline that imputes with `SimpleImputer(strategy)` and then standardises."""
    imputer = SimpleImputer(strategy=strategy, keep_empty_features=True)
    return make_pipeline(imputer, StandardScaler())


def make_knn_quantile_preprocessor(n_neighbors: int = 5) -> Pipeline:
    """Return a pipeline that imputes from `n_neighbors` rows and maps to normal quantiles."""
    imputer = KNNImputer(n_neighbors=n_neighbors, keep_empty_features=True)
    return make_pipeline(imputer, QuantileTransformer(output_distribution="normal"))


def make_encoder(
    schema: Schema, preprocessor: Any, indicator_indices: Sequence[int] = ()
) -> ColumnTransformer:
    """Return an unfitted encoder for the columns of `schema`.

    The output has, in order: numeric columns, binary columns as 0/1, missing indicators, one-hot
    categories, and one target-encoded column for each high-cardinality category. The transformers
    `missing` and `target` exist only if they have columns.

    Args:
        schema: The input columns.
        preprocessor: The transformer of the numeric columns, or None to pass them through.
        indicator_indices: The columns that also get a 0/1 missing indicator.
    """
    indicator_steps = (
        [("missing", MissingIndicator(features="all"), list(indicator_indices))]
        if indicator_indices
        else []
    )
    binary_imputer = SimpleImputer(strategy="most_frequent", keep_empty_features=True)
    one_hot = OneHotEncoder(
        min_frequency=MIN_CATEGORY_FREQUENCY,
        handle_unknown="infrequent_if_exist",
        sparse_output=False,
    )
    category_indices = schema.get_indices("category")
    target_indices = [
        index for index in category_indices if schema.columns[index].is_target_encoded
    ]
    one_hot_indices = [index for index in category_indices if index not in target_indices]
    target_steps = [("target", LabelEffectEncoder(), target_indices)] if target_indices else []
    return ColumnTransformer(
        [
            (
                "number",
                "passthrough" if preprocessor is None else preprocessor,
                schema.get_indices("number"),
            ),
            ("binary", binary_imputer, schema.get_indices("binary")),
            *indicator_steps,
            ("category", one_hot, one_hot_indices),
            *target_steps,
        ]
    )


def get_discrete_slices(encoder: ColumnTransformer) -> tuple[slice, list[slice]]:
    """Return the output slice of a fitted `encoder`'s 0/1 columns, and of each one-hot category."""
    binary = encoder.output_indices_["binary"]
    category = encoder.output_indices_["category"]
    if indicators := encoder.output_indices_.get("missing"):  # adjacent to the binary columns
        binary = slice(indicators.start - (binary.stop - binary.start), indicators.stop)
    if category.start == category.stop:
        return binary, []
    one_hot = encoder.named_transformers_["category"]
    widths = [
        len(levels) - (0 if infrequent is None else len(infrequent) - 1)
        for levels, infrequent in zip(
            one_hot.categories_, one_hot.infrequent_categories_, strict=True
        )
    ]
    stops = category.start + np.cumsum(widths)
    return binary, [slice(stop - width, stop) for stop, width in zip(stops, widths, strict=True)]


def get_selected_columns(pipeline: Pipeline, schema: Schema) -> set[int]:
    """Return the indices of the `schema` columns that can affect the fitted `pipeline`'s output."""
    encoder = pipeline["encode"]
    selector = pipeline.named_steps.get("features")
    if not isinstance(selector, SelectorMixin):
        return set(range(len(schema.columns)))
    support = selector.get_support()
    selected_indices = set()
    for name, _, column_indices in encoder.transformers:
        output_support = support[encoder.output_indices_[name]]
        if name == "category":
            one_hot_slices = get_discrete_slices(encoder)[1]
            is_selected = [support[one_hot_slice].any() for one_hot_slice in one_hot_slices]
        elif name == "number" and not is_columnwise(pipeline):  # such as KNN imputation
            is_selected = [output_support.any()] * len(column_indices)
        else:
            is_selected = output_support
        selected_indices |= set(np.compress(is_selected, column_indices).tolist())
    return selected_indices


def is_columnwise(steps: Pipeline) -> bool:
    """Return whether `steps` only impute, shift, scale and select columns, each independently."""
    preserves_columns = isinstance(steps.named_steps.get("features"), SelectorMixin | None)
    return preserves_columns and is_affine_preprocessor(steps["encode"].transformers[0][1])


def is_affine_preprocessor(preprocessor: Any) -> bool:
    """Return whether `preprocessor` only imputes, shifts and scales each column independently."""
    transformers = (
        [step for _, step in preprocessor.steps]
        if isinstance(preprocessor, Pipeline)
        else [preprocessor]
    )
    return all(
        transformer == "passthrough" or isinstance(transformer, SimpleImputer | StandardScaler)
        for transformer in transformers
    )
