"""`reproduce`: each paper's protocol against an independent implementation, on synthetic data."""

import numpy as np
import pandas as pd
import pytest
from imblearn.combine import SMOTEENN
from imblearn.pipeline import make_pipeline
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import KNNImputer
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.preprocessing import QuantileTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.utils import resample

from diabetes.cohort import pima
from diabetes.designs.base import make_design
from diabetes.reproductions import purta
from diabetes.reproductions.purta import classify_gap
from tests.support.assertions import assert_run_is_marked_leaky
from tests.support.helpers import (
    DATA_OVERRIDES,
    SMALL_BUDGET,
    compose_settings,
    list_runs,
    load_test_dataset,
    make_numeric_patients,
    make_patients,
)

PUBLISHED_COLUMN = "Published"  # displayed only for the Pima table
CONFUSION_COLUMNS = ["tn", "fp", "fn", "tp"]
SERIAL_ARGS = (*DATA_OVERRIDES, "compute.n_jobs=1")


def write_unscaled_table():
    """Write columns with so large a variance that an RBF kernel matches only duplicates."""
    frame = make_numeric_patients(200)
    frame[list("abcd")] *= 30
    frame.to_csv("patients.csv", index=False)
    return frame[list("abcd")].to_numpy(), frame["outcome"].to_numpy()


def upsample_cases(X, y):
    cases = resample(X[y == 1], n_samples=np.sum(y == 0), random_state=605)
    return np.vstack([X[y == 0], cases]), np.repeat([0, 1], len(cases))


def keep_rows(X, y):
    return X, y


def compute_confusion_matrices(X, y, seed, model, splitter, resample_fold=keep_rows):
    """Shuffle the rows with `seed`, and return each fold's flattened confusion matrix."""
    order = np.random.RandomState(seed).permutation(len(y))
    X = X[order]
    y = y[order]
    matrices = []
    for train, test in splitter.split(X, y):
        model.fit(*resample_fold(X[train], y[train]))
        matrices.append(confusion_matrix(y[test], model.predict(X[test])).ravel().tolist())
    return matrices


def make_purta_preprocessing(row_count):
    return KNNImputer(), QuantileTransformer(n_quantiles=row_count, output_distribution="normal")


@pytest.mark.slow
def test_toleva_protocols_match_scikit_learn(run_command):
    X, y = write_unscaled_table()
    options = ("tuning.trials=1", "output=out")
    output = run_command("reproduce", "paper=toleva2025", *SERIAL_ARGS, *options).out
    table = pd.read_csv("out/reproduction.csv").set_index(["experiment", "protocol"]).sort_index()
    forest = RandomForestClassifier(50, max_depth=5, random_state=0, class_weight="balanced")
    linear = make_pipeline(StandardScaler(), SVC(kernel="linear", C=10, class_weight="balanced"))
    rbf = SVC(C=10, gamma="auto", class_weight="balanced")
    for number, seed, model, splitter, resample_rows in [
        (1, 99, forest, KFold(4, shuffle=True, random_state=555), keep_rows),
        (2, 99, linear, KFold(4, shuffle=True, random_state=763), keep_rows),
        (3, 99, linear, KFold(5, shuffle=True, random_state=673), keep_rows),
        (4, 31, rbf, KFold(5, shuffle=True, random_state=42), upsample_cases),
        (5, 31, rbf, StratifiedKFold(5, shuffle=True, random_state=73), upsample_cases),
    ]:
        actual = table.loc[f"algorithm{number}", CONFUSION_COLUMNS]
        expected = compute_confusion_matrices(*resample_rows(X, y), seed, model, splitter)
        assert actual.loc["as_published"].to_numpy().tolist() == expected
        expected = compute_confusion_matrices(X, y, seed, model, splitter, resample_rows)
        assert actual.loc["leak_free"].to_numpy().tolist() == expected
    means = table.loc["algorithm5"].groupby("protocol").mean()
    assert means.accuracy["shuffled"] > 0.85
    assert means.copied_positive["as_published"] > 0.7
    assert means.copied["leak_free"] == 0
    assert means.roc_auc["nested"] > 0.7
    assert PUBLISHED_COLUMN not in output
    assert_run_is_marked_leaky(run_command)


@pytest.mark.slow
def test_purta_protocols_match_scikit_learn(run_command, monkeypatch):
    X, y = write_unscaled_table()
    monkeypatch.setattr(purta, "SAMPLERS", ("none", "smote_enn"))
    monkeypatch.setattr(purta, "ENSEMBLES", ("gb_classic",))
    cohort = load_test_dataset(path="patients.csv").cohort
    # The Pima table cannot be committed, so this table is given its digest.
    monkeypatch.setattr(pima, "VALUES_DIGEST", pima.hash_values(cohort))
    output = run_command("reproduce", "paper=purta2025", *SERIAL_ARGS, "splits=1", "output=out").out
    table = pd.read_csv("out/reproduction.csv").set_index(["experiment", "protocol"])
    (split,) = make_design(compose_settings("cv=holdout").cv, 42).outer_splits(cohort)
    train = split.train
    test = split.test
    assert len(test) == 40
    assert y[test].mean() == pytest.approx(y.mean(), abs=0.02)
    cv = StratifiedKFold(5, shuffle=True, random_state=42)
    sampler = SMOTEENN(random_state=42)
    model = GradientBoostingClassifier(random_state=42)

    published = table.loc["smote_enn-gb_classic", "as_published"]
    transformed = make_pipeline(*make_purta_preprocessing(200)).fit_transform(X)
    resampled = sampler.fit_resample(transformed[train], y[train])
    fold_scores = cross_val_score(model, *resampled, cv=cv)
    assert published.train_accuracy == pytest.approx(fold_scores.mean())
    model.fit(*resampled)
    assert published.accuracy == pytest.approx(model.score(transformed[test], y[test]))

    leak_free = table.loc["smote_enn-gb_classic", "leak_free"]
    pipeline = make_pipeline(*make_purta_preprocessing(128), sampler, model)
    fold_scores = cross_val_score(pipeline, X[train], y[train], cv=cv)
    assert leak_free.train_accuracy == pytest.approx(fold_scores.mean())
    pipeline = make_pipeline(*make_purta_preprocessing(160), sampler, model).fit(X[train], y[train])
    assert leak_free.accuracy == pytest.approx(pipeline.score(X[test], y[test]))

    assert PUBLISHED_COLUMN in output
    assert "0.941 / 0.766 major" in output
    assert_run_is_marked_leaky(run_command)


def test_table_digest_ignores_row_order_column_order_and_zero_coding():
    frame = make_numeric_patients().abs() * [1, 10, 100, 1000, 1]
    frame.loc[::7, "c"] = 0
    permuted = frame.sample(frac=1, random_state=0).iloc[:, ::-1]
    digest = pima.hash_values(load_test_dataset(frame).cohort)
    assert pima.hash_values(load_test_dataset(permuted, zero_is_missing="c").cohort) == digest
    assert pima.hash_values(load_test_dataset(frame[1:]).cohort) != digest


def test_train_test_gaps_are_classified_by_the_papers_bands():
    gaps = (-0.02, 0.01, 0.05, 0.1, 0.11)
    assert [classify_gap(gap) for gap in gaps] == ["none", "none", "minor", "overfitting", "major"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("paper", "run_name"),
    [("purta2025", "smote_enn-gb_classic"), ("toleva2025", "random_over-svm")],
)
def test_each_papers_pipeline_runs_as_a_train_experiment(run_command, paper, run_name):
    run_command("train", f"+experiment={paper}", *SERIAL_ARGS, *SMALL_BUDGET)
    (run,) = list_runs()
    assert run.info.run_name == run_name
    assert run.data.metrics["test/roc_auc"] > 0.6


@pytest.mark.parametrize(("paper", "limit"), [("toleva2025", "10,000"), ("purta2025", "20,000")])
@pytest.mark.slow
def test_table_over_the_row_limit_is_an_error_with_a_remedy(run_command, paper, limit):
    make_patients(20_001).to_csv("patients.csv", index=False)
    error = run_command("reproduce", f"paper={paper}", *SERIAL_ARGS, expected_status=1).err
    assert f"limited to {limit} rows; the data has 20,001. Rerun {paper} on a sample" in error
