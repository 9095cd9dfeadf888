"""Reproduction of a paper: its published figures beside as-published and leak-free reruns."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from diabetes.cohort import pima
from diabetes.cohort.dataset import load_dataset
from diabetes.commands import outputs
from diabetes.errors import FitError
from diabetes.execution.executors import Executor
from diabetes.outcomes.base import Feature
from diabetes.preprocessing.step_checks import TooManyRowsError
from diabetes.reporting.blocks import Section
from diabetes.reporting.renderers import html, spreadsheet
from diabetes.reporting.renderers.reporter import Reporter
from diabetes.reproductions import purta, toleva
from diabetes.settings.commands import Reproduce
from diabetes.settings.method import Method
from diabetes.tracking import writer
from diabetes.tracking.fingerprints import build_leaky_header
from diabetes.tracking.record import Record
from diabetes.tracking.store import Store


def reproduce_paper(
    settings: Reproduce,
    compose_method: Callable[..., Method],
    executor: Executor,
    display: Reporter,
) -> None:
    """Rerun `settings.paper`, show the results on `display`, and record and save them.

    `compose_method` returns the `Method` of the built-in configs with the overrides passed to it.
    """
    outputs.check_output_path(settings.output, is_directory=True)
    file_names = ["reproduction.csv", "reproduction.html"]
    outputs.check_replaceable(settings.output, file_names, "reproduction")
    paper = settings.paper
    data = settings.data
    dataset = load_dataset(data)
    dataset.cohort.outcome_type.require(Feature.REPRODUCE, "A paper's protocol")
    is_pima = pima.is_pima(dataset.cohort)
    if is_pima:  # Purta treats impossible zeros as missing; Toleva keeps them
        cohort = pima.recode_zeros(dataset.cohort, missing=paper.name == "purta2025")
        pima_note = "This is the Pima table, so the published figures are shown. "
        notes = [note for note in dataset.notes if note != pima.STATUS] + [pima_note + pima.STATUS]
    else:
        cohort = dataset.cohort
        notes = [*dataset.notes, "This is not the Pima table, so no published figures are shown."]
    published = paper.published if is_pima else {}
    display.show(paper.citation, *notes)
    store = Store(settings.tracking)
    header = build_leaky_header(f"reproduce-{paper.name}", "reproduction", settings)
    with writer.track_run(store, header) as run_id, _replace_row_limit_remedy(paper.name):
        if paper.name == "purta2025":
            table = purta.run_purta_experiments(
                cohort, compose_method, settings.splits, executor, display
            )
            summary_sections, detail_sections = purta.build_purta_sections(table, published)
        else:
            rerun = toleva.run_toleva_experiments(
                cohort, compose_method, settings.seed, executor, display
            )
            table = rerun.table
            summary_sections, detail_sections = toleva.build_toleva_sections(
                table, rerun.predictions, rerun.nested, published
            )
        display.show(*summary_sections)
        page = [
            Section("Source and data", [paper.citation, *notes]),
            *summary_sections,
            *detail_sections,
        ]
        files = {
            "reproduction.csv": spreadsheet.render_csv(table),
            "reproduction.html": html.render_page(f"Reproduction of {paper.name}", page),
        }
        means = table.groupby(["protocol", "experiment"])[["accuracy", "roc_auc", "mcc"]].mean()
        metrics = {"/".join(key): value for key, value in means.stack().items()}
        outputs.publish_record(
            store, Record(header, metrics, files), settings.output, display, run_id
        )


@contextmanager
def _replace_row_limit_remedy(paper: str) -> Iterator[None]:
    """Reword `TooManyRowsError`: `paper` fixes the steps, so the remedy is to subsample."""
    try:
        yield
    except TooManyRowsError as error:
        raise FitError(f"{error.limit} Rerun {paper} on a sample of the rows.") from None
