"""The benchmark's generated tables, compared with their known truth without fitting a model."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.related_rows import generate_tables, load_table
from benchmarks.related_tables import INDEPENDENT, RELATED
from diabetes.cohort.leakage.oversampling import find_interpolation


def make_table(kind, seed=0):
    generator = (INDEPENDENT | RELATED)[kind]
    ((_, _, table),) = generate_tables({kind: generator}, range(seed, seed + 1))
    return table


@pytest.mark.parametrize("kind", [kind for kind in INDEPENDENT if kind != "many rows"])
def test_independent_patients_keep_their_rows_and_columns(kind):
    table = make_table(kind, seed=2)
    cohort = load_table(table).cohort
    assert not cohort.has_fold_groups
    assert cohort.X.shape[1] == table.shape[1] - 1


@pytest.mark.parametrize("kind", ["duplicates", "duplicated cases", "text id", "irregular id"])
def test_copies_and_unnamed_ids_give_the_true_patients(kind):
    table = make_table(kind)
    cohort = load_table(table).cohort
    assert cohort.patients.tolist() == pd.factorize(table.index)[0].tolist()
    assert "source" not in [column.name for column in cohort.schema.columns]


def test_a_fold_group_is_not_counted_as_a_patient():
    table = make_table("some second visits", seed=1)
    cohort = load_table(table).cohort
    assert len(np.unique(cohort.patients)) == pytest.approx(table.index.nunique(), rel=0.1)
    assert len(np.unique(cohort.fold_groups)) < table.index.nunique() / 2
    assert pd.Series(cohort.fold_groups).groupby(cohort.patients).nunique().max() == 1


def test_a_few_identical_rows_do_not_overrule_the_named_id():
    table = make_table("duplicates").loc[lambda rows: ~rows.index.duplicated()]
    table = pd.concat([table, table.head(10)])
    assert load_table(table).cohort.is_grouped
    named = load_table(table.assign(pid=np.arange(len(table))), group="pid")
    assert not named.cohort.has_fold_groups
    assert "data.copies=true" in named.notes[-1]


def test_many_copies_overrule_the_named_id():
    table = make_table("duplicates")
    dataset = load_table(table.assign(pid=np.arange(len(table))), group="pid")
    assert len(np.unique(dataset.cohort.patients)) == table.index.nunique()
    assert "data.copies=false" in dataset.notes[-1]


def test_near_duplicates_change_the_folds_but_not_the_named_patients():
    table = make_table("visits", seed=3)
    cohort = load_table(table.assign(pid=np.arange(len(table))), group="pid").cohort
    assert cohort.has_fold_groups
    assert not cohort.is_grouped


def test_heavy_oversampling_is_detected_after_rounding_to_integers():
    table = make_table("SMOTE, integers", seed=9)
    evidence = find_interpolation(table.drop(columns="y").to_numpy(), table.y.to_numpy())
    assert evidence.label == 1


def test_derived_columns_in_one_class_are_not_oversampling():
    rng = np.random.default_rng(0)
    y = (rng.random(1000) < 0.4).astype(int)
    a, b = rng.normal(50, 10, (2, 1000)).round(1)
    derived = np.column_stack([a, b, a + b, a - 2 * b, a * b / 50, 2 * a + b])
    X = np.where(y[:, None], derived, rng.normal(50, 10, derived.shape).round(1))
    assert find_interpolation(X, y) is None
