"""Performance within subgroups."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

from diabetes.stats.subgroups import score_subgroups
from tests.support.predictions import make_prediction_table, to_predictions


def test_subgroup_scores_equal_scikit_learn_and_small_groups_are_marked():
    table = make_prediction_table()
    labels = pd.DataFrame({"ward": pd.Categorical(["a"] * 940 + ["b"] * 59 + ["c"])})
    groups = score_subgroups(to_predictions(table), labels)
    first_group = table.head(940)
    assert [(group.level, group.rows) for group in groups] == [("a", 940), ("b", 59), ("c", 1)]
    assert [group.is_too_small for group in groups] == [False, True, True]
    assert groups[0].events == first_group.y_true.sum()
    scores = {name: estimate.value for name, estimate in groups[0].scores.items()}
    assert scores["roc_auc"] == pytest.approx(
        sk.roc_auc_score(first_group.y_true, first_group.risk)
    )
    assert scores["recall"] == pytest.approx(
        sk.recall_score(first_group.y_true, first_group.y_pred)
    )
    assert np.isnan(groups[2].scores["roc_auc"].value)
