"""Sections on the sample size that model development or external validation requires."""

import numpy as np

from diabetes.evaluation.fit_diagnostics import describe_sample_size
from diabetes.inference.formatting import format_number
from diabetes.reporting.blocks import Section, Table
from diabetes.stats import sample_size as riley
from diabetes.stats.performance import Performance

TITLE = "Sample size"
CRITERIA = {
    "shrinkage": f"Effects are overstated by under {1 - riley.MIN_SHRINKAGE:.0%}",
    "optimism": f"Nagelkerke's R² is overstated by under {riley.MAX_OPTIMISM}",
    "overall_risk": f"The overall risk is known to within {riley.MAX_RISK_ERROR:.0%}",
    "maximum": "All three",
}
MEASURES = {
    "roc_auc": "ROC AUC",
    "observed_expected": "Observed/expected",
    "calibration_slope": "Calibration slope",
}


def build_development_size_section(size: riley.SampleSize) -> Section:
    """Tabulate the minimum sample size under each of Riley's criteria for development."""
    columns = {
        f"Patients, at a ROC AUC of {size.assumed_roc_auc:.2f}": size.measured_requirement,
        "Patients, at the default fit": size.default_requirement,
    }
    rows = [
        {"Criterion": title}
        | {header: f"{getattr(required, name):,}" for header, required in columns.items()}
        for name, title in CRITERIA.items()
    ]
    note = (
        "Riley et al., BMJ 2020;368:m441. The default fit, "
        f"{riley.DEFAULT_NAGELKERKE_R_SQUARED:.0%} of the greatest R², is for planning a study. A "
        "number counts as one parameter, or as its spline terms if the model has them, and a "
        "category as its labels less one. The criteria assume unpenalised regression: a penalty "
        "lowers the need, and trees or interactions raise it."
    )
    verdict = "That meets them." if size.is_sufficient else "That is too few."
    return Section(TITLE, [f"{describe_sample_size(size)} {verdict}", Table(rows, note)])


def build_validation_size_section(performance: Performance) -> Section:
    """Tabulate each interval's width, and the sample size at which it would meet its target."""
    patient_count = len(np.unique(performance.predictions.patient))
    estimates = performance.estimates
    rows = [
        {
            "Measure": MEASURES[name],
            "Width of its interval": format_number(
                estimates[name].high - estimates[name].low, ".2f"
            ),
            "Aim": f"{riley.VALIDATION_WIDTHS[name]:.2f}",
            "Patients for that aim": format_number(required, ",.0f"),
        }
        for name, required in riley.compute_validation_sample_sizes(
            estimates, patient_count
        ).items()
    ]
    note = (
        f"The table has {patient_count:,} patients. The aims are those of Riley et al., Stat Med "
        "2021;40:4230. The numbers are scaled from the intervals that were measured here."
    )
    return Section(TITLE, [Table(rows, note)])
