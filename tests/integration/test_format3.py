"""The stored keys and fingerprints of format 3, as literals. Changing one needs a migration."""

import json
from dataclasses import replace

import pytest
import yaml
from pydantic import Field

from diabetes.caution import Caution
from diabetes.errors import ConfigError
from diabetes.inference import serialization
from diabetes.inference.model import RiskModel
from diabetes.reporting.blocks import Figure, Histogram, Table
from diabetes.reporting.renderers.report_json import decode_report, encode_report
from diabetes.reporting.sections.table_one import CohortSummary
from diabetes.settings.base import flatten_settings, get_import_path, import_target
from diabetes.settings.builtins import get_builtins
from diabetes.settings.method import CV, Method
from diabetes.tracking.artifacts import serialize_config
from diabetes.tracking.fingerprints import compute_method_fingerprints, parse_config
from diabetes.tracking.record import Header, Record
from tests.support.helpers import ROOT, compose_settings

NUMBER_COLUMN = {
    "name": "age",
    "title": "Age",
    "type": "number",
    "levels": [],
    "aliases": {"ninety or older": "90"},
    "exact_match": False,
    "rare_proportion": 0.0,
    "missing_codes": ["999"],
    "zero_is_missing": True,
    "min": 20.0,
    "max": 80.0,
    "limits": {
        "valid_min": 10.0,
        "valid_max": 110.0,
        "low_percentile": 21.0,
        "high_percentile": 79.0,
    },
    "reference_value": 50.0,
}
BINARY_COLUMN = NUMBER_COLUMN | {
    "name": "sex",
    "title": "Sex",
    "type": "binary",
    "levels": [{"key": "m", "label": "M"}, {"key": "f", "label": "F"}],
    "aliases": {},
    "limits": None,
    "reference_value": 1.0,
}
LEVELS = [{"key": label.lower(), "label": label} for label in ("No", "Yes", "Borderline")]
CALIBRATOR = {
    "method": "sigmoid",
    "input": "probability",
    "slope": 2.0,
    "intercept": -1.0,
    "epsilon": 1e-12,
    "knots": [],
    "risks": [],
}
MODEL = {
    "format": 3,
    "schema": {
        "columns": [NUMBER_COLUMN, BINARY_COLUMN],
        "outcome": {
            "type": "binary",
            "name": "outcome",
            "aliases": {},
            "negative": LEVELS[:1],
            "positive": LEVELS[1:],
        },
        "missing_codes": ["-9"],
        "max_missing_count": 1,
    },
    "predictor": {
        "kind": "additive",
        "intercept": 0.5,
        "terms": [
            {
                "column": "age",
                "values": [-1, 1],
                "missing": 0.0,
                "knots": [20, 80],
                "shape": "line",
            },
            {"column": "sex", "values": [0, 1], "missing": 0.0, "labels": ["M", "F"], "other": 0.0},
        ],
        "per_point": 0.0,
    },
    "calibrator": CALIBRATOR,
    "threshold": {"type": "risk", "value": 0.6},
}
PATH_ELEMENT = {
    "type": "path",
    "points": [0, 0, 5, 5],
    "codes": "12",
    "fill": "#00000000",
    "stroke": "#000000ff",
    "stroke_width": 1.5,
    "dashes": [2, 1],
    "cap": "butt",
    "join": "round",
    "clip": [],
}
TEXT_ELEMENT = {
    "type": "text",
    "text": "Risk",
    "x": 1,
    "y": 2,
    "angle": 90,
    "font_size": 9,
    "bold": True,
    "color": "#112233ff",
    "align": "left",
}
BLOCKS = [
    {"type": "paragraph", "text": "Text."},
    {"type": "caution", "code": "few_events", "message": "Few."},
    {"type": "table", "title": "T", "rows": [{"a": "1"}], "note": "N", "text_column_count": 2},
    {
        "type": "figure",
        "caption": "C",
        "wide": True,
        "file_name": "roc_curve.png",
        "png": "",
        "drawing": {"width": 100, "height": 50, "elements": [PATH_ELEMENT, TEXT_ELEMENT]},
    },
    {
        "type": "histogram",
        "title": "H",
        "labels": ["a"],
        "negative": [0.2],
        "positive": [0.8],
        "axis": None,
    },
]
# Every method setting at the value that fingerprints omit, where it has one.
METHOD = """
preprocess: {name: standard, _target_: standard_preprocessor, params: {strategy: median}}
sampler: {name: none, _target_: null, params: {}, space: {}, max_rows: null, instead: null}
features: {name: all, _target_: null}
model:
  name: gam
  _target_: spline_logistic
  learner: tuned_estimator
  params: {penalty: tune}
  space:
    penalty: {low: 0.03, high: 300.0, log: false, step: null, choices: []}
    knots: {choices: [3, 5]}
  start: []
  flag_gaps: false
  inner_most: {}
  search_rate: null
  members: {}
cv: {name: nested, outer_folds: 5, inner_folds: 5, repeats: 1, stratified: true, test_share: null,
  gap_days: 0, design: kfold, params: {}}
tuning: {name: tpe, method: tpe, trials: 30, metric: roc_auc, warmup: 10, prune: true,
  max_rows: 10000}
calibration: {name: sigmoid, method: sigmoid}
threshold: {name: prevalence, method: prevalence, target: 0.9, value: 0.2}
seed: 42
"""
FINGERPRINTS = {"config": "5de114916a68b92a", "setup": "d6206a720844af00"}


def make_method(**groups):
    return Method.model_validate(yaml.safe_load(METHOD) | groups)


def test_model_json_is_read_and_written_with_its_documented_keys(tmp_path):
    (tmp_path / "model.json").write_text(json.dumps(MODEL))
    model = RiskModel.load(tmp_path)
    rows = [{"age": 50, "sex": "M"}, {"age": 80, "sex": "F"}, {"age": 200, "sex": "F"}]
    table = model.assess(rows).table()
    # The log-odds are 2 * (0.5 + terms) - 1, which is 0 and 4. The last row exceeds valid_max.
    assert table.risk.tolist() == pytest.approx([0.5, 0.98201379, float("nan")], nan_ok=True)
    assert table.prediction[:2].tolist() == ["No", "Yes or Borderline"]
    model.save(tmp_path / "copy")
    assert json.loads((tmp_path / "copy/model.json").read_text()) == MODEL


def test_multiclass_entries_keep_their_keys():
    outcome = {"type": "multiclass", "name": "stage", "aliases": {"0": "no"}, "classes": LEVELS}
    schema = MODEL["schema"] | {"outcome": outcome}
    assert serialization.decode_schema(schema).outcome.labels == ("No", "Yes", "Borderline")
    assert serialization.encode_schema(serialization.decode_schema(schema)) == schema
    calibrator = {
        "method": "one_vs_rest",
        "calibrators": [CALIBRATOR] * 3,
        "exponent": 1.2,
        "class_weights": [1.0, 0.9, 1.1],
    }
    codecs = serialization.CODECS["multiclass"]
    assert codecs.calibrator.encode(codecs.calibrator.decode(calibrator)) == calibrator
    threshold = {"type": "argmax", "class_priors": [0.5, 0.3, 0.2]}
    assert codecs.decision_rule.encode(codecs.decision_rule.decode(threshold)) == threshold


def test_report_json_keeps_its_keys():
    document = {"format": 3, "title": "Report", "sections": [{"title": "S", "blocks": BLOCKS}]}
    report = decode_report(document)
    block_types = [type(block) for block in report.sections[0].blocks]
    assert block_types == [str, Caution, Table, Figure, Histogram]
    assert encode_report(report) == document


def test_cohort_json_keeps_its_keys():
    column = {
        "non_missing_count": 90,
        "level_counts": {"F": 40},
        "mean": 1.5,
        "variance": 2.5,
        "quartiles": "1 (0 to 2)",
    }
    document = {"format": 3, "row_count": 100, "event_count": 20, "columns": {"x": column}}
    assert json.loads(CohortSummary.from_document(document).to_json()) == document


def test_manifest_keeps_its_keys(tmp_path):
    record = Record(Header("name", "evaluation", {"seed": 1}), {"fold/brier": [0.1, 0.2]}, {})
    replace(record, children=[record]).write(tmp_path, "id")
    manifest = json.loads((tmp_path / "record.json").read_text())
    run_keys = {"name", "tags", "params", "metrics"}
    assert manifest["children"][0].keys() == run_keys
    assert manifest.keys() - run_keys == {
        *("format", "run_id", "register", "description", "model_description"),
        *("dataset", "children"),
    }
    assert manifest["tags"].keys() == {"diabetes.format", "diabetes.version", "diabetes.kind"}
    key, value, _timestamp, step = manifest["metrics"][1]
    assert (key, value, step) == ("fold/brier", 0.2, 1)


def test_method_fingerprints_keep_their_values():
    assert compute_method_fingerprints(make_method()) == FINGERPRINTS


def test_new_setting_changes_the_fingerprints_only_when_it_is_set():
    class LaterCV(CV):
        shuffle: bool = Field(default=True)

    class LaterMethod(Method):
        cv: LaterCV

    values = yaml.safe_load(METHOD)
    assert compute_method_fingerprints(LaterMethod.model_validate(values)) == FINGERPRINTS
    values["cv"]["shuffle"] = False
    changed = compute_method_fingerprints(LaterMethod.model_validate(values))
    assert changed["setup"] != FINGERPRINTS["setup"]


def test_setup_ignores_the_sampler_but_not_the_order_of_the_search_space():
    sampler = {"name": "smote_enn", "_target_": "smote_enn"}
    resampled = compute_method_fingerprints(make_method(sampler=sampler))
    assert resampled["setup"] == FINGERPRINTS["setup"]
    assert resampled["config"] != FINGERPRINTS["config"]
    model = yaml.safe_load(METHOD)["model"]
    model["space"] = dict(reversed(model["space"].items()))
    assert compute_method_fingerprints(make_method(model=model))["setup"] != FINGERPRINTS["setup"]


def test_stored_config_yields_the_fingerprints_of_its_run():
    train_settings = compose_settings("model=auto", "sampler=smote_enn", "cv=holdout")
    config = parse_config(serialize_config(train_settings))
    method = Method.model_validate({key: config[key] for key in Method.model_fields})
    assert compute_method_fingerprints(method) == compute_method_fingerprints(train_settings)
    assert config["model"]["learner"] == "blend"
    assert flatten_settings(config)["cv.design"] == "holdout"


@pytest.mark.parametrize(
    ("key", "names"),
    [
        ("cv.design", "kfold holdout site temporal"),
        ("model.learner", "tuned_estimator blend points existing_score"),
        ("preprocess", "standard_preprocessor knn_quantile_preprocessor"),
        ("sampler", "class_weight smote_enn smote_tomek"),
        ("model", "spline_logistic spline_interactions rank_extra_trees points_score"),
    ],
)
def test_each_stable_name_resolves_to_its_definition(key, names):
    for name in names.split():
        target = import_target(name, key)
        assert f"{target.__module__}.{target.__qualname__}" == get_builtins(key)[name]


def test_instance_of_a_builtin_is_stored_by_its_stable_name():
    assert get_import_path(import_target("class_weight", "sampler")()) == "class_weight"


def test_unknown_name_is_rejected_with_a_suggestion():
    with pytest.raises(ConfigError, match=r"cv\.design kfolds.*kfold\b"):
        import_target("kfolds", "cv.design")


def test_bundled_configs_name_builtins_by_their_stable_names():
    targets = {
        value
        for path in (ROOT / "conf").glob("*/*.yaml")
        for key, value in flatten_settings(yaml.safe_load(path.read_text()) or {}).items()
        if value and key.rpartition(".")[2] in ("_target_", "learner", "design")
    }
    assert "blend" in targets
    assert [target for target in targets if target.startswith("diabetes.")] == []
