"""The Compose file's services, and the commands against its MLflow server on PostgreSQL."""

from pathlib import Path

import pandas as pd
import pytest
import requests
from mlflow import MlflowClient

from tests.support.helpers import (
    FAST_TRAIN_ARGS,
    SITECUSTOMIZE_ENV,
    list_runs,
    make_patients,
    run_subprocess,
)
from tests.support.servers import PROXY_HOST, load_compose_services, run_compose_server

pytestmark = pytest.mark.system


def get_search_status(port, host, origin):
    """Return the HTTP status of a search for runs with these Host and Origin headers."""
    url = f"http://127.0.0.1:{port}/ajax-api/2.0/mlflow/runs/search"
    headers = {"Host": host, "Origin": f"https://{origin}"}
    return requests.post(url, json={"experiment_ids": ["1"]}, headers=headers).status_code


def test_only_mlflow_publishes_a_port_and_no_service_runs_as_root():
    services = load_compose_services()
    published_hosts = {
        name: service["ports"][0]["host_ip"]
        for name, service in services.items()
        if "ports" in service
    }
    assert published_hosts == {"mlflow": "127.0.0.1"}
    assert {service["user"] for service in services.values()} == {"postgres", "1000:1000"}


def test_train_compare_and_predict_work_with_the_train_services_environment():
    with run_compose_server() as port:
        env = SITECUSTOMIZE_ENV | load_compose_services()["train"]["environment"]
        env["COMPOSE_MLFLOW_PORT"] = str(port)
        sweep = ("-m", *FAST_TRAIN_ARGS, "sampler=none,smote", "model=logreg", "register=team")
        run_subprocess("train", *sweep, env=env)
        assert "Comparing 2 run(s)" in run_subprocess("compare", env=env)
        for model in ("latest", "models:/team/1"):
            output = run_subprocess("predict", f"run={model}", "data.path=patients.csv", env=env)
            assert "240 of 240 rows equal a training row" in output
        runs = list_runs(store=MlflowClient(f"http://127.0.0.1:{port}"))

        assert get_search_status(port, host=PROXY_HOST, origin=PROXY_HOST) == 200
        assert get_search_status(port, host="other:5000", origin=PROXY_HOST) == 403
        assert get_search_status(port, host=PROXY_HOST, origin="other") == 403
    assert [run.info.status for run in runs] == ["FINISHED"] * 5
    assert len(list(Path("volume").rglob("roc_curve.png"))) == 4
    assert not Path("mlflow.db").exists()


def test_models_are_loaded_from_and_removed_on_the_configured_server(run_command):
    def predict_risks(reference, *overrides):
        run_command("predict", f"run={reference}", "data.path=new.csv", *overrides)
        return pd.read_csv("risks.csv").risk.tolist()

    make_patients(20, seed=1).drop(columns="outcome").to_csv("new.csv", index=False)
    run_command("train", *FAST_TRAIN_ARGS, "model=nb", "register=screen")
    local_risks = predict_risks("models:/screen/1")
    with run_compose_server() as port:
        uri = f"http://127.0.0.1:{port}"
        tracking_uri = f"tracking.uri={uri}"
        client = MlflowClient(uri, uri)
        run_command("train", *FAST_TRAIN_ARGS, "model=logreg", "register=screen", tracking_uri)
        client.set_registered_model_alias("screen", "live", "1")
        run_id = list_runs(store=client)[0].info.run_id
        model_id = client.get_run(run_id).outputs.model_outputs[0].model_id
        expected = predict_risks(run_id, tracking_uri)
        assert expected != local_risks
        assert predict_risks("models:/screen/1", tracking_uri) == expected
        Path("mlflow.db").unlink()
        model_uris = [f"models:/{name}" for name in ("screen/latest", "screen@live", model_id)]
        for reference in ("latest", f"runs:/{run_id}/model", *model_uris):
            assert predict_risks(reference, tracking_uri) == expected

        client.delete_run(run_id)
        assert "registered as models:/screen/1" in run_command("clean", tracking_uri).out
        client.delete_registered_model("screen")
        assert list(Path("volume").rglob("model.json"))
        assert "removed 1 model(s)" in run_command("clean", tracking_uri).out
    assert not list(Path("volume").rglob("model.json"))
    assert not Path("mlflow.db").exists()
