"""Aligning an external table to a model's schema."""

import numpy as np
import pandas as pd
import pyreadstat

from diabetes.cohort import external_data
from diabetes.inference.input_validation import validate_inputs
from diabetes.io import readers
from diabetes.settings.data import NewTable
from tests.support.cohorts import EVERY_20TH, SAMPLE_COLUMNS
from tests.support.helpers import load_test_dataset


def test_model_of_an_spss_file_reads_exports_by_code_or_label():
    labels = {
        "answer": {1: "never", 2: "rarely", 3: "at times", 4: "often", 5: "always", 8: "refused"},
        "yes_no": {1: "Yes", 2: "No"},
        "cigarettes": {0: "none", 77: "not asked"},
        "outcome": {1: "dead", 2: "alive"},
    }
    coded = pd.DataFrame(
        {name: SAMPLE_COLUMNS.get(name, 1 + np.arange(240) % 2) for name in labels}
    )
    coded.loc[EVERY_20TH, ["answer", "cigarettes"]] = [8, 77]
    missing = {"answer": [8], "cigarettes": [{"lo": 70, "hi": 99}]}
    pyreadstat.write_sav(coded, "t.sav", variable_value_labels=labels, missing_ranges=missing)
    cohort = load_test_dataset(path="t.sav", positive=1).cohort
    assert np.isnan(cohort.X).sum(axis=0).tolist() == [12, 0, 12]
    for export in (coded, coded.astype(object).replace(labels)):
        result = validate_inputs(export.astype(str), cohort.schema)
        np.testing.assert_array_equal(result.X, cohort.X)
        assert not result.withheld.any()
        validation = external_data.build_validation_dataset(export, result, NewTable(), ())
        assert validation.cohort.y.tolist() == cohort.y.tolist() == [1, 0] * 120
    by_codes = load_test_dataset(
        coded, positive=1, missing=[{"answer": 8, "cigarettes": 77}]
    ).cohort
    table = readers.read_table(NewTable(path="t.sav"))
    rows = external_data.align_to_schema(table, by_codes.schema, NewTable())
    np.testing.assert_array_equal(validate_inputs(rows, by_codes.schema).X, by_codes.X)
    assert rows.outcome.tolist() == ["1", "2"] * 120
