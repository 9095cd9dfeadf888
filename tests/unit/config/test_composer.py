"""Composition of configs and expansion of sweeps."""

from datetime import date

import pytest

from diabetes.config import Composer, validate_settings
from diabetes.errors import ConfigError
from diabetes.settings.commands import Train


@pytest.mark.slow_after(2)
@pytest.mark.parametrize("path", ["données, été (2).csv", "a=b.csv", "2024", "a,b.csv", "it's.csv"])
def test_special_characters_in_paths_need_no_quoting(path):
    settings = validate_settings(
        Train, Composer("train").compose_config([f"data.path={path}", "data.positive=<30"])
    )
    assert (settings.data.name, settings.data.path.name, settings.data.positive) == (
        "file",
        path,
        ("<30",),
    )


def test_sweeps_expand_as_in_hydra():
    composer = Composer("train")
    jobs = composer.expand_sweep(["model=glob(svm*)", "seed=range(1,3)", "data.drop=[a,b]"])
    assert [job[:2] for job in jobs] == [
        [f"model={model}", f"seed={seed}"] for model in ("svm", "svm_linear") for seed in (1, 2)
    ]
    assert len(composer.expand_sweep(["+experiment=purta2025"])) == 12
    assert len(composer.expand_sweep(["+experiment=purta2025", "model=rf"])) == 4
    launched = composer.compose_config(["hydra/launcher=joblib", "hydra.launcher.n_jobs=3"])
    assert launched["compute"]["n_jobs"] == 3


def test_resolvers_work_and_jobs_share_one_timestamp():
    composer = Composer("train")
    name = "${hydra:runtime.choices.model} ${now:%Y %H%M%S.%f}"
    jobs = composer.expand_sweep(["model=rf,nb", f"tracking.experiment='{name}'"])
    first, second = (
        composer.compose_config(job, True)["tracking"]["experiment"].split() for job in jobs
    )
    assert first[:2] == ["rf", str(date.today().year)]
    assert second == ["nb", *first[1:]]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["cv={outer_fold:3}"], "no key cv.outer_fold. Did you mean cv.outer_folds"),
        (["+extra={first:1}", "extra.frist=2"], "no key extra.frist. Did you mean extra.first"),
    ],
)
def test_an_unknown_key_in_or_under_a_dict_override_gets_a_suggestion(arguments, expected):
    with pytest.raises(ConfigError, match=expected):
        Composer("train").compose_config(arguments)
