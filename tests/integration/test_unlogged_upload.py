"""Upload of unlogged results in other formats."""

import json

import pytest

from diabetes.errors import StoreError
from diabetes.settings.commands import Tracking
from diabetes.tracking import writer
from diabetes.tracking.store import Store


def test_format_1_results_are_uploaded_and_newer_formats_rejected(store, tmp_path):
    directory = tmp_path / "unlogged"
    (directory / "artifacts").mkdir(parents=True)
    manifest = {
        "run_id": None,
        "register": None,
        "name": "compare-roc_auc",
        "tags": {"diabetes.format": "1", "diabetes.kind": "comparison"},
        "params": {"runs": "2"},
        "metrics": [["winner/score", 0.8, 0, 0]],
    }
    (directory / "record.json").write_text(json.dumps(manifest))
    destination = Store(Tracking())
    run = destination.get_run(writer.upload_record(destination, directory))
    assert (run.status, run.tags["format"], run.metrics) == ("FINISHED", "1", {"winner/score": 0.8})

    (directory / "record.json").write_text(json.dumps(manifest | {"format": 99}))
    with pytest.raises(StoreError, match="newer version"):
        writer.upload_record(destination, directory)
