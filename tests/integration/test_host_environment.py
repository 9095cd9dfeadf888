"""Interaction with the host: killed processes, closed pipes, cgroups, git and Docker Compose."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from diabetes.commands import outputs
from diabetes.io.limits import read_cgroup_limits
from diabetes.io.readers import READERS
from tests.support.helpers import ROOT


@pytest.mark.slow
def test_next_write_removes_a_killed_commands_partial_files():
    script = (
        "import os, pathlib; from diabetes.commands import outputs\n"
        "pathlib.Path.replace = lambda *paths: os._exit(9)\n"
        "outputs.write_outputs(pathlib.Path('out'), {'first.csv': b'rows'}, 'predict')"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 9
    (partial_file,) = Path("out").glob("first.csv*.part")
    process_id = partial_file.suffixes[-2].removeprefix(".diabetes-")
    unrelated_names = {"download.2024.part", f"live.csv.diabetes-{os.getppid()}.part"}
    for name in (*unrelated_names, f".legacy.csv.{process_id}.part"):
        Path("out", name).write_bytes(b"rows")
    outputs.write_outputs(Path("out"), {"second.csv": b"rows"}, "predict")
    assert {path.name for path in Path("out").glob("*.part")} == unrelated_names


def test_command_finishes_after_its_stdout_pipe_closes():
    script = (
        "import pathlib; from diabetes.reporting.renderers.terminal import Terminal\n"
        "Terminal().show('first', 'second'); pathlib.Path('finished').touch()"
    )
    read_end, write_end = os.pipe()
    os.close(read_end)
    process = subprocess.run([sys.executable, "-c", script], stdout=write_end, check=False)
    os.close(write_end)
    assert process.returncode == 0
    assert Path("finished").exists()


@pytest.mark.parametrize(
    ("membership", "limit_file"),
    [
        ("0::/", "memory.max"),
        ("0::/slurm/job_1/step_0", "slurm/job_1/memory.max"),
        ("4:memory:/docker/abc\n3:cpu,cpuacct:/", "memory/memory.limit_in_bytes"),
        ("4:memory:/slurm/job_1/step_0", "memory/slurm/job_1/memory.limit_in_bytes"),
    ],
)
def test_memory_limit_is_read_from_either_cgroup_version(membership, limit_file, working_directory):
    Path("membership").write_text(membership + "\n")
    Path("memory.max").write_text("max\n")
    Path(limit_file).parent.mkdir(parents=True, exist_ok=True)
    Path(limit_file).write_text("2000000000\n")
    assert read_cgroup_limits(working_directory, Path("membership")) == [2_000_000_000]


def test_git_ignores_every_table_format():
    shutil.copyfile(ROOT / ".gitignore", ".gitignore")
    subprocess.run(["git", "init", "--quiet"], check=True)
    suffixes = [*READERS, ".zip", ".csv.gz", ".XLSX", ".RData", ".csv.diabetes-1.part"]
    paths = [f"{directory}table{suffix}" for suffix in suffixes for directory in ("", "data/")]
    tracked_paths = ["constraints.txt", "src/diabetes/data/nhanes.csv", "tests/fixtures/a.tar.xz"]
    command = ["git", "check-ignore", *paths, *tracked_paths]
    assert subprocess.check_output(command, text=True).split() == paths


def test_compose_file_requires_a_password():
    compose_file = (ROOT / "docker-compose.yml").read_text()
    assert set(re.findall(r"\$\{POSTGRES_PASSWORD(..)", compose_file)) == {":?"}
