"""The `ui` command: a single-worker MLflow server on loopback."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil

from diabetes.errors import StoreError
from diabetes.reporting.renderers.reporter import Reporter
from diabetes.settings.commands import Ui
from diabetes.tracking import views
from diabetes.tracking.store import Store

HOST = "127.0.0.1"


def serve_ui(settings: Ui, reporter: Reporter) -> None:
    """Show links to the saved views and, for a database store, serve them until interrupted."""
    store = Store(settings.tracking, create=False)
    server_uri = (
        str(store.location) if store.location.is_server else format_local_url(settings.port)
    )
    linked_views = views.STANDARD
    if settings.sweep:
        linked_views = (views.make_sweep_view(settings.sweep), *linked_views)
        if not store.has_view(linked_views[0]):
            raise StoreError(f"sweep={settings.sweep} is not in '{store.experiment}'.")
    links = [f"{view.title}: {store.format_view_link(server_uri, view)}" for view in linked_views]
    if store.location.is_server:
        reporter.show(*links, "The server has its own pages, so none is started here.")
        return
    if _is_listening(settings.port):
        raise StoreError(f"Port {settings.port} is in use. Add port={settings.port + 1}.")
    # MLflow's defaults start 16 processes and take 2.5 GB. The URI stays off the command line.
    options = ["--host", HOST, "--port", str(settings.port), "--workers", "1"]
    environment = os.environ | {
        "MLFLOW_BACKEND_STORE_URI": store.location.uri,
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
        "MLFLOW_LOGGING_LEVEL": "ERROR",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    with tempfile.TemporaryFile("w+") as log:
        command = [sys.executable, "-m", "mlflow", "server", *options, "--no-serve-artifacts"]
        server = psutil.Popen(command, env=environment, stdout=log, stderr=subprocess.STDOUT)
        try:
            while server.poll() is None and not _is_listening(settings.port):
                time.sleep(0.2)
            if server.poll() is None:
                reporter.show(*links, "Ctrl-C stops the server.")
            server.wait()
        except KeyboardInterrupt:
            return
        finally:
            with suppress(psutil.NoSuchProcess):
                for process in (*server.children(recursive=True), server):
                    process.terminate()
        log.seek(0)
        raise StoreError(f"MLflow stopped: {' '.join(log.read().splitlines()[-1:])}")


def format_local_url(port: int = 5000) -> str:
    return f"http://{HOST}:{port}"


def describe_sweep_view(store: Store, sweep_id: str) -> list[str]:
    """Save the view of the sweep `sweep_id`, and return instructions for opening it."""
    on_server = store.location.is_server
    view = views.make_sweep_view(sweep_id)
    link = store.format_view_link(str(store.location) if on_server else format_local_url(), view)
    if on_server:
        return [f"Sweep {sweep_id}. Open it with: {link}"]
    command = store.format_ui_command(f"sweep={sweep_id}")
    return [f"Sweep {sweep_id}. Open it with: {command}", f"If that is already running: {link}"]


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
