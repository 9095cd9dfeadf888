"""Usage errors, help and Hydra options of the commands."""

import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.helpers import FAST_TRAIN_ARGS, list_options, list_runs


@pytest.mark.slow_after(3)
@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("sampler=smoteen", "no sampler=smoteen. Did you mean smote_enn"),
        ("model=xgboost", "Choose from: auto, dummy, et, gam"),
        ("samplr=smote", "no key samplr. Did you mean sampler"),
        ("tuning.trails=5", "Did you mean tuning.trials"),
        ("model.params.max_depth=3", "model=auto, the default, is a blend. Add model=gb"),
        ("model.space.max_depth.high=8", "Add model=gb"),
        ("+model.params.max_leaf_nodes=8", "model.params.max_leaf_nodes belongs to a single"),
        ("model._target_=sklearn.svm.SVC", "Add model=gb"),
        ("model.members.gam.params.penalt=3", "Did you mean model.members.gam.params.penalty"),
        ("+model.typo=1", "no key model.typo"),
        ("+cv.outer_fold=1", "Did you mean outer_folds"),
        ("tuning.trials=0", "tuning.trials=0: Input should be greater"),
        ("tuning.metric=auc", "'roc_auc'"),
        ("model.members.boosting.params.max_bins=tune", "space has no range for max_bins"),
        ("model=rf,gb", "Add -m to sweep"),
        ("compute=dask", "address"),
        ("smote", "Expected key=value"),
        ("data.drop=[a (b)]", "Quote names"),
        ("--sampler", "unrecognized arguments"),
        ("--config-dir=nowhere", "does not exist"),
        ("experiment=purta2025", "write +experiment=NAME"),
        ("hydra.run.dir=out", "hydra.run.dir would have no effect: results go to MLflow"),
        ("hydra.job.chdir=true", "hydra.job.chdir would have no effect"),
        ("+hydra.job.env_set.A=1", "Export it in the shell"),
        ("hydra.verbose=true", "the commands write no log"),
        ("hydra.sweeper.max_batch_size=2", "a sweep is a grid"),
        ("+hydra.callbacks.a._target_=b", "the commands run their own jobs"),
        ("+hydra.sweeper.params.seed=1,2", "Add -m to sweep"),
        ("+hydra.sweeper.params={seed:1}", "hydra.sweeper.params"),
        ("hydra.run.dir=a,b", "cannot be swept"),
        ("register=${hydra:runtime.output_dir}", "has no value here"),
        ("--resolve", "--cfg job"),
        ("--shell-completion", "Hydra cannot complete a python -m command"),
        ("--info=plugins", "invalid choice"),
    ],
)
def test_usage_error_prints_one_line(run_command, argument, message):
    output = run_command("train", argument, expected_status=2)
    assert message in output.err
    assert (output.out, output.err.count("\n")) == ("", 1)


def test_pima_without_a_path_explains_the_reason(run_command):
    assert (
        "without informed consent"
        in run_command("train", "data=pima", "compute.n_jobs=1", expected_status=1).err
    )


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    "name",
    [
        "train",
        "compare",
        "predict",
        "update",
        "reproduce",
        "audit",
        "ui",
        "upload",
        "clean",
        "app",
        "export",
    ],
)
def test_help_and_usage_errors_import_no_heavy_library(name):
    for argument, expected in (("--help", f"python -m diabetes.{name}"), ("nonsense=1", "no key")):
        command = [sys.executable, "-X", "importtime", "-m", f"diabetes.{name}", argument]
        process = subprocess.run(command, capture_output=True, text=True)
        assert expected in process.stdout + process.stderr
        assert not {"pandas", "sklearn", "mlflow"} & set(process.stderr.split())


def test_help_lists_every_option(run_command):
    words = set(run_command("train", "--help").out.split())
    for group in (
        "data",
        "preprocess",
        "features",
        "sampler",
        "model",
        "cv",
        "tuning",
        "threshold",
    ):
        assert set(list_options(group)) <= words


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lda", "gb"])
def test_user_config_takes_precedence_over_a_packaged_one(run_command, name):
    Path("mine/model").mkdir(parents=True)
    Path(f"mine/model/{name}.yaml").write_text(
        "_target_: sklearn.discriminant_analysis.LinearDiscriminantAnalysis\n"
        "params: {solver: lsqr, shrinkage: tune}\nspace: {shrinkage: {low: 0.0, high: 0.5}}\n"
    )
    run_command("train", "--config-dir", "mine", *FAST_TRAIN_ARGS, f"model={name}")
    params = list_runs()[0].data.params
    assert params["model"] == name
    assert 0 <= float(params["best.shrinkage"]) <= 0.5


@pytest.mark.slow
def test_hydra_mode_and_sweeper_params_define_a_sweep(run_command):
    def list_jobs(*arguments):
        printed = run_command("train", *arguments, "--cfg", "job", "--resolve").out
        return [(job["seed"], job["cv"]["name"]) for job in yaml.safe_load_all(printed)]

    Path("grid.yaml").write_text(
        "defaults: [train, {override cv: '???'}, _self_]\n"
        "hydra: {mode: MULTIRUN, sweeper: {params: {seed: '1,2', cv: kfold}}}\n"
    )
    assert list_jobs("-cd", ".", "-cn", "grid") == [(1, "kfold"), (2, "kfold")]
    for values in ("3,4", "'3,4'", "range(3,5)"):
        swept = list_jobs("hydra.mode=MULTIRUN", f"+hydra.sweeper.params.seed={values}")
        assert swept == [(3, "nested"), (4, "nested")]
    assert "contradicts" in run_command("train", "-m", "hydra.mode=RUN", expected_status=2).err
    for argument in ("-m", "hydra.mode=MULTIRUN"):
        assert (
            "only python -m diabetes.train" in run_command("audit", argument, expected_status=2).err
        )


def test_no_op_hydra_settings_are_accepted(run_command):
    no_op_overrides = ("hydra.run.dir=.", "hydra.output_subdir=null", "hydra.job.chdir=false")
    output = run_command(
        "train", *no_op_overrides, "hydra/job_logging=disabled", "-c", "job", "-p", "tracking"
    )
    assert yaml.safe_load(output.out) == {"uri": None, "experiment": "diabetes"}
    sources = yaml.safe_load(run_command("train", "-cd", ".", "model=rf", "--info").out)
    assert "model/rf" in sources["defaults"]
    assert sources["searchpath"][1:3] == [f"file://{Path.cwd()}", "pkg://diabetes.conf"]
