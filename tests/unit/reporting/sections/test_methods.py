"""The methods paragraph."""

from diabetes.reporting.sections.methods import build_methods_section
from tests.support.helpers import SMALL_BUDGET, make_patients, run_evaluation


def test_methods_describe_the_configured_steps():
    result = run_evaluation(
        make_patients(), *SMALL_BUDGET, "model=logreg", "preprocess.params.strategy=mean"
    )
    (paragraph,) = build_methods_section(result).blocks
    assert "imputation of the mean value, then standardisation" in paragraph
    assert "logistic regression with a ridge penalty" in paragraph
