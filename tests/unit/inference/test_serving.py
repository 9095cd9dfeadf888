"""The MLflow scoring server's requests and responses."""

import io
import json
from types import SimpleNamespace

import pandas as pd
import pytest
from mlflow.exceptions import MlflowException
from mlflow.models import Model
from mlflow.pyfunc import scoring_server

from diabetes.inference.serving import PyfuncModel
from tests.support.cohorts import VALID_ROW
from tests.support.models import get_logistic_model

RECORDS = [VALID_ROW | {"bmi": None}, VALID_ROW | {"site": "Mars"}]


@pytest.mark.parametrize(
    "body",
    [
        {"dataframe_records": RECORDS},
        {"instances": RECORDS},
        {"inputs": RECORDS},
        {"inputs": {name: [row[name] for row in RECORDS] for name in VALID_ROW}},
        {"instances": [list(row.values()) for row in RECORDS]},
        {"inputs": RECORDS[0]},
    ],
)
def test_every_payload_format_gets_valid_json(body):
    text = io.StringIO()
    response = PyfuncModel(get_logistic_model()).predict(scoring_server.infer_and_parse_data(body))
    scoring_server.predictions_to_json(response, text)
    first, *rest = json.loads(text.getvalue())["predictions"]
    assert first["risk"] == pytest.approx(
        get_logistic_model().predict_proba(pd.DataFrame(RECORDS))[0, 1]
    )
    withheld = {"risk": None, "prediction": None, "flags": "No risk: site has an unknown label"}
    assert rest == ([] if body == {"inputs": RECORDS[0]} else [withheld])


def test_rejection_states_the_cause_without_echoing_values():
    body = json.dumps({"inputs": [VALID_ROW | {"glucose": 6.125}] * 30})
    served = SimpleNamespace(predict=PyfuncModel(get_logistic_model()).predict, metadata=Model())
    with pytest.raises(MlflowException) as caught:
        scoring_server.invocations(body, "application/json", served, None)
    assert caught.value.get_http_status_code() == 400
    assert "'glucose' expects numbers" in caught.value.serialize_as_json()
    assert "6.125" not in caught.value.serialize_as_json()
