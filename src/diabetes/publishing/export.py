"""The `export` command: a stored run's report, tables and figures as files for a manuscript."""

import re
from pathlib import Path

from diabetes.commands import outputs
from diabetes.commands.model_lookup import find_model
from diabetes.errors import StoreError
from diabetes.inference.model import RiskModel
from diabetes.outcomes.base import Feature
from diabetes.outcomes.registry import get_outcome_type
from diabetes.publishing.risk_page import render_calculator_page
from diabetes.publishing.stored_report import load_model_summary, load_report
from diabetes.reporting.blocks import Figure, Report, Section, Table
from diabetes.reporting.drawing import TextElement
from diabetes.reporting.plots.vector import render_drawing
from diabetes.reporting.renderers.excel import render_workbook
from diabetes.reporting.renderers.reporter import Reporter
from diabetes.reporting.renderers.word import render_word_document
from diabetes.settings.commands import Export
from diabetes.tracking.migrations.artifacts import describe_export_limits
from diabetes.tracking.record import Run
from diabetes.tracking.store import Store

WORD_FILE = "report.docx"
EXCEL_FILE = "tables.xlsx"
CALCULATOR_FILE = "calculator.html"
FIGURE_DIRECTORY = "figures"
# Artifacts that are exported unchanged, with their descriptions.
COPIED_ARTIFACTS = {
    "equation.csv": "the equation, unrounded",
    "card.html": "the points card, to print",
}


def export_run(settings: Export, reporter: Reporter) -> None:
    """Write the files of `settings.run` to `settings.output`, using only what the store holds."""
    output_directory = settings.output
    store = Store(settings.tracking, create=False)
    outputs.check_output_path(output_directory, is_directory=True)
    outputs.check_replaceable(output_directory, [WORD_FILE, EXCEL_FILE], "export")
    run, model = _find_run_and_model(settings, store)
    report = load_report(store, run)
    files = {
        WORD_FILE: render_word_document(report),
        EXCEL_FILE: render_workbook(report),
        **_render_figure_files(report),
    }
    if model and (calculator := render_calculator_page(model, load_model_summary(store, run))):
        files[CALCULATOR_FILE] = calculator
    for name in COPIED_ARTIFACTS:
        if store.has_artifact(run.id, name):
            files[name] = store.read_artifact(run.id, name)
    outputs.write_outputs(output_directory, files, "export")
    # Another run's calculator or figures could be mistaken for this one's.
    existing_figures = (
        f"{FIGURE_DIRECTORY}/{path.name}" for path in output_directory.glob(f"{FIGURE_DIRECTORY}/*")
    )
    outputs.remove_stale_outputs(
        output_directory,
        {CALCULATOR_FILE, *COPIED_ARTIFACTS, *existing_figures} - set(files),
        "export",
    )
    reporter.show(
        f"Exported {run.name} (run {run.id}) to {output_directory}:",
        f"  {WORD_FILE}: the report, to edit",
        f"  {EXCEL_FILE}: its {len(report.list_numbered(Table))} tables",
        f"  {FIGURE_DIRECTORY}/: its {len(report.list_numbered(Figure))} figures",
        *(
            f"  {name}: {description}"
            for name, description in COPIED_ARTIFACTS.items()
            if name in files
        ),
    )
    if CALCULATOR_FILE in files:
        reporter.show(f"  {CALCULATOR_FILE}: the risk page, as one offline file")
    else:
        reporter.show(_explain_missing_calculator(run, model))


def _find_run_and_model(settings: Export, store: Store) -> tuple[Run, RiskModel | None]:
    """Return the run that `settings.run` names, and its model: None for a validation run."""
    is_id = re.fullmatch("[0-9a-f]{32}", settings.run)
    run = store.get_run(settings.run) if is_id else None
    if run and (run.tags.get("kind"), run.status) == ("validation", "FINISHED"):
        return run, None
    stored_model = find_model(settings.run, settings.tracking)
    if stored_model.run is None:
        raise StoreError(
            f"run={settings.run} is a model whose run is not in this store, so it has no report. "
            "Name its store with tracking.uri."
        )
    return stored_model.run, stored_model.model


def _render_figure_files(report: Report) -> dict[str, bytes]:
    """Return the figure files by relative path, numbered as in the Word file."""
    files: dict[str, bytes] = {}
    for number, section, figure in report.list_numbered(Figure):
        slug = Path(figure.file).stem or _make_figure_slug(figure, section)
        stem = f"{FIGURE_DIRECTORY}/{number:02}_{slug}"
        if drawing := figure.picture.drawing:
            files |= {
                f"{stem}.pdf": render_drawing(drawing, "pdf"),
                f"{stem}.svg": render_drawing(drawing, "svg"),
            }
        else:
            files[f"{stem}.png"] = figure.png
    return files


def _make_figure_slug(figure: Figure, section: Section) -> str:
    """Return a file name stem: the title of `figure` if it has only one, or that of `section`."""
    elements = figure.picture.drawing.marks if figure.picture.drawing else ()
    titles = [
        element.text for element in elements if isinstance(element, TextElement) and element.bold
    ]
    return re.sub(r"\W+", "_", titles[0] if len(titles) == 1 else section.title).lower()


def _explain_missing_calculator(run: Run, model: RiskModel | None) -> str:
    if limits := describe_export_limits(run):
        return limits
    if model is None:
        return (
            f"A validation run has no model, and so no {CALCULATOR_FILE}. Export the training run."
        )
    if not get_outcome_type(model.schema.outcome).supports(Feature.CALCULATOR):
        return (
            f"A {CALCULATOR_FILE} needs two classes. python -m diabetes.app serves a page for more."
        )
    return (
        f"There is no {CALCULATOR_FILE}, since this model is not a sum of one term for each "
        "column. Those of model=logreg, gam and points are, unless nearest neighbours impute "
        "missing values. python -m diabetes.app serves the same page for any model."
    )
