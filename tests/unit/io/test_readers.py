"""One table gives one result in every file format."""

import gzip
import zipfile
from pathlib import Path

import arff
import pandas as pd
import pyreadstat
import pytest
import rdata
from sklearn.metrics import roc_auc_score

from diabetes.errors import DataError
from tests.support.cohorts import VALUE_LABELS, make_coded_patients
from tests.support.helpers import load_test_dataset, make_patients, run_evaluation


def write_r_table(frame, path):
    frame.set_axis(range(1, len(frame) + 1)).to_csv(path, sep=" ", na_rep="NA", index_label=False)


def save_in_every_format(frame):
    declared = frame.astype({"race": "category"})
    declared.to_parquet("t.parquet")
    Path("directory").mkdir()
    declared[:120].to_parquet("directory/0.parquet", index=False)
    declared[120:].to_parquet("directory/1.parquet", index=False)
    pyreadstat.write_sav(frame, "t.sav", variable_value_labels=VALUE_LABELS)
    pyreadstat.write_dta(frame, "t.dta", variable_value_labels=VALUE_LABELS)
    levels = pd.Index(["1", "2", "3", "4"], dtype="string[python]")
    factor = frame.assign(race=pd.Categorical.from_codes(frame.race - 1, levels))
    rdata.write_rds("t.rds", factor)
    rdata.write_rda("t.rda", {"patients": factor})
    kinds = [(name, list(levels) if name == "race" else "REAL") for name in frame]
    rows = factor.astype(object).where(frame.notna(), None).to_numpy().tolist()
    Path("t.arff").write_text(arff.dumps({"relation": "t", "attributes": kinds, "data": rows}))
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.write("t.sav")
    for name in ("t.parquet", "directory", "t.sav", "t.dta", "t.rds", "t.rda", "t.arff", "t.zip"):
        yield {"path": name}
    frame.to_csv("t.csv", index=False)
    frame.to_excel("t.xlsx", index=False)
    pyreadstat.write_xport(frame, "t.xpt")
    for name in ("t.csv", "t.xlsx", "t.xpt"):  # these formats cannot declare a category
        yield {"path": name, "categorical": "race"}


def compute_pooled_roc_auc(result):
    return roc_auc_score(result.predictions["y_true"], result.predictions["risk"])


@pytest.mark.slow_after(3)
@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("t.xlsx", lambda frame, path: frame.to_excel(path, index=False)),
        ("t.xlsx", lambda frame, path: frame.to_excel(path, startrow=3, startcol=2)),
        ("t.parquet", lambda frame, path: frame.to_parquet(path)),
        ("t.parquet", lambda frame, path: frame.convert_dtypes().to_parquet(path)),
        ("t.parquet", lambda f, path: f.astype({"bmi": "f4", "site": "category"}).to_parquet(path)),
        ("t.txt", write_r_table),
    ],
)
def test_excel_parquet_and_r_text_give_the_same_fingerprint(name, save):
    save(make_patients(), name)
    assert (
        load_test_dataset(path=name).cohort.fingerprint
        == load_test_dataset(make_patients()).cohort.fingerprint
    )


@pytest.mark.parametrize(
    "suffix", ["xlsx", "parquet", "arff", "csv.gz", "sav", "dta", "xpt", "sas7bdat", "rds", "zip"]
)
def test_corrupt_and_absent_files_are_rejected(suffix):
    name = f"t.{suffix}"
    with pytest.raises(DataError, match="Cannot read"):
        load_test_dataset(path=name)
    Path(name).write_bytes(gzip.compress(b"1,2\n")[:-4] if "gz" in name else b"987.25,1\n")
    with pytest.raises(DataError, match=r"Cannot read|not valid ARFF"):
        load_test_dataset(path=name)


@pytest.mark.slow
def test_every_format_gives_the_same_roc_auc():
    frame = make_coded_patients()
    fast_overrides = ("model=logreg", "tuning=none", "cv.outer_folds=3", "cv.inner_folds=2")
    expected = run_evaluation(frame.astype({"race": "category"}), *fast_overrides)
    with_numeric_codes = run_evaluation(frame, *fast_overrides)
    assert compute_pooled_roc_auc(expected) > compute_pooled_roc_auc(with_numeric_codes) + 0.1
    for keys in save_in_every_format(frame):
        overrides = [f"data.{key}={value}" for key, value in keys.items()]
        assert compute_pooled_roc_auc(
            run_evaluation(None, *fast_overrides, *overrides)
        ) == compute_pooled_roc_auc(expected), keys


def test_model_reads_durations_as_days():
    days = make_patients()
    spans = days.assign(age=pd.to_timedelta(days.age, unit="D"))
    model = run_evaluation(
        spans, "model=logreg", "tuning=none", "cv.outer_folds=2", "cv.inner_folds=2"
    ).model
    assert (model.predict_proba(spans) == model.predict_proba(days)).all()


def test_display_names_reach_the_schema():
    pyreadstat.write_sav(
        make_coded_patients(), "t.sav", column_labels={"glucose": "Glucose", "bmi": "Index"}
    )
    columns = load_test_dataset(path="t.sav", labels={"BMI": "BMI (kg/m²)"}).cohort.schema.columns
    assert [column.title for column in columns] == ["Glucose", "BMI (kg/m²)", "race"]
