"""Temporary environment variables."""

import os

import pytest

from diabetes.environment import override_environment


def test_variables_are_restored_after_an_error(monkeypatch):
    monkeypatch.setenv("EXISTING", "original")
    with pytest.raises(KeyError), override_environment({"EXISTING": "new", "ADDED": "new"}):
        raise KeyError(os.environ["EXISTING"], os.environ["ADDED"])
    assert os.environ["EXISTING"] == "original"
    assert os.environ.get("ADDED") is None


def test_overlapping_blocks_keep_the_variable_until_the_last_one_ends():
    first = override_environment({"ADDED": "new"})
    second = override_environment({"ADDED": "new"})
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert os.environ["ADDED"] == "new"
    second.__exit__(None, None, None)
    assert os.environ.get("ADDED") is None
