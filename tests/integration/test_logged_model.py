"""A run's model in MLflow: its metadata, its signature, and loading it with `mlflow.pyfunc`."""

import getpass
import json
import platform
import re
from pathlib import Path

import mlflow
import numpy as np
import pytest
from mlflow.pyfunc.scoring_server import invocations
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import diabetes
from diabetes.tracking import descriptions
from diabetes.tracking.models import BASE_REQUIREMENTS
from tests.support.helpers import FAST_API_OVERRIDES, list_runs, make_patients

INPUT_NAMES = ["glucose", "bmi", "age", "smoker", "site"]


@pytest.fixture
def pyfunc_model(trained_run, store, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.tracking_uri)
    monkeypatch.delenv("MLFLOW_DISABLE_SCHEMA_DETAILS", raising=False)
    return mlflow.pyfunc.load_model("models:/screen/1")


def test_run_records_its_user_source_and_dataset(trained_run, store):
    run = store.get_run(trained_run.info.run_id)
    assert run.data.tags["mlflow.user"] == getpass.getuser()
    assert run.data.tags["mlflow.source.name"].startswith("train")
    dataset = run.inputs.dataset_inputs[0].dataset
    assert dataset.name == "patients.csv"
    assert run.data.tags["diabetes.data"].startswith(dataset.digest)
    columns = json.loads(dataset.schema)["mlflow_colspec"]
    assert [column["name"] for column in columns] == INPUT_NAMES


def test_model_version_has_tags_and_describes_its_inputs(trained_run, store):
    version = store.get_model_version("screen", "1")
    ages = make_patients().age
    assert version.tags["model"] == "logreg"
    assert version.tags["test/roc_auc"] == f"{trained_run.data.metrics['test/roc_auc']:.3f}"
    assert f"**age**: a number, from {ages.min()} to {ages.max()}" in version.description
    assert "**smoker**: one of 'no', 'yes'" in version.description


def test_signature_accepts_integers_floats_and_each_json_layout(pyfunc_model):
    schema = pyfunc_model.metadata.get_input_schema()
    assert schema.input_names() == INPUT_NAMES
    output_names = pyfunc_model.metadata.get_output_schema().input_names()
    assert output_names == ["risk", "prediction", "flags"]
    rows = make_patients().head(3).assign(age=[50, 50.7, np.nan], glucose=123, bmi=30.5)
    risks = pyfunc_model.predict(rows).risk.tolist()
    assert pyfunc_model.predict(rows.head(1).astype({"age": int})).risk[0] == risks[0]
    assert pyfunc_model.predict(rows.assign(age=50)).risk[1] != risks[1]  # 50.7 is not truncated
    records = json.loads(rows.to_json(orient="records"))
    for key in ("dataframe_records", "instances", "inputs"):
        result = invocations(json.dumps({key: records}), "application/json", pyfunc_model, schema)
        assert [row["risk"] for row in json.loads(result.response)["predictions"]] == risks


def test_schema_errors_omit_patient_values(pyfunc_model):
    rows = make_patients().head(3).assign(glucose=123)
    for invalid_input in (rows.drop(columns="age"), {"glucose": [123, 123], "bmi": [30.5]}):
        with pytest.raises(Exception, match=r"lacks: age|Failed to enforce") as error:
            pyfunc_model.predict(invalid_input)
        assert "123" not in str(error.value)


def test_pyfunc_model_scores_raw_rows_and_needs_only_base_requirements(store, monkeypatch):
    result = diabetes.evaluate(
        make_patients(), "outcome", model=LogisticRegression(C=0.5), overrides=FAST_API_OVERRIDES
    )
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.tracking_uri)
    loaded = mlflow.pyfunc.load_model(f"runs:/{result.run_id}/model")
    rows = make_patients(30, seed=1).drop(columns="outcome").iloc[:, ::-1]
    scored = loaded.predict(rows)
    assert (scored.risk == result.model.predict_proba(rows)[:, 1]).all()
    assert (scored.prediction == result.model.predict(rows)).all()
    assert loaded.predict(rows.iloc[0].to_dict()).risk[0] == pytest.approx(scored.risk[0])
    (requirements,) = Path("mlruns/models").rglob("requirements.txt")
    assert re.findall(r"(\S+)==", requirements.read_text()) == list(BASE_REQUIREMENTS)
    assert "diabetes" not in requirements.read_text()
    assert list_runs()[0].data.params["model.params.C"] == "0.5"


@pytest.mark.slow
def test_pickled_bytecode_of_another_python_version_is_rejected(run_command):
    model = make_pipeline(FunctionTransformer(lambda X: X), LogisticRegression())
    diabetes.evaluate(make_patients(), "outcome", model=model, overrides=FAST_API_OVERRIDES)
    make_patients().drop(columns="outcome").to_csv("new.csv", index=False)
    run_command("predict", "data.path=new.csv")
    for path in Path("mlruns").rglob("MLmodel"):
        path.write_text(path.read_text().replace(platform.python_version(), "3.11.7"))
    error = run_command("predict", "data.path=new.csv", "output=second.csv", expected_status=1).err
    assert "compiled for Python 3.11.7" in error


def test_descriptions_escape_markdown():
    assert descriptions.escape_markdown("waist_cm (Größe), 5.1%") == "waist_cm (Größe), 5.1%"
    escaped = descriptions.escape_markdown("![x](http://host/a.png) <b>\n# _a_ *b* `c`")
    assert not set("[]<>*`_\n") & set(escaped)
    assert "://" not in escaped
