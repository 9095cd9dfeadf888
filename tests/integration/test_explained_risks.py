"""`predict explain=true`."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from tests.support.helpers import FAST_TRAIN_ARGS
from tests.support.models import make_patients_with_missing


@pytest.mark.slow
def test_predict_writes_contributions_except_for_withheld_rows(run_command):
    run_command("train", *FAST_TRAIN_ARGS, "model=tree", "tuning=none")
    rows = make_patients_with_missing().drop(columns="outcome")[:20].assign(Contribution_age="mine")
    rows.loc[3, "glucose"] = 9000
    rows.to_csv("new.csv", index=False)
    assert (
        "typical patient: glucose "
        in run_command("predict", "data.path=new.csv", "explain=true").out
    )
    scored = pd.read_csv("risks.csv")
    contributions = scored.filter(regex="^contribution_")
    assert list(contributions) == [f"contribution_{name}" for name in rows.columns[:5]]
    assert set(scored["Contribution_age_input"]) == {"mine"}
    assert contributions.isna().any(axis=1).tolist() == [row == 3 for row in range(20)]
    total = contributions.sum(axis=1, skipna=False)
    np.testing.assert_allclose(total, logit(scored.risk) - logit(scored.typical_risk), atol=1e-9)
