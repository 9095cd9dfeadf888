"""The server of `app`. test_risk_page.py tests its page in a browser."""

import socket
from pathlib import Path

import pandas as pd
import psutil
import pytest
import requests

from tests.support.helpers import (
    extract_fixture,
    find_free_port,
    spawn_module,
    terminate_process_tree,
    wait_for_exit,
)

pytestmark = pytest.mark.system


@pytest.fixture(autouse=True)
def format_1_project(run_command, monkeypatch):
    extract_fixture("format1")
    monkeypatch.chdir("study")


def read_files(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def test_port_in_use_is_an_error(run_command):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert "is in use" in run_command("app", f"port={port}", expected_status=1).err


def test_app_serves_only_loopback_and_writes_no_file(working_directory):
    expected = pd.read_csv("expected_risks.csv", dtype=str, keep_default_na=False).iloc[0]
    inputs = expected[["glucose", "bmi", "age", "smoker", "site"]].tolist()
    port = find_free_port()
    app = spawn_module("diabetes.app", f"port={port}")
    try:
        url = app.stdout.readline().split()[-1]
        original_files = read_files(working_directory)
        page = requests.get(url)
        assert "not a medical device" in page.text
        assert "ROC AUC" in page.text
        assert "cannot say what raised" in page.text  # Format 1 has no reference values.
        assert page.headers["Cache-Control"] == "no-store"
        connections = psutil.Process(app.pid).net_connections()
        listening = [connection.laddr for connection in connections if not connection.raddr]
        assert listening == [("127.0.0.1", port)]

        def request_risk(values, **headers):
            return requests.post(f"{url}/risk", json=values, headers=headers)

        assert request_risk(inputs).json()["risk"] == pytest.approx(float(expected["risk"]))
        assert request_risk(inputs, Host=f"localhost:{port}").ok
        assert request_risk(inputs, Host="clinic.example").status_code == 400
        assert requests.get(url, headers={"Host": "clinic.example"}).status_code == 400
        for invalid_inputs in (inputs[1:], {"glucose": "1"}, [None] * 5):
            assert request_risk(invalid_inputs).text == "The model takes 5 texts. Reload the page."
        app.terminate()
        assert wait_for_exit(app).strip() in ("", "Ctrl-C stops it.")
        assert read_files(working_directory) == original_files
    finally:
        terminate_process_tree(app)
