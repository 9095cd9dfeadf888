"""A patient gets the same risk under every coding of a column, or an error."""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from diabetes.cohort.dataset import load_dataset
from diabetes.cohort.external_data import align_to_schema
from diabetes.errors import DataError
from diabetes.inference.input_validation import CellState, validate_inputs
from diabetes.inference.schema import Column, Outcome, Schema, SchemaError
from diabetes.io import readers
from diabetes.settings.data import Data, NewTable

# Each coding gives the stored value of each true level, and the value labels if there are any.
YES_NO_CODINGS = {
    "zero_one": ([0, 1], None),
    "words": (["No", "YES"], None),
    "booleans": ([False, True], None),
    "labelled_zero_one": ([0, 1], ["no", "yes"]),
    "labelled_one_two": ([1, 2], ["no", "yes"]),
    "labelled_yes_first": ([2, 1], ["no", "yes"]),
    "labelled_reversed": ([1, 0], ["no", "yes"]),
}
GRADE_CODINGS = {
    "plain": ([0, 1, 2, 3, 4], None),
    "labelled_same": ([0, 1, 2, 3, 4], list("01234")),
    "labelled_from_one": ([1, 2, 3, 4, 5], list("01234")),
    "labelled_reversed": ([4, 3, 2, 1, 0], list("01234")),
}


def write_table(directory, levels, coding, suffix):
    stored_values, labels = coding
    frame = pd.DataFrame({"x": np.array(stored_values)[levels], "y": np.arange(len(levels)) % 2})
    path = directory / f"table{suffix if labels else '.csv'}"
    if labels:
        write = pyreadstat.write_sav if suffix == ".sav" else pyreadstat.write_dta
        value_labels = {"x": dict(zip(stored_values, labels, strict=True))}
        write(frame.astype(float), path, variable_value_labels=value_labels)
    else:
        frame.to_csv(path, index=False)
    return path


def fit_schema(path):
    return load_dataset(Data(name="file", path=path, target="y", copies=False)).cohort.schema


def encode_file(path, schema, **options):
    source = NewTable(path=path, **options)
    return validate_inputs(align_to_schema(readers.read_table(source), schema, source), schema)


def draw_levels(level_count, row_count, seed):
    weights = 0.5 ** np.arange(level_count)
    return np.random.default_rng(seed).choice(level_count, row_count, p=weights / weights.sum())


@cache
def make_schema(labels, aliases=()):
    kind = "binary" if len(labels) == 2 else "category"
    column = Column("x", kind, {label: label for label in labels}, aliases=dict(aliases))
    return Schema((column,), Outcome("y", {"0": "0"}, {"1": "1"}))


ONE_TWO = make_schema(("no", "yes"), (("1", "no"), ("2", "yes")))

ZERO_ONE = make_schema(("0", "1"))

GRADES = make_schema(("0", "1", "2"), (("1", "0"), ("2", "1"), ("3", "2")))

FINE = CellState.FINE
AMBIGUOUS = CellState.AMBIGUOUS
ASSUMED = CellState.ASSUMED_LABEL


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    ("codings", "training_name"),
    [(codings, name) for codings in (YES_NO_CODINGS, GRADE_CODINGS) for name in codings],
)
def test_every_coding_gives_the_true_level_or_is_rejected(tmp_path, codings, training_name):
    training_coding = codings[training_name]
    level_count = len(training_coding[0])
    training_levels = draw_levels(level_count, 400, seed=0)
    schema = fit_schema(write_table(tmp_path, training_levels, training_coding, ".dta"))
    new_codings = dict(codings)
    if training_name != "labelled_reversed":  # its bare codes are a valid table of other patients
        new_codings["export_of_training_file"] = (training_coding[0], None)
    elif level_count == 2:
        del new_codings["zero_one"]
    scored_names = set()
    for (name, coding), row_count in product(new_codings.items(), (1, 4, 200)):
        levels = draw_levels(level_count, row_count, seed=row_count)
        path = write_table(tmp_path, levels, coding, ".sav" if row_count > 1 else ".dta")
        try:
            result = encode_file(path, schema)
        except DataError, SchemaError:
            continue
        is_unflagged = result.format_flags() == ""
        assert result.X[is_unflagged, 0].tolist() == levels[is_unflagged].tolist(), name
        if row_count == 200 and is_unflagged.all():
            scored_names.add(name)
    assert training_name in scored_names
    if training_name != "labelled_reversed":
        assert scored_names >= new_codings.keys() - {"labelled_reversed"}


@pytest.mark.parametrize(
    ("schema", "values", "expected_codes", "expected_states"),
    [
        (ONE_TWO, [0, 1], [0, 1], [FINE, FINE]),
        (ONE_TWO, [1, 2, 9], [0, 1, np.nan], [FINE, FINE, CellState.UNKNOWN]),
        (ONE_TWO, [1, "yes"], [np.nan, 1], [AMBIGUOUS, FINE]),
        (ONE_TWO, [0, 1, 2], [np.nan] * 3, [AMBIGUOUS] * 3),
        (ZERO_ONE, [1, 1, 2], [np.nan] * 3, [AMBIGUOUS, AMBIGUOUS, CellState.UNKNOWN]),
        (ZERO_ONE, [0, 1, 2], [0, 1, np.nan], [FINE, FINE, CellState.UNKNOWN]),
        (GRADES, [1, 3], [0, 2], [FINE, FINE]),
        (GRADES, [0, 2], [0, 2], [FINE, FINE]),
        (GRADES, [1, 2], [1, 2], [ASSUMED, ASSUMED]),
        (GRADES, pd.Categorical([1, 2]), [1, 2], [FINE, FINE]),
    ],
)
def test_coding_is_decided_per_column(schema, values, expected_codes, expected_states):
    result = validate_inputs(pd.DataFrame({"x": values}), schema)
    np.testing.assert_array_equal(result.X[:, 0], expected_codes)
    assert result.states[:, 0].tolist() == expected_states


@pytest.mark.parametrize(
    ("schema", "values"),
    [(ONE_TWO, [1] * 40), (ZERO_ONE, [1] * 37 + [2] * 3), (GRADES, [1, 2] * 20)],
)
def test_table_that_fits_two_codings_is_rejected(schema, values):
    with pytest.raises(SchemaError, match="more than one way"):
        validate_inputs(pd.DataFrame({"x": values}), schema)


def test_model_of_unlabelled_codes_scores_the_codes_of_a_labelled_file(tmp_path):
    levels = draw_levels(5, 400, seed=0)
    schema = fit_schema(write_table(tmp_path, levels, ([1, 2, 3, 4, 5], None), ".csv"))
    for labels in (list("01234"), ["none", "mild", "moderate", "severe", "extreme"]):
        path = write_table(tmp_path, levels, ([1, 2, 3, 4, 5], labels), ".sav")
        assert encode_file(path, schema).X[:, 0].tolist() == (levels + 1).tolist()


def test_recode_resolves_ambiguous_codes_and_labels(tmp_path):
    levels = draw_levels(2, 100, seed=0)
    path = write_table(tmp_path, levels, YES_NO_CODINGS["labelled_reversed"], ".sav")
    with pytest.raises(DataError, match=r"data\.recode"):
        encode_file(path, ZERO_ONE)
    result = encode_file(path, ZERO_ONE, recode={"x": {"no": "no", "yes": "yes"}})
    assert result.X[:, 0].tolist() == levels.tolist()


@pytest.mark.parametrize(("first_code", "offset"), [(0, 1), (1, -1)])
def test_numeric_scale_that_is_off_by_one_is_rejected(tmp_path, first_code, offset):
    levels = np.random.default_rng(0).binomial(4, 0.5, 400)
    coding = (list(range(first_code, first_code + 5)), None)
    schema = fit_schema(write_table(tmp_path, levels, coding, ".csv"))
    rows = pd.DataFrame({"x": levels + first_code})
    assert not validate_inputs(rows[rows.x > first_code], schema).withheld.any()  # sicker patients
    with pytest.raises(SchemaError, match="off by one"):
        validate_inputs(rows + offset, schema)
