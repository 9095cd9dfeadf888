"""The Compose file's MLflow server, run on loopback against a real PostgreSQL."""

import json
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from tests.support.helpers import ROOT, find_free_port, run_service

PROXY_HOST = "mlflow.clinic.example"  # only sent as a header, to loopback


@cache
def load_compose_services():
    command = ["docker-compose", "--profile", "dask", "config", "--format", "json"]
    env = os.environ | {"PROXY_HOST": PROXY_HOST, "POSTGRES_PASSWORD": "test-password"}
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=env))["services"]


@contextmanager
def run_postgres():
    """Start a PostgreSQL server with an empty database, and yield its URI."""
    bin_directory = max(Path("/usr/lib/postgresql").glob("*/bin"))
    port = find_free_port()
    user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    with tempfile.TemporaryDirectory() as directory:
        if user:
            shutil.chown(directory, user)

        def run_program(name, *args):
            command = [bin_directory / name, "-D", f"{directory}/data", *args]
            subprocess.run(command, user=user, stdout=subprocess.DEVNULL, cwd=directory, check=True)

        run_program("initdb", "--username=mlflow", "--auth=trust", "--no-sync")
        run_program("pg_ctl", "start", "-o", f"-h 127.0.0.1 -p {port} -k {directory} -c fsync=off")
        try:
            yield f"postgresql://mlflow@127.0.0.1:{port}/postgres"
        finally:
            run_program("pg_ctl", "stop", "-m", "immediate")


@contextmanager
def run_compose_server():
    """Start the server, and yield its port. It stores artifacts in `./volume`."""
    port = find_free_port()
    service = load_compose_services()["mlflow"]
    with run_postgres() as database_uri:
        env = service["environment"] | {
            "MLFLOW_HOST": "127.0.0.1",
            "MLFLOW_PORT": str(port),
            "MLFLOW_BACKEND_STORE_URI": database_uri,
            "MLFLOW_ARTIFACTS_DESTINATION": str(Path("volume").absolute()),
        }
        with run_service(*service["command"], port=port, env=env):
            subprocess.run(service["healthcheck"]["test"][1:], env=os.environ | env, check=True)
            yield port
