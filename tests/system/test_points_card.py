"""The points card, printed by Chromium."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from diabetes.reporting.sections.equation import build_equation_report
from tests.support.helpers import run_evaluation

pytestmark = pytest.mark.system


def open_card(page, label_count):
    """Load the card of eight categorical items, each with `label_count` long labels."""
    rng = np.random.default_rng(0)
    codes = rng.integers(0, label_count, (3000, 8))
    frame = pd.DataFrame(codes).map("A long name of diagnosis {}".format).add_prefix("<b>=x ")
    frame["outcome"] = (rng.random(3000) < expit((codes % 5 - 2).sum(axis=1) / 2)).astype(int)
    result = run_evaluation(frame, "model=points", "cv.outer_folds=2", "cv.inner_folds=2")
    page.set_content(build_equation_report("run", result).files["card.html"].decode())
    assert page.get_by_text("<b>=x").count() == 8


def test_card_with_eight_long_items_prints_on_one_page(page):
    open_card(page, label_count=25)
    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == 1


def test_target_encoded_labels_are_listed_in_full_width_rows(page):
    open_card(page, label_count=30)
    widths = {answer.bounding_box()["width"] for answer in page.locator(".answers div").all()}
    assert widths == {page.locator(".answers").first.bounding_box()["width"]}
