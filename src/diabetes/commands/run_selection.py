"""Selecting the logged runs that can be compared, and the best of them."""

from collections.abc import Mapping, Sequence

from diabetes.errors import ConfigError, StoreError
from diabetes.stats.leaderboard import find_best_index
from diabetes.tracking.metric_keys import read_estimates
from diabetes.tracking.record import Run
from diabetes.tracking.run_names import list_differences
from diabetes.tracking.store import Store

MAX_EXCLUSION_NOTES = 12
UNFINISHED_REASONS = {
    "FAILED": "it failed",
    "KILLED": "it was stopped",
    "RUNNING": "it has not finished",
}


def find_paired_runs(tags: Sequence[Mapping[str, str]]) -> list[bool]:
    """Return, for each run's `tags`, whether it has the first run's folds and table.

    The `table` tag is optional, so pairing is transitive over the `table` and `data` fingerprints.
    """
    fingerprints = [
        {(key, run_tags[key]) for key in ("table", "data") if key in run_tags}
        if run_tags["folds"] == tags[0]["folds"]
        else set()
        for run_tags in tags
    ]
    connected = set(fingerprints[0])
    while (
        added := {
            fingerprint
            for run_fingerprints in fingerprints
            if run_fingerprints & connected
            for fingerprint in run_fingerprints
        }
        - connected
    ):
        connected |= added
    return [bool(run_fingerprints & connected) for run_fingerprints in fingerprints]


def select_runs(
    store: Store, run_ids: Sequence[str] = (), query: str | None = None
) -> tuple[list[Run], list[str]]:
    """Return the runs to compare, and notes on those that were excluded.

    They are `run_ids` if given. Otherwise they are the newest run of each configuration that
    matches the MLflow filter `query` and pairs with the newest run.
    """
    if run_ids and query:
        raise ConfigError("Give either runs or filter, not both.")
    if run_ids:
        runs = _get_named_runs(store, run_ids)
        return runs, _describe_releases(runs)
    finished = store.list_runs(query=query)
    if not finished:
        matching = f" that match {query}" if query else ""
        raise StoreError(f"There are no finished runs{matching} in '{store.experiment}'.")
    readable = [run for run in finished if run.is_readable]
    if not readable:
        raise StoreError("These runs were made by a newer version. Upgrade to compare them.")
    excluded = [(run, "a newer version made it") for run in finished if not run.is_readable]
    latest: dict[tuple[str, str], Run] = {}
    for run, paired in zip(readable, find_paired_runs([r.tags for r in readable]), strict=True):
        if not paired:
            excluded.append((run, _explain_unpaired(run, readable[0])))
        elif (later := latest.setdefault((run.tags["config"], run.tags["data"]), run)) is not run:
            excluded.append((run, f"run {later.id[:8]} repeats it"))
    for status, reason in UNFINISHED_REASONS.items():
        excluded += [(run, reason) for run in store.list_runs(status, query)]
    params = readable[0].params
    notes = [
        f"Comparing {len(latest)} run(s) on data={params['data']} ({int(params['data.rows']):,} "
        f"rows), with the same folds (cv={params['cv']}, seed={params['seed']}).",
    ]
    for run, reason in excluded[:MAX_EXCLUSION_NOTES]:
        notes.append(f"Left out {run.name} ({run.id[:8]}): {reason}.")
    if unexplained := excluded[MAX_EXCLUSION_NOTES:]:
        notes.append(f"Left out {len(unexplained)} more. Narrow the list with filter= to see why.")
    runs = list(latest.values())
    return runs, notes + _describe_releases(runs)


def _describe_releases(runs: Sequence[Run]) -> list[str]:
    """Return a note if `runs` were fitted by more than one release."""
    versions = sorted({run.tags["version"] for run in runs})
    if len(versions) == 1:
        return []
    return [
        f"These runs were fitted by different releases ({', '.join(versions)}), so a difference "
        "between two of them includes any change in how those releases fit a model."
    ]


def select_best_run(runs: Sequence[Run], metric: str) -> Run:
    """Return the run that would lead the leaderboard of `runs` by `metric`."""
    scores = [read_estimates(run, "test/")[metric].value for run in runs]
    return runs[find_best_index(scores, [run.has_target_leakage for run in runs], metric)]


def _explain_unpaired(run: Run, newest: Run) -> str:
    common_keys = [key for key in ("table", "data") if key in run.tags and key in newest.tags]
    same_table = any(run.tags[key] == newest.tags[key] for key in common_keys)
    keys = ("cv", "seed", "data") if same_table else ("data",)
    settings = list_differences(run.params, newest.params, keys)
    difference = "other folds" if same_table else "another table or outcome"
    if common_keys == ["data"] and not same_table:
        difference = "other data"
    elif same_table and run.params.get("data.prevalence") != newest.params.get("data.prevalence"):
        difference = "another data.prevalence"
    return f"it has {difference}" + (f" ({', '.join(settings)})" if settings else "")


def _get_named_runs(store: Store, run_ids: Sequence[str]) -> list[Run]:
    runs = [store.get_run(run_id) for run_id in dict.fromkeys(run_ids)]
    for run in runs:
        if run.tags.get("kind") != "evaluation":
            raise StoreError(f"Run {run.id} ({run.name}) is not a leak-free run of diabetes.train.")
        if run.status != "FINISHED":
            raise StoreError(f"Run {run.id} ({run.name}) is {run.status}, and cannot be compared.")
        if not run.is_readable:
            raise StoreError(f"Run {run.id} was made by a newer version. Upgrade to compare it.")
    for run, paired in zip(runs, find_paired_runs([run.tags for run in runs]), strict=True):
        if not paired:
            raise StoreError(
                f"Run {run.id} cannot be paired with {runs[0].id}: "
                f"{_explain_unpaired(run, runs[0])}. "
                "Train them on the same table, with the same cv and seed."
            )
    return runs
