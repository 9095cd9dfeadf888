"""A model's lineage: the run that trained it, and the runs that have updated it since."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from diabetes.errors import StoreError
from diabetes.inference.cells import Array, Cells
from diabetes.inference.schema import find_column
from diabetes.settings.data import Source, Subgroups
from diabetes.settings.method import Threshold
from diabetes.stats.estimate import Estimates
from diabetes.tracking import artifacts, metric_keys
from diabetes.tracking.migrations.artifacts import Document, read_cohort_document
from diabetes.tracking.record import Run
from diabetes.tracking.row_digests import find_training_rows, is_training_table
from diabetes.tracking.store import Store, wrap_store_errors

MODEL_KINDS = ("evaluation", "update")


def find_latest_model_run(store: Store) -> Run | None:
    """Return the newest finished run that trained or updated a model, if there is one."""
    with wrap_store_errors("search the runs"):
        newest = [
            run
            for kind in MODEL_KINDS
            for run in store.client.search_runs(
                [store.experiment_id],
                f"tags.`diabetes.kind` = '{kind}' AND attributes.status = 'FINISHED'",
                max_results=1,
            )
        ]
    return Run.from_mlflow(max(newest, key=lambda run: run.info.start_time)) if newest else None


@dataclass(frozen=True)
class Lineage:
    """The chain of runs behind one model."""

    store: Store
    runs: tuple[Run, ...]  # the model's run, then those of its ancestors that are in `store`

    @classmethod
    def from_run(cls, store: Store, run: Run) -> Self:
        runs = [run]
        with suppress(StoreError):  # a parent may have been removed
            while parent := runs[-1].tags.get("parent_run"):
                runs.append(store.get_run(parent))
        return cls(store, tuple(runs))

    @property
    def run(self) -> Run:
        return self.runs[0]

    @property
    def cross_validated(self) -> Estimates:
        """The model's cross-validated estimates, from its training or its last update."""
        return metric_keys.read_estimates(self.run, "after/" if _is_update(self.run) else "test/")

    @property
    def prevalence(self) -> str | None:
        """The `data.prevalence` that the model's risks are calibrated to, if it was set."""
        return self.run.params.get("data.prevalence")

    def get_subgroups(self) -> Subgroups:
        stored = artifacts.load_config(self.store, self.run)["data"]
        return Source(subgroups=stored["subgroups"]).subgroups

    def get_threshold(self) -> Threshold:
        return Threshold.model_validate(artifacts.load_config(self.store, self.run)["threshold"])

    def load_cohort_documents(self) -> dict[str, Document]:
        """Return cohort.json of the training run and of the last update, by table heading."""
        documents = {}
        if not _is_update(self.runs[-1]):
            documents["Development"] = read_cohort_document(self.store, self.runs[-1])
        if _is_update(self.run):
            documents["Last update"] = read_cohort_document(self.store, self.run)
        return documents

    def count_overlap(self, X: Array) -> int | None:
        """Return how many rows of `X` the model was trained or updated on.

        Returns None instead of 0 if any run's digests are unavailable.
        """
        masks = [find_training_rows(self.store, run, X) for run in self.runs]
        available_masks = [mask for mask in masks if mask is not None]
        count = int(np.any(available_masks, axis=0).sum())
        is_complete = len(available_masks) == len(masks) and not _is_update(self.runs[-1])
        return count if count or is_complete else None

    def has_learned_from_table(self, rows: pd.DataFrame, X: Array, fingerprint: str) -> bool:
        """Return whether a run of this lineage learned from exactly this table.

        Args:
            rows: The table's rows that have an outcome.
            X: Their predictors, encoded for the model.
            fingerprint: The cohort's fingerprint, which runs without a table digest also have.
        """
        for run in self.runs:
            is_used = np.ones(len(rows), dtype=bool)
            for key in ("data.site", "data.date"):  # training leaves out rows that lack these
                if key in run.params and (name := find_column(rows.columns, run.params[key])):
                    is_used &= Cells.from_series(rows[name]).codes >= 0
            if run.tags.get("data") == fingerprint or is_training_table(
                self.store, run, X[is_used]
            ):
                return True
        return False


def _is_update(run: Run) -> bool:
    return run.tags.get("kind") == "update"
