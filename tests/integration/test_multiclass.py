"""Outcomes of three or more classes."""

import io

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn import metrics

from diabetes.api.estimator import ScikitLearnModel
from diabetes.cohort.dataset import load_dataset
from diabetes.errors import DiabetesError
from diabetes.evaluation.plan import make_plan
from diabetes.inference.model import RiskModel
from diabetes.outcomes.registry import read_predictions
from diabetes.publishing.risk_page import assess_patient, render_served_page
from diabetes.settings.data import Data
from diabetes.stats.influence import compute_influence
from diabetes.stats.metrics import METRICS
from diabetes.stats.multiclass_metrics import MulticlassMetricInputs
from diabetes.stats.multiclass_predictions import make_class_keys
from tests.support.helpers import (
    FAST_LOGREG,
    SMALL_BUDGET,
    compose_settings,
    get_artifact_path,
    list_options,
    list_runs,
    load_test_dataset,
    run_evaluation,
)
from tests.support.predictions import compute_leave_one_out_average_precision

LABELS = ["well", "early", "ill"]  # deliberately not in alphabetical order
CLASSES_OVERRIDE = "data.classes=[well,early,ill]"
RISK_COLUMNS = [f"risk_{label}" for label in LABELS]
LOGREG_OVERRIDES = (CLASSES_OVERRIDE, *FAST_LOGREG)


def make_staged_patients(row_count=450, seed=0):
    """Return patients of whom about 1/2 are `well`, 1/3 `early` and 1/6 `ill`."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 3))
    log_odds = X[:, :2] @ [[0, 0.7, 1.6], [0, 0.9, 0]] + [0, -0.6, -1.7]
    y = (rng.random((row_count, 1)) > softmax(log_odds, axis=1).cumsum(axis=1)).sum(axis=1)
    frame = pd.DataFrame(X, columns=list("abc")).assign(sex=rng.choice(["F", "M"], row_count))
    return frame.assign(outcome=np.array(LABELS)[y])


def compute_reference_metrics(y, risk, decision):
    y = np.asarray(y)
    matrices = metrics.multilabel_confusion_matrix(y, decision)
    macro = {"average": "macro", "zero_division": 0}
    return {
        "roc_auc": metrics.roc_auc_score(y, risk, multi_class="ovo"),
        "average_precision": np.mean(
            [
                compute_leave_one_out_average_precision(y == k, risk[:, k])
                for k in range(risk.shape[1])
            ]
        ),
        "accuracy": metrics.accuracy_score(y, decision),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, decision),
        "recall": metrics.recall_score(y, decision, **macro),
        "specificity": np.mean(matrices[:, 0, 0] / matrices[:, 0].sum(axis=1)),
        "precision": metrics.precision_score(y, decision, **macro),
        "npv": np.mean(matrices[:, 0, 0] / matrices[:, :, 0].sum(axis=1)),
        "f1": metrics.f1_score(y, decision, **macro),
        "f1_weighted": metrics.f1_score(y, decision, average="weighted"),
        "mcc": metrics.matthews_corrcoef(y, decision),
        "brier": metrics.brier_score_loss(y, risk),
        "log_loss": metrics.log_loss(y, risk),
    }


def test_metrics_match_a_worked_example():
    risk = np.array(
        [[7, 2, 1], [3, 4, 3], [2, 5, 3], [4, 3, 3], [1, 3, 6], [3, 4.5, 2.5]], dtype=float
    )
    scores = MulticlassMetricInputs(
        np.repeat([0, 1, 2], 2), risk / 10, risk.argmax(axis=1)
    ).compute_metrics()
    assert (scores["roc_auc"], scores["brier"]) == pytest.approx((0.70833, 0.51917), abs=1e-5)


@pytest.mark.parametrize("name", METRICS)
def test_influence_equals_the_derivative_by_row_weight(name):
    rng = np.random.default_rng(0)
    risk = rng.dirichlet(np.ones(4), 40)
    rows = (np.arange(40) % 4, risk, risk.argmax(axis=1))
    scored = MulticlassMetricInputs(*rows)
    perturbed = MulticlassMetricInputs(*rows, 1 + 1e-6 * np.eye(40))
    compute = scored.metrics[name].compute
    slopes = (compute(perturbed) - compute(scored)) / 1e-6
    assert compute_influence(scored, name) == pytest.approx(slopes, abs=1e-6)


@pytest.mark.slow
def test_run_is_logged_compared_served_validated_and_exported(run_command):
    make_staged_patients().to_csv("staged.csv", index=False)
    make_staged_patients(300, seed=1).to_csv("new.csv", index=False)
    data_args = ("data.path=staged.csv", "data.target=outcome", "data.subgroups=[sex]")
    output = run_command(
        "train", "-m", *data_args, *LOGREG_OVERRIDES, "compute.n_jobs=1", "sampler=none,smote"
    ).out
    assert "held-out rows of 3 classes" in output
    run = list_runs()[-1]
    held_out = pd.read_csv(get_artifact_path(run, "predictions.csv"))
    scores = run.data.metrics
    assert held_out[RISK_COLUMNS].sum(axis=1).to_numpy() == pytest.approx(1)
    assert list(np.array(LABELS)[held_out.y_true]) == list(
        make_staged_patients().outcome[held_out.row]
    )
    folds = [fold for _, fold in held_out.groupby("fold")]
    expected = pd.DataFrame(
        compute_reference_metrics(fold.y_true, fold[RISK_COLUMNS].to_numpy(), fold.y_pred)
        for fold in folds
    )
    pooled = compute_reference_metrics(
        held_out.y_true, held_out[RISK_COLUMNS].to_numpy(), held_out.y_pred
    )
    for name in METRICS:
        value = scores[f"test/{name}"]
        if name == "average_precision":
            assert value == pytest.approx(pooled[name], abs=0.02)
        else:
            is_pooled = METRICS[name].at_threshold
            assert value == pytest.approx(pooled[name] if is_pooled else expected[name].mean())
        assert scores[f"test/{name}_ci_low"] < value < scores[f"test/{name}_ci_high"]
        assert scores[f"gap/{name}"] == pytest.approx(scores[f"train/{name}"] - value)
    is_ill = held_out.y_true == 2
    expected_for_ill = {
        "recall": metrics.recall_score(is_ill, held_out.y_pred == 2),
        "precision": metrics.precision_score(is_ill, held_out.y_pred == 2),
        "roc_auc": np.mean(
            [metrics.roc_auc_score(fold.y_true == 2, fold.risk_ill) for fold in folds]
        ),
        "observed_expected": is_ill.sum() / held_out.risk_ill.sum(),
    }
    logged_for_ill = {name: scores[f"test/class_ill/{name}"] for name in expected_for_ill}
    assert logged_for_ill == pytest.approx(expected_for_ill)
    assert set(pd.read_csv(get_artifact_path(run, "subgroups.csv"))["class"]) == set(LABELS)

    assert "Did resampling help?" in run_command("compare").out
    run_command("predict", "data.path=new.csv", "output=scored.csv")
    scored = pd.read_csv("scored.csv").dropna(subset="prediction")
    served = mlflow.pyfunc.load_model(str(get_artifact_path(run, "model"))).predict(
        make_staged_patients(300, seed=1)
    )
    assert list(served) == [*RISK_COLUMNS, "prediction", "flags"]
    assert served.loc[scored.index, RISK_COLUMNS].to_numpy() == pytest.approx(
        scored[RISK_COLUMNS].to_numpy()
    )
    roc_auc = metrics.roc_auc_score(
        scored.outcome.map(LABELS.index), scored[RISK_COLUMNS], multi_class="ovo"
    )
    assert list_runs()[-1].data.metrics["validation/roc_auc"] == pytest.approx(roc_auc)
    assert "needs two classes" in run_command("export").out
    for name, *overrides in (
        ("update",),
        ("predict", "explain=true"),
        ("predict", "data.positive=ill"),
        ("predict", "data.prevalence=0.1"),
    ):
        error = run_command(name, "data.path=new.csv", *overrides, expected_status=2).err
        assert "needs two classes" in error
    make_staged_patients().query("outcome != 'ill'").to_csv("two.csv", index=False)
    assert "each needs rows" in run_command("predict", "data.path=two.csv").out


@pytest.mark.slow
def test_each_class_score_equals_a_binary_one_vs_rest_model(tmp_path):
    frame = make_staged_patients(200)
    method = (
        "model=auto",
        "sampler=random_under",
        "tuning.trials=2",
        "cv=holdout",
        "cv.inner_folds=2",
    )
    model = run_evaluation(frame, CLASSES_OVERRIDE, *method).model
    binary_model = run_evaluation(frame, "data.positive=ill", *method).model
    model.save(tmp_path / "model")
    stored = RiskModel.load(tmp_path / "model").assess(frame)
    assert stored.raw[:, 2] == pytest.approx(binary_model.assess(frame).raw)
    assert stored.risk == pytest.approx(model.predict_proba(frame))
    class_counts = frame.outcome.value_counts()[LABELS].to_numpy()
    assert list(stored.prediction) == [
        LABELS[index] for index in (stored.risk / class_counts).argmax(axis=1)
    ]


@pytest.mark.slow
def test_separable_class_stays_calibrated():
    frame = make_staged_patients(600)
    frame["outcome"] = frame.outcome.mask(frame.c > 1.2, "high").mask(frame.c < -1.2, "low")
    result = run_evaluation(frame, *FAST_LOGREG, "data.classes=[well,early,ill,high,low]")
    ratios = [
        performance.calibration["observed_expected"].value
        for performance in result.performance.one_vs_rest
    ]
    assert ratios == pytest.approx([1] * 5, abs=0.1)


def test_risk_page_and_scikit_learn_wrapper_match_the_model():
    frame = make_staged_patients()
    model = run_evaluation(frame, *LOGREG_OVERRIDES, "threshold=model").model
    risk = model.predict_proba(frame)
    assert list(model.predict(frame)) == [LABELS[index] for index in risk.argmax(axis=1)]
    response = assess_patient(model, [str(value) for value in frame.iloc[0, :4]])
    assert (response["risk"], response["flagged"]) == (pytest.approx(risk[0]), risk[0].argmax())
    assert assess_patient(model, ["900", "0", "0", "F"])["risk"] is None
    assert b"the class with the highest risk" in render_served_page(model, None)
    roc_auc = metrics.roc_auc_score(frame.outcome.map(LABELS.index), risk, multi_class="ovo")
    for score in (ScikitLearnModel.score, metrics.get_scorer("roc_auc_ovo")):
        assert score(ScikitLearnModel.from_model(model), frame, frame.outcome) == pytest.approx(
            roc_auc
        )


@pytest.mark.slow_after(2)
@pytest.mark.parametrize("sampler", list_options("sampler"))
def test_shuffled_outcomes_score_at_chance_level(sampler):
    frame = make_staged_patients(900)
    frame["outcome"] = np.random.default_rng(1).permutation(frame.outcome)
    unpruned_tree = ("model=tree", "tuning=none", "calibration=none", "cv.outer_folds=3")
    scores = run_evaluation(
        frame, CLASSES_OVERRIDE, *unpruned_tree, f"sampler={sampler}"
    ).performance.scores
    assert scores["roc_auc"].value == pytest.approx(0.5, abs=0.045)


@pytest.mark.parametrize("design", ["holdout", "repeated", "nested"])
def test_folds_are_grouped_by_patient_and_stratified_by_class(design):
    frame = make_staged_patients(300).assign(patient=np.arange(300))
    visits = pd.concat([frame, frame[:150].assign(c=frame.c + 1)], ignore_index=True)
    settings = compose_settings(CLASSES_OVERRIDE, "data.group=patient", f"cv={design}")
    cohort = load_dataset(settings.data, visits).cohort
    for split in make_plan(cohort, settings).splits:
        assert not set(cohort.patients[split.train]) & set(cohort.patients[split.test])
        expected = cohort.count_classes() * len(split.test) / len(cohort)
        assert cohort.count_classes(split.test) == pytest.approx(expected, abs=5)


@pytest.mark.parametrize("design", [("cv=site", "data.site=at"), ("cv=temporal", "data.date=at")])
@pytest.mark.slow_after(1)
def test_sites_and_periods_are_scored_for_each_class(design):
    frame = make_staged_patients(600).assign(at=2010 + np.arange(600) % 4)
    result = run_evaluation(frame, *LOGREG_OVERRIDES, *design, "cv.outer_folds=4")
    held_out = result.predictions
    for label, breakdown in enumerate(result.breakdowns):
        last = held_out[held_out.fold == breakdown.strata[-1].fold]
        roc_auc = metrics.roc_auc_score(last.y_true == label, last[RISK_COLUMNS[label]])
        assert breakdown.strata[-1].scores["roc_auc"].value == pytest.approx(roc_auc)
    assert len(result.breakdowns) == 3
    stored = read_predictions(pd.read_csv(io.StringIO(held_out.to_csv(index=False))))
    assert stored.labels == tuple(LABELS)


def test_duplicates_and_target_leakage_of_one_class_are_detected():
    frame = make_staged_patients()
    frame["referred"] = (frame.outcome == "early").astype(int)
    duplicated = pd.concat([frame, frame[frame.outcome == "ill"]], ignore_index=True)
    dataset = load_test_dataset(duplicated, classes=LABELS)
    assert len(set(dataset.cohort.patients)) == len(frame)
    assert any(
        caution.message.startswith("For 'early'") and "referred" in caution.message
        for caution in dataset.cautions
    )


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ((), r"data.positive=LABEL.*data.classes=\[\w+,\w+,\w+\]"),
        (("data.classes=[well,ill]",), "three or more different labels"),
        (("data.classes=[well,ill,ILL]",), "three or more different labels"),
        (("data.classes=[well,ill,late]",), "has no label late"),
        (
            (CLASSES_OVERRIDE, "data.target=a"),
            "450 different values, which are too many to be classes",
        ),
        ((CLASSES_OVERRIDE, "data.positive=ill"), "Give one"),
        ((CLASSES_OVERRIDE, "data.prevalence=0.1"), "data.prevalence needs two classes"),
        ((CLASSES_OVERRIDE, "model=points"), "model=points needs two classes"),
        ((CLASSES_OVERRIDE, "threshold=youden"), "threshold=youden needs two classes"),
        ((CLASSES_OVERRIDE, "cv.outer_folds=7"), "needs 7 'ill' cases; the data has 6"),
        ((CLASSES_OVERRIDE, "sampler=smote", *SMALL_BUDGET), r"For 'ill' \(6 rows\).*5 neighbours"),
    ],
)
def test_invalid_settings_raise_errors_that_name_the_cause(overrides, message):
    frame = make_staged_patients()
    settings = compose_settings(*overrides)
    frame.loc[frame.index[frame.outcome == "ill"][6:], "outcome"] = "early"
    with pytest.raises(DiabetesError, match=message):
        make_plan(load_dataset(settings.data, frame).cohort, settings)


def test_unlisted_label_is_an_error_unless_declared_missing():
    frame = make_staged_patients()
    frame.loc[:9, "outcome"] = "unsure"
    with pytest.raises(DiabetesError, match="leaves out unsure"):
        load_test_dataset(frame, classes=LABELS)
    inconsistent = frame.assign(
        outcome=frame.outcome.mask(frame.a > 1, frame.outcome.str.upper() + " ")
    )
    cohort = load_test_dataset(
        inconsistent, classes=LABELS, missing=[{"outcome": ["unsure"]}]
    ).cohort
    assert list(cohort.y) == list(frame.outcome[10:].map(LABELS.index))


def test_colliding_class_keys_fall_back_to_indices():
    assert make_class_keys(["type 1", "type 2", "none"])[0] == "class_type_1"
    assert make_class_keys(["<5", ">5", "5"]) == ["class_0", "class_1", "class_2"]


def test_bundled_stages_table_has_three_classes():
    cohort = load_dataset(
        Data(name="nhanes_stages", target="stage", classes=["normal", "prediabetes", "diabetes"])
    ).cohort
    assert cohort.count_classes().tolist() == [2672, 1348, 994]
    assert "diabetes" not in [column.name for column in cohort.schema.columns]
