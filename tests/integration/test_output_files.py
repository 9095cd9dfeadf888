"""Which files the commands may replace, and what `clean` removes."""

import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.support.helpers import (
    FAST_TRAIN_ARGS,
    ROOT,
    get_artifact_path,
    list_runs,
    make_patients,
    open_client,
)


@pytest.fixture
def study(run_command, working_directory, monkeypatch):
    """Two finished runs of format 1, of which the second is registered."""
    with tarfile.open(ROOT / "tests/fixtures/format1.tar.xz") as archive:
        archive.extractall(working_directory, filter="data")
    monkeypatch.chdir(working_directory / "study")


@pytest.mark.slow
def test_predict_replaces_only_its_own_unedited_output(run_command, study):
    table = Path("patients.csv").read_bytes()
    output = run_command("predict", "data.path=new.csv", "output=patients.csv", expected_status=1)
    assert "already has patients.csv" in output.err
    assert Path("patients.csv").read_bytes() == table

    make_patients(9).drop(columns="outcome").to_csv("nine.csv", index=False)
    for name in ("new.csv", "nine.csv"):
        run_command("predict", f"data.path={name}")
    assert len(Path("risks.csv").read_text().splitlines()) == 10

    edited = Path("risks.csv").read_text() + "phoned on Monday\n"
    Path("risks.csv").write_text(edited)
    assert "edited since" in run_command("predict", "data.path=nine.csv", expected_status=1).err
    assert Path("risks.csv").read_text() == edited


@pytest.mark.slow
def test_edited_file_blocks_the_directory_but_results_are_logged(run_command, study):
    run_command("compare")
    Path("results/compare/leaderboard.csv").write_text("mine")
    before = {path: path.read_bytes() for path in Path("results/compare").iterdir()}
    output = run_command("compare", "metric=brier", expected_status=1)
    assert {path: path.read_bytes() for path in Path("results/compare").iterdir()} == before
    assert "already has leaderboard.csv," in output.err
    assert list_runs()[-1].info.run_id in output.err
    assert get_artifact_path(list_runs()[-1], "leaderboard.csv").exists()


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    ("name", "file"), [("audit", "audit.csv"), ("reproduce", "reproduction.html")]
)
def test_long_command_rejects_an_existing_output_before_fitting(run_command, name, file):
    Path(file).write_text("mine")
    assert (
        f"already has {file}"
        in run_command(name, "output=.", "compute.n_jobs=1", expected_status=1).err
    )
    assert (Path(file).read_text(), list_runs()) == ("mine", [])


@pytest.mark.slow
def test_clean_removes_digests_and_unregistered_models_of_deleted_runs(run_command, study):
    def count_models():
        return len(list(Path("mlruns/models").rglob("model.json")))

    assert len(list(Path("mlruns").rglob("row_digests.bin"))) == 2
    # A subset, since the whole training table is recognized by its fingerprint.
    lines = Path("patients.csv").read_text().splitlines(keepends=True)
    Path("subset.csv").write_text("".join(lines[:121]))
    assert "rows_in_training" in run_command("predict", "data.path=subset.csv").out
    assert "0 model(s) of deleted runs, and row_digests.bin from 2" in run_command("clean").out
    assert (count_models(), list(Path("mlruns").rglob("row_digests.bin"))) == (2, [])

    old = list_runs()[:2]
    assert "rows_in_training" not in run_command("predict", "data.path=subset.csv").out
    run_command("train", *FAST_TRAIN_ARGS, "model=nb")
    store = open_client()
    new = list_runs()[-1]
    for run in (*old, new):
        store.delete_run(run.info.run_id)
    gc_arguments = ["gc", f"--tracking-uri={store.tracking_uri}", f"--run-ids={old[0].info.run_id}"]
    subprocess.run([sys.executable, "-m", "mlflow", *gc_arguments], check=True, capture_output=True)
    assert count_models() == 3

    output = run_command("clean").out
    assert "removed 2 model(s)" in output
    assert "registered as models:/screening/1" in output
    assert len(list(Path("mlruns").rglob("model.json"))) == 1
    assert get_artifact_path(new, "row_digests.bin").exists()  # keyed digests are kept
    run_command("predict", "run=models:/screening/1", "data.path=new.csv")
