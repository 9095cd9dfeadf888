"""Converted transformers give the output of the original estimators."""

import pytest
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, StandardScaler

from diabetes.learners.conversion.transformers import convert_transformer
from tests.support.conversion import assert_equivalent


@pytest.mark.parametrize(
    ("transformer", "has_missing"),
    [
        (SimpleImputer(strategy="constant", fill_value=-3), True),
        (KNNImputer(), True),
        (KNNImputer(n_neighbors=390), True),
        (StandardScaler(with_mean=False), True),
        (StandardScaler(with_std=False), True),
        (QuantileTransformer(n_quantiles=11), True),
        (QuantileTransformer(n_quantiles=400, output_distribution="normal"), True),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), True),
        *(
            (OneHotEncoder(handle_unknown=mode, min_frequency=5, sparse_output=False), True)
            for mode in ("ignore", "infrequent_if_exist")
        ),
        (PCA(0.95), False),
        (PCA(3, whiten=True), False),
        *((SelectKBest(k=k), False) for k in (2, "all")),
    ],
    ids=str,
)
def test_converted_transformers_give_the_estimators_output(transformer, has_missing):
    assert_equivalent(transformer, convert_transformer, "transform", has_missing)
