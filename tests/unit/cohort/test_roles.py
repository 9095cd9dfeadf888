"""The site column."""

from tests.support.cohorts import make_hospitals
from tests.support.helpers import load_test_dataset


def test_sites_match_ignoring_case_and_rows_without_one_are_dropped():
    frame = make_hospitals()
    frame.loc[::2, "hospital"] = frame["hospital"].str.lower() + " "
    frame.loc[:4, "hospital"] = None
    dataset = load_test_dataset(frame, site="Hospital")
    assert len(dataset.cohort.site_names) == 4
    assert len(dataset.cohort) == 475
    assert "Left out 5 row(s) with no 'hospital'" in " ".join(dataset.notes)
