"""Sections on what happened inside the training folds: resampling and hyperparameter tuning."""

import numpy as np
import pandas as pd

from diabetes.evaluation.interpretation import analyze_searches
from diabetes.evaluation.results import Evaluation
from diabetes.reporting.blocks import Figure, Section, Table, format_setting
from diabetes.reporting.plots.tuning import plot_searches


def _format_fold_name(fold: pd.Series, is_repeated: bool) -> str:
    return f"{fold['fold']:.0f}" + (f", repeat {fold['repeat']:.0f}" if is_repeated else "")


def _build_resampling_table(folds: pd.DataFrame) -> Table:
    def format_counts(fold: pd.Series, name: str) -> str:
        before, added, removed, after = (
            f"{fold[f'{name}_{stage}']:,.0f}" for stage in ("before", "added", "removed", "after")
        )
        return f"{before} + {added} − {removed} = {after}"

    return Table(
        [
            {
                "Fold": _format_fold_name(fold, folds["repeat"].any()),
                "Negative rows": format_counts(fold, "negative"),
                "Positive rows": format_counts(fold, "positive"),
            }
            for _, fold in folds.iterrows()
        ],
        "Real training rows + synthetic or duplicated rows kept − real rows removed = rows fitted.",
    )


def build_resampling_section(result: Evaluation) -> Section:
    """Tabulate each outer fold's class counts before and after resampling, if a sampler ran."""
    return Section(
        "Resampling", [_build_resampling_table(result.folds)] if _is_resampled(result) else []
    )


def _is_resampled(result: Evaluation) -> bool:
    return result.plan.method.sampler.target is not None and bool(
        result.final.training.class_counts
    )


def describe_class_counts(result: Evaluation) -> list[str]:
    """Return a sentence on the mean class counts before and after resampling, if a sampler ran."""
    if not _is_resampled(result):
        return []
    folds = result.folds

    def format_mean_counts(stage: str) -> str:
        negative, positive = folds[[f"negative_{stage}", f"positive_{stage}"]].mean()
        return f"{negative:,.0f} negative and {positive:,.0f} positive"

    return [
        f"Training rows a fold: {format_mean_counts('before')}; after resampling, "
        f"{format_mean_counts('after')}."
    ]


def build_tuning_figure(name: str, result: Evaluation) -> Figure:
    """Plot the trials and parameter importances of all searches in run `name`."""
    analyses = analyze_searches(result)
    caption = (
        "The trials of all training folds. Each is compared with its fold's chosen trial on the "
        "same inner folds, since a pruned trial reached only the first. Higher up is better. "
        "Importance (PED-ANOVA) is shown where enough settings were tried."
    )
    return Figure(
        plot_searches(name, analyses, result.plan.method.tuning.metric), caption, bool(analyses)
    )


def build_tuning_section(result: Evaluation, figure: Figure) -> Section:
    """Build the section with the trial counts, `figure`, and each fold's selected parameters."""
    if not result.best:
        return Section("Tuning", [])
    states = result.trials["state"].value_counts()
    counts = ", ".join(f"{count} {state}" for state, count in states.items())
    sentence = f"Trials in all searches: {counts}."
    return Section("Tuning", [sentence, figure, _build_tuned_values_table(result)])


def _build_tuned_values_table(result: Evaluation) -> Table:
    rows = []
    folds = result.folds
    for key, final in result.best.items():
        values = list(map(format_setting, folds[key].tolist()))
        if len(values) > 10 and np.issubdtype(type(final), np.number):
            values = [f"{format_setting(folds[key].min())} to {format_setting(folds[key].max())}"]
        rows.append(
            {"Parameter": key, "Outer folds": ", ".join(values), "Final": format_setting(final)}
        )
    return Table(rows, text_columns=2)
