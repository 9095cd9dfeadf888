"""Sections on heterogeneity between sites or periods, from internal-external validation."""

import math

from diabetes.cohort.target import format_class_prefixes
from diabetes.errors import format_list
from diabetes.evaluation.results import Evaluation
from diabetes.inference.formatting import format_number
from diabetes.reporting.blocks import Block, Figure, Section, Table, format_interval
from diabetes.reporting.plots import heterogeneity as plots
from diabetes.reporting.plots.heterogeneity import TITLES
from diabetes.stats.heterogeneity import MIN_CASES, Breakdown
from diabetes.stats.meta_analysis import MIN_FOLDS_FOR_T_INTERVAL

MIN_SITES_FOR_NARROW_RANGE = 5


def describe_design(result: Evaluation) -> str:
    design = result.plan.design
    sentence = f"Estimated by {design.describe()}, on rows that the model had not seen."
    return f"{sentence} {design.describe_generalizability()}"


def describe_generalizability(result: Evaluation) -> list[str]:
    """Describe the variation between sites or periods or, without them, possible site columns."""
    if not result.breakdowns:
        return _describe_possible_sites(result)
    breakdown = result.breakdowns[0]
    unit = breakdown.unit
    fold_count = sum(split.in_mean for split in result.plan.splits)
    sentences = []
    if fold_count > 1:
        folds = f"{unit}s" if len(result.plan.splits) == len(breakdown.strata) else "folds"
        sentences.append(
            f"The ROC AUC, Brier score and log loss are means over {fold_count} held-out "
            f"{folds}, each counted equally. The other scores pool their rows."
        )
    if fold_count < MIN_FOLDS_FOR_T_INTERVAL:
        sentences.append(f"The intervals are for the {unit}s that were scored, and for no others.")
    describe = _describe_latest_period if breakdown.in_time_order else _describe_new_site
    for prefix, class_breakdown in zip(
        format_class_prefixes(result.plan.cohort), result.breakdowns, strict=True
    ):
        sentences.append(prefix + " ".join(describe(class_breakdown)))
    return [" ".join([*sentences, *result.plan.design.describe_splits(result.plan.cohort)])]


def build_generalizability_blocks(result: Evaluation) -> list[Block]:
    """Return the breakdown table and its description for a terminal, separated by empty lines."""
    blocks: list[Block] = [build_breakdown_table(result.breakdown)] if result.breakdown else []
    blocks += describe_generalizability(result)
    return [line for block in blocks for line in (block, "")]


def build_breakdown_table(breakdown: Breakdown) -> Table:
    """Tabulate the metrics by site or period, with pooled estimates and prediction intervals."""
    header = breakdown.unit.capitalize()
    if breakdown.in_time_order:
        displayed_strata = list(breakdown.strata)
    else:
        displayed_strata = plots.select_largest_strata(breakdown)
    rows = [
        {
            header: stratum.name + (f" ({stratum.remark})" if stratum.remark else ""),
            "Cases/rows": f"{stratum.events:,}/{stratum.rows:,}",
        }
        | {title: format_interval(stratum.scores[name], ".2f") for name, title in TITLES.items()}
        for stratum in displayed_strata
    ]
    summaries = {
        "Pooled": {
            name: format_interval(pooled.mean, ".2f") for name, pooled in breakdown.pooled.items()
        },
        "At a new site": {
            name: _format_range(*limits) for name, limits in breakdown.ranges.items()
        },
    }
    rows += [
        {header: label, "Cases/rows": ""} | {TITLES[name]: cells.get(name, "–") for name in TITLES}
        for label, cells in summaries.items()
        if cells
    ]
    note = "With 95% intervals."
    if any(stratum.remark for stratum in displayed_strata):
        note += (
            f" A ROC AUC needs both classes, and is pooled, like the slope, only with at least "
            f"{MIN_CASES} patients of each."
        )
    if len(displayed_strata) < len(breakdown.strata):
        note += (
            f" These are the {len(displayed_strata)} largest; "
            f"sites.csv has all {len(breakdown.strata):,}."
        )
    return Table(rows, note)


def build_breakdown_section(breakdown: Breakdown | None) -> Section:
    if not breakdown:
        return Section("Sites", [])
    caption = (
        "With 95% intervals, cut at the edges; hollow points are too small to pool. Above an "
        "observed/expected of 1 the risks are too low, and below a slope of 1 too extreme."
    )
    plot_breakdown = plots.plot_period_trend if breakdown.in_time_order else plots.plot_site_forest
    figure = Figure(plot_breakdown(breakdown), caption, wide=True, file=f"{breakdown.unit}s.png")
    blocks: list[Block] = [build_breakdown_table(breakdown), figure]
    return Section(f"{breakdown.unit.capitalize()}s", blocks)


def describe_pooling(breakdown: Breakdown | None) -> str:
    """Return the methods sentences on meta-analysis, or "" if nothing was pooled."""
    if not (breakdown and breakdown.pooled):
        return ""
    description = (
        "The logit of the ROC AUC, the log of observed/expected and the calibration slope were "
        f"pooled over {breakdown.unit}s by random-effects meta-analysis (REML, with truncated "
        "Hartung-Knapp intervals)."
    )
    if breakdown.ranges:
        description += (
            " Ranges for a new site are Bayesian 95% prediction intervals, with a half-Cauchy "
            "prior (scale 0.5) on the standard deviation between sites."
        )
    return description


def _describe_new_site(breakdown: Breakdown) -> list[str]:
    ranges = breakdown.ranges
    if "roc_auc" not in ranges:
        return [
            *_describe_observed_ranges(breakdown),
            f"What to expect at a new site cannot be said without three sites that each have "
            f"{MIN_CASES} cases and {MIN_CASES} non-cases.",
        ]
    pooled = breakdown.pooled["roc_auc"]
    ratio = ranges.get("observed_expected")
    sentences = [
        *_describe_observed_ranges(breakdown),
        f"At a new site like these, expect a ROC AUC of {_format_range(*ranges['roc_auc'])}"
        + (f", and an observed/expected of {_format_range(*ratio)}" if ratio else "")
        + " (95% ranges).",
    ]
    if pooled.count < MIN_SITES_FOR_NARROW_RANGE:
        sentences.append(
            f"They are wide because {pooled.count} sites say little of how sites differ."
        )
    return sentences


def _describe_latest_period(breakdown: Breakdown) -> list[str]:
    last = breakdown.strata[-1]
    roc_auc, ratio = (
        format_interval(last.scores[name], ".2f") for name in ("roc_auc", "observed_expected")
    )
    discrimination = f"there were {last.remark}" if last.remark else f"the ROC AUC was {roc_auc}"
    return [
        *_describe_observed_ranges(breakdown),
        f"In the latest period, {last.name}, {discrimination} and observed/expected was {ratio}.",
    ]


def _describe_observed_ranges(breakdown: Breakdown) -> list[str]:
    spans = {}
    for name, title in (("roc_auc", "the ROC AUC"), ("observed_expected", "observed/expected")):
        values = [
            stratum.scores[name].value for stratum in breakdown.strata if name in stratum.effects
        ]
        if len(values) > 1 and not math.isnan(sum(values)):
            spans[title] = _format_range(min(values), max(values))
    clauses = " and ".join(f"{title} ran from {span}" for title, span in spans.items())
    return [f"Between {breakdown.unit}s, {clauses}, chance included."] if spans else []


def _describe_possible_sites(result: Evaluation) -> list[str]:
    """Name confounders with no evidence of being a site, which only the reader can identify."""
    if not result.confounders or any(
        confounder.column.evidence for confounder in result.confounders
    ):
        return []
    names = format_list(f"'{confounder.column.name}'" for confounder in result.confounders)
    return [
        f"Much of the score lies between the levels of {names}. If a column names a place, use "
        "cv=site data.site=COLUMN to see whether the model holds in a new one."
    ]


def _format_range(low: float, high: float) -> str:
    return " to ".join(
        format_number(end, ".2f" if abs(end) < 100 else ".3g") for end in (low, high)
    )
