"""The manual's links, and its commands and code, run in order at a small budget."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from diabetes.cohort import pima
from tests.support.helpers import ROOT, get_artifact_path, list_runs, make_patients

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
# test_extension_points.py runs the first, and tests/system/test_install.py the second.
SEPARATELY_TESTED_PAGES = ("architecture.md", "tutorial.md")
RUNNABLE_PAGES = [
    page
    for page in PAGES
    if re.search(r"(?m)^(python -m|import) diabetes", page.read_text())
    and page.name not in SEPARATELY_TESTED_PAGES
]
TRAINING_BUDGET = ("tuning.trials=1", "cv.outer_folds=3", "cv.inner_folds=2", "compute.n_jobs=1")
BUDGETS = {
    "train": TRAINING_BUDGET,
    "audit": TRAINING_BUDGET,
    "reproduce": ("splits=1", "tuning.trials=1", "compute.n_jobs=1"),
}


def write_example_tables():
    """Write synthetic tables under the file names that the manual uses."""
    clinic = make_patients().rename(columns={"outcome": "Outcome"}).assign(**{"Größe (cm)": 170})
    clinic.to_excel("clinic.xlsx", index=False)
    for name in ("clinic.csv", "données, été.csv", "other_clinic.csv"):
        clinic.to_csv(name, index=False)
    dates = pd.date_range("2020-01-01", periods=len(clinic), freq="5D")
    clinic.assign(admitted=dates).to_csv("visits.csv", index=False)
    clinic.drop(columns="Outcome").to_csv("new_patients.csv", index=False)
    values = np.random.default_rng(0).integers(0, 40, (150, 9))
    synthetic_pima = pd.DataFrame(values, columns=list(pima.SPELLINGS))
    synthetic_pima["Outcome"] = (synthetic_pima.Glucose + synthetic_pima.Outcome > 50).astype(int)
    synthetic_pima.to_csv("diabetes.csv", index=False)


@pytest.mark.slow
@pytest.mark.parametrize("page", RUNNABLE_PAGES, ids=lambda page: page.name)
def test_documented_commands_and_code_run(run_command, page):
    write_example_tables()
    for language, block in re.findall(r"(?s)```(\w+)\n(.*?)```", page.read_text()):
        if language == "yaml":
            path = Path(block.split()[1])  # The block starts with a comment that names its file.
            path.parent.mkdir(parents=True)
            path.write_text(block)
        elif language == "python":
            exec(block, {})
        # tests/system covers the servers `ui` and `app`.
        for line in re.findall(r"(?m)^python -m diabetes\.(?!ui|app)(.*)", block):
            name, *arguments = shlex.split(line, comments=True)
            if "--config-name" in arguments:
                shutil.copy(get_artifact_path(list_runs()[0], "config.yaml"), ".")
            if name == "reproduce" and "data=pima" not in arguments:
                arguments += ["data=pima", "data.path=diabetes.csv"]
            run_command(name, *arguments, *BUDGETS.get(name, ()))
    assert {run.info.status for run in list_runs()} == {"FINISHED"}


def list_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    prose = re.sub(r"(?s)```.*?```", "", page.read_text())
    headings = re.findall(r"(?m)^#+ (.*)", prose)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in list_anchors(target)
