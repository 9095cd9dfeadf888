"""Fingerprints that identify a run's job and config."""

from diabetes.evaluation.plan import make_plan
from diabetes.tracking.fingerprints import build_evaluation_header
from tests.support.helpers import compose_settings, load_test_dataset, make_patients


def test_allow_proxies_changes_the_job_but_not_the_config_fingerprint():
    plan = make_plan(load_test_dataset(make_patients()).cohort, compose_settings())
    before, after = (
        build_evaluation_header("", settings, plan, None).tags
        for settings in (compose_settings(), compose_settings("data.allow_proxies=[glucose]"))
    )
    assert before["job"] != after["job"]
    assert before["config"] == after["config"]
