"""Sections that interpret a model: effects, importance, feature selection and blend members."""

import pandas as pd

from diabetes.cohort import privacy
from diabetes.evaluation.interpretation import (
    MAX_EFFECT_LABELS,
    PARTIAL_DEPENDENCE_ROWS,
    compute_main_effects,
)
from diabetes.evaluation.results import Evaluation
from diabetes.inference.explain import get_calibrated_terms
from diabetes.inference.formatting import format_number
from diabetes.reporting.blocks import Figure, Section, Table, format_interval
from diabetes.reporting.plots.effects import plot_column_effects
from diabetes.stats.estimate import Estimate
from diabetes.stats.margins import ABSOLUTE_MARGIN, MarginVerdict, classify_loss

MAX_NAMED_PREDICTORS = 3
MIN_NAMED_IMPORTANCE = 0.01  # in ROC AUC

ADDITIVE_MEMBER = "gam"  # the blend member that is also available as model=gam


def build_effects_section(result: Evaluation) -> Section:
    """Build the plot of the main columns' effects on the final model's log-odds."""
    model = result.model
    X = result.model_cohort.X
    patient_ids = privacy.get_patient_ids(result.model_cohort)
    if not (effects := compute_main_effects(model, X, list(result.importance.index), patient_ids)):
        return Section("Effects", [])
    count = len(effects)
    subject = "each column moves" if count == X.shape[1] else f"the {count} main columns move"
    row_count = min(PARTIAL_DEPENDENCE_ROWS, len(X))
    method_note = (
        f" Each is a mean over {row_count} training rows (partial dependence), so "
        "one patient's may differ, and related columns are varied as if they were not."
    )
    caption = (
        f"How {subject} the final model's log-odds, against the median or the commonest label; 0.7 "
        f"doubles the odds.{'' if get_calibrated_terms(model) else method_note} Orange is a "
        f"missing value, ticks are deciles, and bars are the {MAX_EFFECT_LABELS} commonest labels "
        "at most. These are associations, and show no cause."
    )
    return Section("Effects", [Figure(plot_column_effects(effects), caption, True, "effects.png")])


def list_selected_columns(result: Evaluation) -> list[str]:
    """Return the final model's column names, or an empty list if selection removed none."""
    columns = result.model.schema.columns
    return (
        [column.name for column in columns] if len(columns) < result.plan.cohort.X.shape[1] else []
    )


def describe_feature_selection(result: Evaluation) -> list[str]:
    """Name the selected columns, with the number of outer folds that selected each."""
    if not (names := list_selected_columns(result)):
        if result.plan.method.features.target is None:
            return []
        return ["The final model needs every column."]
    final, *folds = result.training_summaries
    fold_counts = [
        sum(index in fold.selected_columns for fold in folds) for index in final.selected_columns
    ]
    selected = ", ".join(
        f"{name} ({count})" for name, count in zip(names, fold_counts, strict=True)
    )
    return [
        f"Selection kept {len(names)} of {result.plan.cohort.X.shape[1]} columns. The model asks "
        f"only for these. In brackets is how many of the {len(folds)} folds kept each: {selected}."
    ]


def describe_strongest_predictors(result: Evaluation) -> list[str]:
    """Name the columns that matter in every fold, so that a reader can recognise a leak."""
    titles = {column.name: column.title for column in result.plan.cohort.schema.columns}
    estimates = {name: Estimate(*row) for name, row in result.importance.iterrows()}
    strongest = [
        f"'{titles[name]}' ({estimate.value:.2f})"
        for name, estimate in estimates.items()
        if estimate.value >= MIN_NAMED_IMPORTANCE and not estimate.low <= 0
    ][:MAX_NAMED_PREDICTORS]
    if not strongest:
        return []
    return [
        "The strongest predictors, with the fall in ROC AUC when each is shuffled: "
        f"{', '.join(strongest)}. Each must be known at the time of prediction."
    ]


def build_importance_section(result: Evaluation) -> Section:
    """Tabulate the held-out permutation importance of the 30 most important columns."""
    titles = {column.name: column.title for column in result.plan.cohort.schema.columns}
    rows = [
        {
            "Column": titles[name],
            "Fall in ROC AUC (range over folds)": format_interval(Estimate(*row)),
        }
        for name, row in result.importance.head(30).iterrows()
    ]
    note = (
        "The fall on held-out rows when one column is shuffled; the 30 largest at most. Related "
        "columns share their credit, and none of this shows a cause."
    )
    return Section("Importance", [*describe_feature_selection(result), Table(rows, note)])


def build_members_section(members: pd.DataFrame) -> Section:
    """Tabulate each blend member's weight and ROC AUC, and its difference from the blend."""
    rows = [
        {
            "Member": str(name),
            "Weight": format_number(member["weight"], ".2f"),
            "ROC AUC alone": format_number(member["roc_auc"]),
            "The blend's lead (95% interval)": format_interval(_get_lead_estimate(member), "+.3f"),
        }
        for name, member in members.iterrows()
    ]
    note = "Weights are the final model's. Each member was scored on the blend's held-out rows."
    return Section("Members of the blend", [Table(rows, note)] if rows else [])


def describe_additive_alternative(members: pd.DataFrame) -> list[str]:
    """State whether the additive member, if there is one, is non-inferior to the blend."""
    if ADDITIVE_MEMBER not in members.index:
        return []
    lead = _get_lead_estimate(members.loc[ADDITIVE_MEMBER])
    margin_verdict = classify_loss(lead, ABSOLUTE_MARGIN)
    if margin_verdict is MarginVerdict.WITHIN:
        verdict = "The readable model would do"
    elif margin_verdict is MarginVerdict.PROBABLY_WITHIN:
        verdict = "The readable model would probably do"
    elif lead.low > 0:
        verdict = "The readable model would lose something"
    else:
        verdict = "These rows cannot tell whether the readable model would do"
    return [
        f"{verdict}: model={ADDITIVE_MEMBER} has a ROC AUC of "
        f"{members.loc[ADDITIVE_MEMBER, 'roc_auc']:.3f} on the same folds, and the blend's differs "
        f"from it by {format_interval(lead, '+.3f')}."
    ]


def _get_lead_estimate(member: pd.Series) -> Estimate:
    return Estimate(member["lead"], member["lead_low"], member["lead_high"])
