"""Training and predicting on files with value labels."""

import pandas as pd
import pyreadstat
import pytest

from tests.support.cohorts import VALUE_LABELS, make_coded_patients


@pytest.mark.slow
@pytest.mark.parametrize("trained_on", ["t.sav", "codes.csv"])
def test_codes_and_labels_give_the_same_risks(run_command, trained_on):
    frame = make_coded_patients()
    pyreadstat.write_sav(frame, "t.sav", variable_value_labels=VALUE_LABELS)
    frame.to_csv("codes.csv", index=False)
    fast_overrides = ("model=logreg", "tuning=none", "cv.outer_folds=2", "cv.inner_folds=2")
    table = (f"data.path={trained_on}", "data.target=outcome", "data.labels={bmi:'BMI (kg/m²)'}")
    run_command("train", *table, *fast_overrides, "compute.n_jobs=1")
    new = frame.drop(columns="outcome")
    pyreadstat.write_sav(new, "new.sav", variable_value_labels={"race": VALUE_LABELS["race"]})
    new.to_csv("codes.csv", index=False)
    new.assign(race=new.race.map(VALUE_LABELS["race"])).to_csv("labels.csv", index=False)
    risks = []
    for name in ("new.sav", "codes.csv", "labels.csv")[: 3 if trained_on == "t.sav" else 2]:
        header = ["data.header=1"] if name.endswith("csv") else []
        run_command("predict", f"data.path={name}", f"output=from_{name}.csv", *header)
        risks.append(pd.read_csv(f"from_{name}.csv").risk)
    assert risks[0].notna().all()
    assert all(risk.equals(risks[0]) for risk in risks)
