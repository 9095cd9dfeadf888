"""Overrides in messages survive a real shell and Hydra, whatever names they contain."""

import re
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from diabetes.cohort.dataset import load_dataset
from diabetes.config import Composer
from diabetes.errors import DataError
from diabetes.overrides import format_literal, format_override
from tests.support.helpers import compose_settings, load_test_dataset, make_patients

SPECIAL_NAMES = [
    *("GDM (Y/N)", "Größe, cm", "patient's", 'a "b"', "$HOME", "${seed}", "\\${seed}", "a\\"),
    *("`id`", "a!", "a:b", "x=1", "[a]", "{a}", "null", "True", "007", "1.50", "1e3", "1_0"),
    *("22", "-0.5", "年龄", "~a", "50%", "%%41", "a;b&c|d", "*", "#1", " a ", "a\\'b", "'a':b"),
]


def split_in_shell(text):
    output = subprocess.run(["sh", "-c", f"printf '%s\\0' {text}"], capture_output=True, check=True)
    return output.stdout.decode().split("\0")[:-1]


def assert_round_trip(names):
    overrides = [
        format_override("data.target", names[0]),
        format_override("data.drop", names),
        format_override("data.missing", [{name: [name]} for name in names]),
    ]
    data = compose_settings(*split_in_shell(" ".join(overrides))).data
    assert data.target == names[0]
    assert list(data.drop) == names
    assert list(data.missing) == [{name: (name,)} for name in names]


def test_special_characters_survive_the_shell_and_hydra():
    assert_round_trip(SPECIAL_NAMES)


@pytest.mark.slow
@given(st.lists(st.text("aé1. '\"\\${}[]:,=!%", min_size=1), min_size=1, max_size=8))
def test_random_names_survive_the_shell_and_hydra(names):
    assert_round_trip(names)


def test_simple_names_are_not_quoted():
    assert format_override("data.site", "hospital") == "data.site=hospital"
    assert format_override("data.missing", [{"x": ["77"]}]) == '"data.missing=[{x:[77]}]"'


def test_dict_literals_accept_any_keys():
    labels = {"Größe (cm)": "Height", "bmi": "1"}
    assert compose_settings(f"data.labels={format_literal(labels)}").data.labels == labels


def test_quoted_keys_can_be_swept():
    composer = Composer("train")
    jobs = composer.expand_sweep(["data.labels={'a (b)':x},{'a (b)':y}"])
    labels = [composer.compose_config(job)["data"]["labels"] for job in jobs]
    assert labels == [{"a (b)": "x"}, {"a (b)": "y"}]


@pytest.mark.slow_after(1)
@pytest.mark.parametrize("name", ["GDM (Y/N)", "Größe, 'cm'", "${cost} $1"])
def test_overrides_suggested_for_an_extra_outcome_label_work(name):
    label = f"not known at this visit, see {name}"
    frame = make_patients().rename(columns={"outcome": name})
    frame[name] = np.where(frame.index < 6, label, frame[name])
    with pytest.raises(DataError) as caught:
        load_test_dataset(frame, target=name)
    classes, missing = re.search(
        r"use (.+?)\. If a .* out with (.+)\.$", str(caught.value)
    ).groups()
    target = format_override("data.target", name)

    def load_cohort(advice):
        settings = compose_settings(*split_in_shell(f"{target} {advice}"))
        return load_dataset(settings.data, frame).cohort

    assert len(load_cohort(missing)) == 234
    cohort = load_cohort(classes)
    assert label in cohort.schema.outcome.labels
