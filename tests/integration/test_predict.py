"""`predict` on a table without outcomes."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.helpers import (
    SHARED_RUN_METHOD,
    SMALL_BUDGET,
    list_runs,
    make_patients,
    run_evaluation,
)

pytestmark = pytest.mark.usefixtures("trained_run")


def make_new_patients():
    return make_patients(50, seed=3).drop(columns="outcome")


def read_csv_files():
    return {path: path.read_bytes() for path in Path().glob("*.csv")}


def test_each_model_reference_gives_the_trained_models_risks(run_command, trained_run):
    rows = make_new_patients()
    model = run_evaluation(make_patients(), *SMALL_BUDGET, *SHARED_RUN_METHOD).model
    ids = [f"{index:04}" for index in range(50)]
    reformatted = rows.iloc[:, ::-1].rename(columns=str.upper).assign(ID=ids)
    reformatted = reformatted.replace({"yes": "TRUE", "North": " north"})
    reformatted.to_csv("new.csv", sep=";", decimal=",", index=False)
    (model_file,) = Path("mlruns/models").rglob("MLmodel")
    run_id = trained_run.info.run_id
    references = (run_id, "latest", f"runs:/{run_id}/model", "models:/screen/1", model_file.parent)
    for reference in references:
        run_command("predict", f"run={reference}", "data.path=new.csv", "output=out/risks.csv")
        scored = pd.read_csv("out/risks.csv", dtype={"ID": str})
        assert list(scored) == [*reformatted, "risk", "prediction", "flags"]
        assert scored.ID.tolist() == ids
        np.testing.assert_allclose(scored.risk, model.predict_proba(rows)[:, 1], rtol=1e-12)
        assert scored.prediction.tolist() == model.predict(rows).tolist()
    assert len(list_runs()) == 1


def test_predict_cleans_inputs_reports_cautions_and_escapes_formulas(run_command):
    rows = make_new_patients().assign(risk="high", note=["=1+1", "-5", "@x", "+a", "ok"] * 10)
    rows.loc[:3, "glucose"] /= 18
    rows.loc[10:11] = rows.loc[[10, 10]].assign(glucose=[0, np.nan]).to_numpy()
    rows.loc[20:22, "site"] = "Mars"
    rows.to_csv("new.csv", index=False)
    output = run_command("predict", "data=file", "data.path=new.csv").out
    assert "and 4 far outside" in output
    assert "3 of 50 values of 'site' were unseen" in output
    scored = pd.read_csv("risks.csv")
    assert scored.risk[10] == scored.risk[11]
    assert scored.note[:5].tolist() == ["'=1+1", "-5", "'@x", "'+a", "ok"]
    assert set(scored.risk_input) == {"high"}
    rows.tail(1).to_excel("one.xlsx", index=False)
    run_command("predict", "data.path=one.xlsx", "output=one.parquet")
    assert pd.read_parquet("one.parquet").risk[0] == pytest.approx(scored.risk[49])


def test_invalid_input_is_an_error_and_writes_nothing(run_command):
    make_new_patients().drop(columns=["bmi", "site"]).to_csv("short.csv", index=False)
    make_new_patients().assign(age="old").to_csv("text.csv", index=False)
    Path("link.csv").symlink_to("patients.csv")
    original_files = read_csv_files()
    for arguments, status, message in [
        (["data.path=short.csv"], 1, "lacks: bmi, site"),
        (["data.path=text.csv"], 1, "50 of its 50 cells hold text"),
        (["data.path=patients.csv", "output=link.csv"], 2, "is the input file"),
        (["data.path=patients.csv", "run=0123abc"], 1, "0123abc"),
        (["data.path=patients.csv", "run=models:/absent/1"], 1, "absent"),
        (["data.path=patients.csv", "output=patients.csv/x.csv"], 1, "not a directory"),
        ([], 2, "data.path=FILE"),
    ]:
        assert message in run_command("predict", *arguments, expected_status=status).err
    assert read_csv_files() == original_files


def test_rename_and_recode_map_another_tables_columns_and_labels(run_command):
    rows = make_new_patients()
    rows.to_csv("original.csv", index=False)
    run_command("predict", "data.path=original.csv", "output=expected.csv")
    recoded = rows.rename(columns={"bmi": "Größe"}).replace({"site": {"North": "N"}})
    recoded = recoded.assign(bmi="old", smoker=np.where(rows.smoker == "no", 2, 1))
    recoded.to_csv("recoded.csv", index=False)
    arguments = ("data.path=recoded.csv", "data.rename=[['Größe',bmi]]")
    error = run_command("predict", *arguments, expected_status=1).err
    assert "'smoker' expects 'no', 'yes'" in error
    assert "'site' expects" in error
    assert not Path("risks.csv").exists()

    run_command("predict", *arguments, "checks=rows")
    assert pd.read_csv("risks.csv").risk.isna().all()  # A 1/2 coding is not read as 0/1.
    run_command("predict", *arguments, "checks=rows", "data.recode={smoker:{1:yes,2:no}}")
    assert (pd.read_csv("risks.csv").risk.isna() == (rows.site == "North")).all()
    run_command("predict", *arguments, "checks=none")
    assert pd.read_csv("risks.csv").risk.notna().all()

    run_command("predict", *arguments, "data.recode={smoker:{1:yes,2:no},site:{n:North}}")
    scored = pd.read_csv("risks.csv")
    assert scored.risk.tolist() == pd.read_csv("expected.csv").risk.tolist()
    assert "N" in scored.site.tolist()


def test_predict_reads_a_read_only_store(run_command, working_directory, monkeypatch):
    make_new_patients().to_csv("new.csv", index=False)
    database = working_directory / "mlflow.db"
    content = database.read_bytes()
    check_access = os.access
    # File modes do not restrict root, which runs the tests in a container.
    monkeypatch.setattr(
        os, "access", lambda path, *args, **kwargs: path != database and check_access(path, *args)
    )
    run_command("predict", "data.path=new.csv", "output=scored.csv")
    assert Path("scored.csv").exists()
    assert database.read_bytes() == content
