"""The `compare` command: ranking logged runs from their stored predictions."""

import math
from collections.abc import Sequence

from diabetes.commands import outputs
from diabetes.commands.run_selection import select_runs
from diabetes.errors import StoreError, format_list
from diabetes.reporting.comparison_report import Comparison
from diabetes.reporting.renderers.reporter import Reporter
from diabetes.settings.commands import Compare
from diabetes.stats.estimate import UNDEFINED
from diabetes.stats.leaderboard import Ranking
from diabetes.tracking.ranked_runs import EvaluatedRun
from diabetes.tracking.record import Header, Record
from diabetes.tracking.run_names import make_distinct_names
from diabetes.tracking.store import Store


def compare_runs(settings: Compare, reporter: Reporter) -> None:
    """Rank the runs that `settings` selects, and write and log the comparison report."""
    outputs.check_output_path(settings.output, is_directory=True)
    store = Store(settings.tracking, create=False)
    metric = settings.metric
    runs, notes = select_runs(store, settings.runs, settings.filter)
    evaluated = [EvaluatedRun.from_store(store, run) for run in runs]
    ranking = rank_runs(evaluated, metric, settings.seed, settings.margin)
    comparison = Comparison(ranking, runs[0].params["data.target"], notes)
    reporter.show(*comparison.sections)
    best = ranking.runs[0]
    recommended = ranking.runs[ranking.recommended]
    params: dict[str, object] = {
        "metric": metric,
        "margin": ranking.margin,
        "runs": len(runs),
        "winner": best.name,
        "winner.run": best.run_id,
        "recommended": recommended.name,
        "recommended.run": recommended.run_id,
    }
    tags = {"verdict": comparison.verdict} if comparison.verdict else {}
    header = Header(f"compare-{metric}", "comparison", params, tags)
    scores: dict[str, float | list[float]] = {
        "winner/score": best.scores[metric].value,
        "winner/corrected": ranking.corrected_score,
    }
    outputs.publish_record(
        store, Record(header, scores, comparison.render_files()), settings.output, reporter
    )


def rank_runs(
    evaluated: Sequence[EvaluatedRun], metric: str, seed: int, margin: float | None
) -> Ranking:
    """Rank paired runs by `metric`, raising `StoreError` if any has no value for it."""
    names = make_distinct_names([(entry.run.name, entry.run.params) for entry in evaluated])
    ranked_runs = [entry.to_ranked_run(name) for name, entry in zip(names, evaluated, strict=True)]
    unscored_names = [
        ranked.run.name
        for ranked in ranked_runs
        if math.isnan(ranked.run.scores.get(metric, UNDEFINED).value)
    ]
    if unscored_names:
        raise StoreError(f"These runs did not log {metric}: {format_list(unscored_names)}.")
    return Ranking.from_runs(ranked_runs, metric, seed, margin)
