"""Assertions that several test files share."""

from pathlib import Path

from tests.support.helpers import list_runs


def assert_run_is_marked_leaky(run_command):
    """The store's only run is marked leaky, has no model, and is rejected by `compare`."""
    (run,) = list_runs()
    assert run.info.run_name.startswith("LEAKY")
    assert (run.info.status, run.data.tags["diabetes.leaky"]) == ("FINISHED", "true")
    assert run.data.metrics
    assert not any(key.startswith("test/") for key in run.data.metrics)
    assert not list(Path("mlruns").rglob("MLmodel"))
    assert "no finished runs" in run_command("compare", expected_status=1).err
    error = run_command("compare", f"runs={run.info.run_id}", expected_status=1).err
    assert "not a leak-free run" in error
