"""The final model's trials as child runs, for MLflow's own plots of parameters against scores."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from mlflow.entities import Metric, Param

from diabetes.stats.metrics import METRICS
from diabetes.tracking import views
from diabetes.tracking.fingerprints import sanitize_key
from diabetes.tracking.record import Header, Record
from diabetes.tracking.store import Store, fetch_all_pages
from diabetes.tuning.param_importance import compute_differences_from_best
from diabetes.tuning.results import SearchResult


def iter_trial_records(searches: Sequence[SearchResult], metric: str) -> Iterator[Record]:
    """Yield a record for each trial of `searches`, which optimised `metric`.

    Their kind and their `inner/` metrics keep them out of leaderboards and `run=latest`.
    """
    for search in searches:
        for number, (trial, difference) in enumerate(
            zip(search.trials, compute_differences_from_best(search), strict=True)
        ):
            params = {
                sanitize_key(key.removeprefix("model.")): value
                for key, value in trial.params.items()
            }
            tags = {"search": search.name, "state": trial.state}
            scores: dict[str, Any] = {
                f"inner/{metric}": trial.score,
                views.LEAD_METRIC: METRICS[metric].sign * difference,
                "inner/folds": trial.inner_folds,
            }
            yield Record(Header(f"{search.name} trial {number}", "trial", params, tags), scores, {})


def log_children(store: Store, parent: Any, children: Sequence[Mapping[str, Any]]) -> str:
    """Log any `children` that `parent` lacks, and return a Markdown link to their view."""
    client = store.client
    params_by_search = defaultdict[str, list[str]](list)
    make_view = partial(views.make_trials_view, parent.run_id, parent.run_name)
    existing_runs = fetch_all_pages(
        partial(client.search_runs, [parent.experiment_id], make_view({}).query)
    )
    finished_names = {run.info.run_name for run in existing_runs if run.info.status == "FINISHED"}
    for child in children:
        params_by_search[child["tags"]["diabetes.search"]] = list(child["params"])
        if child["name"] not in finished_names:
            tags = child["tags"] | {"mlflow.parentRunId": parent.run_id}
            run_id = client.create_run(parent.experiment_id, None, tags, child["name"]).info.run_id
            metrics = [Metric(*metric) for metric in child["metrics"]]
            client.log_batch(run_id, metrics, [Param(*item) for item in child["params"].items()])
            client.set_terminated(run_id)
    url = store.format_view_link("", make_view(params_by_search)).removeprefix("/")
    return f"[The final model's trials]({url}&compareRunsMode=CHART)"
