"""Converters of fitted imputers, scalers, encoders and selectors."""

from collections.abc import Callable
from typing import Any

import numpy as np

from diabetes.inference.transformers import (
    CategoryEncoder,
    Chain,
    ColumnSelector,
    Concatenation,
    ConstantImputer,
    MissingIndicator,
    NeighborImputer,
    Projection,
    QuantileScaler,
    Standardizer,
    Transformer,
)
from diabetes.learners.conversion.base import (
    UnsupportedEstimatorError,
    get_class_key,
    require_parameters,
    require_supported,
)

type Converter = Callable[[Any], Transformer]


def convert_transformer(estimator: Any, convert_child: Converter | None = None) -> Transformer:
    """Return the equivalent of a fitted transformer, or raise UnsupportedEstimatorError.

    `convert_child` converts each branch of a ColumnTransformer, and defaults to this function.
    """
    if estimator is None or estimator == "passthrough":
        return Chain([])
    key = get_class_key(estimator)
    if key == "sklearn.ColumnTransformer":
        return _convert_column_transformer(estimator, convert_child or convert_transformer)
    if key not in _CONVERTERS:
        raise UnsupportedEstimatorError(type(estimator).__name__)
    return _CONVERTERS[key](estimator)


def _convert_pipeline(pipeline: Any) -> Chain:
    return Chain([convert_transformer(step) for _, step in pipeline.steps])


def _convert_column_transformer(encoder: Any, convert_child: Converter) -> Concatenation:
    require_parameters(encoder, transformer_weights=(None,), sparse_output_=(False,))
    branches = []
    for name, transformer, _ in encoder.transformers_:
        indices = np.array(encoder._transformer_to_input_indices[name], dtype=int)
        if len(indices) and transformer != "drop":
            branches.append(Chain([ColumnSelector(indices), convert_child(transformer)]))
    return Concatenation(branches)


def _convert_function_transformer(transformer: Any) -> Chain:
    """A fitted ColumnTransformer holds one of these in place of "passthrough"."""
    require_parameters(transformer, func=(None,))
    return Chain([])


def _require_nan_marker(imputer: Any) -> None:
    marker = imputer.missing_values
    require_supported(imputer, "missing_values", isinstance(marker, float) and np.isnan(marker))


def _convert_simple_imputer(imputer: Any) -> Transformer:
    _require_nan_marker(imputer)
    require_parameters(imputer, add_indicator=(False,))
    fill_values = np.asarray(imputer.statistics_, dtype=float)
    require_supported(imputer, "keep_empty_features", not np.isnan(fill_values).any())
    return ConstantImputer(fill_values)


def _convert_knn_imputer(imputer: Any) -> NeighborImputer:
    _require_nan_marker(imputer)
    require_parameters(
        imputer, add_indicator=(False,), weights=("uniform",), metric=("nan_euclidean",)
    )
    keeps_columns = imputer.keep_empty_features or imputer._valid_mask.all()
    require_supported(imputer, "keep_empty_features", keeps_columns)
    return NeighborImputer(imputer._fit_X, int(imputer.n_neighbors))


def _convert_missing_indicator(indicator: Any) -> MissingIndicator:
    _require_nan_marker(indicator)
    require_parameters(indicator, features=("all",))
    return MissingIndicator()


def _convert_standard_scaler(scaler: Any) -> Standardizer:
    return Standardizer(
        scaler.mean_ if scaler.with_mean else np.zeros(scaler.n_features_in_),
        scaler.scale_ if scaler.with_std else np.ones(scaler.n_features_in_),
    )


def _convert_quantile_transformer(scaler: Any) -> QuantileScaler:
    return QuantileScaler(scaler.quantiles_, scaler.references_, scaler.output_distribution)


def _convert_one_hot_encoder(encoder: Any) -> CategoryEncoder:
    require_parameters(encoder, handle_unknown=("ignore", "infrequent_if_exist"))
    require_supported(encoder, "drop", encoder.drop is None)
    tables = []
    for index, categories in enumerate(encoder.categories_):
        is_sorted = np.array_equal(categories, np.sort(categories), equal_nan=True)
        require_supported(encoder, "categories", is_sorted)
        # With infrequent categories, this maps each category to its output. Theirs is the last.
        pooled = (
            encoder._default_to_infrequent_mappings[index] if encoder._infrequent_enabled else None
        )
        outputs = np.arange(len(categories)) if pooled is None else pooled
        table = np.zeros((len(categories) + 1, outputs.max() + 1))
        table[np.arange(len(categories)), outputs] = 1
        if pooled is not None and encoder.handle_unknown == "infrequent_if_exist":
            table[-1, -1] = 1
        tables.append(table)
    return CategoryEncoder([codes.astype(float) for codes in encoder.categories_], tables)


def _convert_label_effect_encoder(encoder: Any) -> CategoryEncoder:
    """Each column's `effects_` has an entry per code, then one for missing and one for unknown."""
    categories = [np.r_[np.arange(len(effects) - 2), np.nan] for effects in encoder.effects_]
    return CategoryEncoder(categories, [effects[:, None] for effects in encoder.effects_])


def _convert_select_k_best(selector: Any) -> ColumnSelector:
    scores = np.where(np.isnan(selector.scores_), np.finfo(float).min, selector.scores_)
    count = len(scores) if selector.k == "all" else selector.k
    return ColumnSelector(np.sort(np.argsort(scores, kind="stable")[::-1][:count]))


def _convert_pca(pca: Any) -> Transformer:
    projection = Projection(pca.components_, pca.mean_)
    if not pca.whiten:
        return projection
    scales = np.sqrt(pca.explained_variance_).clip(np.finfo(float).eps)
    return Chain([projection, Standardizer(np.zeros(len(scales)), scales)])


_CONVERTERS: dict[str, Converter] = {
    "sklearn.Pipeline": _convert_pipeline,
    "sklearn.FunctionTransformer": _convert_function_transformer,
    "sklearn.SimpleImputer": _convert_simple_imputer,
    "sklearn.KNNImputer": _convert_knn_imputer,
    "sklearn.MissingIndicator": _convert_missing_indicator,
    "sklearn.StandardScaler": _convert_standard_scaler,
    "sklearn.QuantileTransformer": _convert_quantile_transformer,
    "sklearn.OneHotEncoder": _convert_one_hot_encoder,
    "sklearn.SelectKBest": _convert_select_k_best,
    "sklearn.PCA": _convert_pca,
    "diabetes.LabelEffectEncoder": _convert_label_effect_encoder,
}
