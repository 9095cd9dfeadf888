"""The package as users install it, in fresh environments."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pandas as pd
import pytest
import requests

from tests.support.environments import UV, create_environment
from tests.support.helpers import (
    ROOT,
    SMALL_BUDGET,
    list_runs,
    terminate_process_tree,
    wait_for_exit,
)

pytestmark = pytest.mark.system
MAIN_JOB_ARGS = ("-m", "diabetes.train", "sampler=smote_enn", "model=gb", *SMALL_BUDGET)
PYFUNC_SCRIPT = """
import importlib.util, sys, mlflow, pandas as pd
assert importlib.util.find_spec("diabetes") is None
print(mlflow.pyfunc.load_model(sys.argv[1]).predict(pd.read_csv("new.csv")).risk[0])
"""
# Groups: the file name under which the reader saves the block (optional), its language, its text.
CODE_BLOCK = re.compile(r"(?s)(?:as `(\S+)`:\n\n)?```(\w+)\n(.*?)```")
NUMBER = re.compile(r"[-+]?\d+(?:,\d{3}(?=\s))?(?:\.\d+)?")


@pytest.fixture(scope="session")
def wheel_python(build_once):
    """The interpreter of a fresh environment that has a wheel of the last commit."""

    def install_wheel(directory):
        subprocess.run(["git", "clone", "-q", ROOT, "clone"], check=True)
        subprocess.run([*UV, "build", "-q", "--out-dir", "dist", "clone"], check=True)
        (wheel,) = directory.glob("dist/*.whl")
        create_environment(directory / "venv", wheel)

    return build_once("wheel", install_wheel) / "venv/bin/python"


def run_tutorial_command(command):
    """Return the output of `command`. A server is stopped once its first printed URL responds."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(shlex.split(command), **pipes) as process:
        if not re.match(r"python -m diabetes\.(app|ui)\b", command):
            return wait_for_exit(process)
        try:
            first_line = process.stdout.readline()
            url = re.search(r"http://127\.0\.0\.1:\d+", first_line)
            assert url, first_line
            assert requests.get(url[0], timeout=90).status_code == 200
            return first_line
        finally:
            terminate_process_tree(process)


def parse_numbers(text):
    return [float(number.replace(",", "")) for number in NUMBER.findall(text)]


def matches_quoted_line(quoted, printed):
    """Words must be equal. Numbers may differ slightly, as a wheel's libraries are not pinned."""
    if NUMBER.sub("#", quoted).split() != NUMBER.sub("#", printed).split():
        return False
    return parse_numbers(quoted) == pytest.approx(parse_numbers(printed), rel=0.01, abs=0.003)


def test_wheel_runs_the_main_job_and_its_model_loads_without_the_package(wheel_python):
    Path("project").mkdir()
    training = subprocess.run(
        [wheel_python, *MAIN_JOB_ARGS], cwd="project", check=True, capture_output=True, text=True
    )
    assert "Warning" not in training.stderr  # the suffix of Python's warning classes
    assert list_runs("project")[0].data.metrics["test/roc_auc"] > 0.78

    rows = pd.read_csv(ROOT / "src/diabetes/data/nhanes.csv").head(3).iloc[:, :-1]
    rows.to_csv("new.csv", index=False)
    predict = [wheel_python, "-m", "diabetes.predict", "data.path=../new.csv"]
    subprocess.run(predict, cwd="project", check=True)
    (requirements,) = Path("project/mlruns/models").rglob("requirements.txt")
    serving_python = create_environment("serving", "-r", requirements)
    risk = subprocess.check_output([serving_python, "-c", PYFUNC_SCRIPT, requirements.parent])
    assert float(risk) == pytest.approx(pd.read_csv("project/risks.csv").risk[0])


def test_tutorial_prints_its_quoted_output_from_a_wheel(wheel_python, monkeypatch):
    monkeypatch.setenv("PATH", str(wheel_python.parent), prepend=os.pathsep)
    output = ""
    for file_name, language, block in CODE_BLOCK.findall((ROOT / "docs/tutorial.md").read_text()):
        if file_name:
            Path(file_name).parent.mkdir(parents=True, exist_ok=True)
            Path(file_name).write_text(block)
        elif language == "sh":
            output = "".join(map(run_tutorial_command, block.splitlines()))
        else:
            for quoted in block.replace("…\n", "").splitlines():
                is_printed = any(matches_quoted_line(quoted, line) for line in output.splitlines())
                assert is_printed, f"{quoted}\nis not in\n{output}"
    names = [run.info.run_name for run in list_runs() if run.info.status == "FINISHED"]
    assert names == ["none-logreg", "none-auto", "none-gam", "compare-roc_auc"]
    assert "Waist (cm)" in Path("manuscript/calculator.html").read_text()


def test_install_from_git_runs_the_main_job():
    python = create_environment("venv", "-c", ROOT / "constraints.txt", f"git+file://{ROOT}")
    subprocess.run([python, *MAIN_JOB_ARGS], check=True)
    assert list_runs()[0].info.status == "FINISHED"
