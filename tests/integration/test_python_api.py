"""`evaluate` and `compare_results`: display, comparison, and scikit-learn compatibility."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.metrics import get_scorer, roc_auc_score

import diabetes
from diabetes.errors import ConfigError, DataError
from tests.support.helpers import FAST_API_OVERRIDES, make_patients


def evaluate_frame(frame, model="logreg", sampler="none", track=False, overrides=None):
    overrides = FAST_API_OVERRIDES | (overrides or {})
    return diabetes.evaluate(
        frame, "outcome", model=model, sampler=sampler, track=track, overrides=overrides
    )


def test_result_has_text_html_and_png_representations(working_directory):
    frame = make_patients().replace({"Yes": "<b>Yes</b>"})
    result = evaluate_frame(frame, overrides={"data.positive": "<b>Yes</b>"})
    roc_auc = f"{result.metrics.test['roc_auc']:.3f}"
    assert len(repr(result)) < 2500
    assert f"ROC AUC {roc_auc}" in repr(result)
    report_html = result.report._repr_html_()
    assert "&amp;lt;b&amp;gt;Yes" in report_html  # escaped for the page, and again for `srcdoc`
    for html in (result._repr_html_(), report_html):
        assert roc_auc in html
        assert "<b>Yes" not in html
    result.report.save("report.html")
    assert f"ROC AUC {roc_auc}" in Path("report.html").read_text()
    summary, roc_curve = (
        Image.open(io.BytesIO(result.figures[name]._repr_png_()[0]))
        for name in ("summary", "roc_curve")
    )
    first_tile = summary.crop((0, 0, roc_curve.width // 2, roc_curve.height // 2))
    assert first_tile.tobytes() == roc_curve.reduce(2).tobytes()
    assert {path.name for path in working_directory.iterdir()} == {"patients.csv", "report.html"}


@pytest.mark.slow
def test_compare_results_matches_the_compare_command(run_command):
    results = [
        evaluate_frame(make_patients(), sampler=sampler, track=True)
        for sampler in ("none", "smote")
    ]
    run_command("compare", "metric=brier")
    comparison = diabetes.compare_results(results, metric="brier")
    expected = pd.read_csv("results/compare/leaderboard.csv")
    pd.testing.assert_frame_equal(comparison.leaderboard, expected, check_dtype=False)
    assert comparison.verdict in repr(comparison)
    assert comparison.resampling.shape == pd.read_csv("results/compare/resampling.csv").shape


def test_compare_results_accepts_names_and_rejects_invalid_arguments():
    results = {model: evaluate_frame(make_patients(), model) for model in ("logreg", "nb")}
    assert set(diabetes.compare_results(results).leaderboard.name) == {"logreg", "nb"}
    unpaired = evaluate_frame(make_patients(), "nb", overrides={"seed": 1})
    with pytest.raises(ConfigError, match="different data or folds"):
        diabetes.compare_results(results["logreg"], unpaired)
    with pytest.raises(ConfigError, match="Did you mean roc_auc"):
        diabetes.compare_results(list(results.values()), metric="roc")
    with pytest.raises(ConfigError, match="takes results"):
        diabetes.compare_results("abc")


@pytest.mark.parametrize(("positive", "negative"), [("Yes", "No"), ("case", "control"), (1, 2)])
def test_model_works_with_scikit_learn_scorers_and_inspection(positive, negative):
    labels = {"Yes": positive, "No": negative}
    frame = make_patients()
    frame["outcome"] = frame.outcome.map(labels)
    model = evaluate_frame(frame, overrides={"data.positive": positive}).model
    X = make_patients(200, seed=1)
    y = X.pop("outcome").map(labels)
    roc_auc = roc_auc_score(y == positive, model.predict_proba(X)[:, 1])
    assert model.score(X, y) == pytest.approx(roc_auc)
    if positive == 1:  # scikit-learn would treat 2 as the positive label.
        with pytest.raises(ConfigError, match="Leave scoring out"):
            get_scorer("roc_auc")(model, X, y)
    else:
        assert get_scorer("roc_auc")(model, X, y) == pytest.approx(roc_auc)
    with pytest.raises(DataError, match="y must hold both"):
        model.score(X, y.map({positive: "a", negative: "b"}))

    importances = permutation_importance(model, X, y, n_repeats=2, random_state=0).importances_mean
    assert X.columns[importances.argmax()] == "glucose"
    for column in ("glucose", "site"):
        dependence = partial_dependence(
            model, X, column, categorical_features=["site"], grid_resolution=3
        )
        expected = [
            model.predict_proba(X.assign(**{column: value}))[:, 1].mean()
            for value in dependence.grid_values[0]
        ]
        np.testing.assert_allclose(dependence.average[0], expected)
