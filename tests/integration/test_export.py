"""`export`: its files are read back with other libraries than the ones that wrote them."""

import io
import json
import shutil
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import docx
import lxml.html
import numpy as np
import pytest
from PIL import Image
from python_calamine import CalamineWorkbook

from diabetes.reporting.blocks import Figure, Report, Section, Table
from diabetes.reporting.drawing import Drawing, TextElement
from diabetes.reporting.plots.style import as_picture
from diabetes.reporting.plots.vector import render_drawing
from diabetes.reporting.renderers.excel import render_workbook
from diabetes.reporting.renderers.report_json import decode_report, render_report_artifacts
from diabetes.reporting.renderers.word import render_word_document
from tests.support.helpers import (
    FAST_TRAIN_ARGS,
    extract_fixture,
    get_artifact_path,
    list_runs,
    make_patients,
)

EXPORT_DIRECTORY = Path("results/export")
MARKUP_NAME = "<b>=x"


def read_html_tables(page):
    return [
        [[cell.text_content() for cell in row] for row in table.iter("tr")]
        for table in page.iter("table")
    ]


def read_word_tables(document):
    return [
        [[cell.text.replace("\n(", " (") for cell in row.cells] for row in table.rows]
        for table in document.tables
    ]


def read_sheets(content):
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    return [
        workbook.get_sheet_by_name(name, load_merged_cells=False).to_python()
        for name in workbook.sheet_names
    ]


def assert_export_matches_report(run):
    page = lxml.html.fromstring(get_artifact_path(run, "report.html").read_text())
    tables = read_html_tables(page)
    document = docx.Document(EXPORT_DIRECTORY / "report.docx")
    assert read_word_tables(document) == tables
    sheets = read_sheets((EXPORT_DIRECTORY / "tables.xlsx").read_bytes())
    assert [sheet[0] for sheet in sheets] == [table[0] for table in tables]
    figures = {path.stem for path in EXPORT_DIRECTORY.glob("figures/[0-9]*")}
    assert len(document.inline_shapes) == len(page.findall(".//img")) == len(figures) > 4
    document_text = "\n".join(paragraph.text for paragraph in document.paragraphs)
    for text in page.xpath("//h2/text() | //p/text() | //figcaption/text()"):
        assert text.strip() in document_text


@pytest.mark.slow
def test_training_and_validation_runs_are_exported_without_the_table(run_command, empty_store):
    make_patients().rename(columns={"bmi": MARKUP_NAME}).to_csv("patients.csv", index=False)
    run_command("train", *FAST_TRAIN_ARGS, "model=logreg")
    run_command("predict", "data.path=patients.csv")
    Path("patients.csv").unlink()
    training, validation = list_runs()

    run_command("export")
    assert_export_matches_report(training)
    svgs = "".join(path.read_text() for path in EXPORT_DIRECTORY.glob("figures/*.svg"))
    assert ">Sensitivity<" in svgs
    assert "&lt;b&gt;=x" in svgs
    assert training.info.run_name not in svgs
    assert "<image" not in svgs
    pdfs = [path.read_bytes() for path in EXPORT_DIRECTORY.glob("figures/*.pdf")]
    assert len(pdfs) > 4
    for pdf in pdfs:
        assert b"/Subtype /Image" not in pdf
        assert b"/Type3" not in pdf
    sheets = read_sheets((EXPORT_DIRECTORY / "tables.xlsx").read_bytes())
    assert MARKUP_NAME in [cell for sheet in sheets for row in sheet for cell in row]
    equation = get_artifact_path(training, "equation.csv").read_bytes()
    assert (EXPORT_DIRECTORY / "equation.csv").read_bytes() == equation
    calculator = (EXPORT_DIRECTORY / "calculator.html").read_text()
    assert MARKUP_NAME not in calculator
    assert len(calculator) < 100_000

    # A second export removes the first one's files, and keeps the user's.
    user_file = EXPORT_DIRECTORY / "figures" / "user.svg"
    user_file.write_text("user content")
    assert "no calculator.html" in run_command("export", f"run={validation.info.run_id}").out
    assert_export_matches_report(validation)
    assert not (EXPORT_DIRECTORY / "calculator.html").exists()
    assert not (EXPORT_DIRECTORY / "equation.csv").exists()
    assert user_file.read_text() == "user content"

    (EXPORT_DIRECTORY / "report.docx").write_text("edited")
    assert "report.docx" in run_command("export", expected_status=1).err
    assert (EXPORT_DIRECTORY / "report.docx").read_text() == "edited"

    shutil.copytree(get_artifact_path(training, "model"), "model")
    shutil.copyfile(empty_store, "other.db")
    without_run = ("run=./model", "output=other", "tracking.uri=sqlite:///other.db")
    assert "has no report" in run_command("export", *without_run, expected_status=1).err


def test_format_1_export_reports_the_unavailable_files(run_command, monkeypatch):
    extract_fixture("format1")
    monkeypatch.chdir("study")
    output = run_command("export").out
    assert "only as PNG" in output
    assert "calculator" in output
    assert_export_matches_report(list_runs()[1])


def test_excel_and_word_keep_text_literal_and_excel_stores_numbers():
    texts = [
        "=1+1",
        "+SUM(A1)",
        "@x",
        "#N/A",
        "007",
        "12",
        "1/2",
        MARKUP_NAME,
        "<r>x</r>",
        "a\x07b",
    ]
    expected_texts = [*texts[:-1], "a b"]
    expected_values = {"1,234": 1234, "-0.50": -0.5, "+0.012": 0.012, "12.5%": 0.125, "0": 0}
    expected_values |= {text: text for text in ("0.8 (0.7 to 0.9)", "=1", "–", "007", "1,2")}
    pairs = zip(texts, expected_values, strict=True)
    rows = [{"=head": text, "Value": value} for text, value in pairs]
    report = Report("=\x00", [Section("A/B: [x]*" + "y" * 40, [Table(rows, "=note")])])

    workbook = render_workbook(report)
    (sheet,) = read_sheets(workbook)
    assert [row[0] for row in sheet] == ["=head", *expected_texts, "", "=note"]
    assert [row[1] for row in sheet[1:11]] == list(expected_values.values())
    assert b"<f>" not in zipfile.ZipFile(io.BytesIO(workbook)).read("xl/worksheets/sheet1.xml")
    (table,) = read_word_tables(docx.Document(io.BytesIO(render_word_document(report))))
    assert table[1:] == [list(pair) for pair in zip(expected_texts, expected_values, strict=True)]


@as_picture
def plot_each_artist_type(figure, with_image=False):
    figure.set_dpi(300)
    axes = figure.subplots()
    x = np.linspace(0, 1, 9)
    axes.pcolormesh([0, 0.2, 0.4], [0.6, 1], [[0.2, 0.9]])
    axes.fill_between(x, x / 2, x, alpha=0.3, lw=0)
    axes.plot(x, np.where(x == 0.5, np.nan, 3 * x), "o--", lw=4, label="$5 or $6")
    axes.scatter(x, 1 - x, 200, x)
    axes.bar([0.8], [0.3], 0.1, color="red")
    axes.set(ylim=(0, 1), ylabel="Up", title="Lab: glucose")
    axes.legend()
    if with_image:
        axes.imshow([[0, 1]])


def round_trip_picture(picture):
    files = render_report_artifacts("Title", [Section("One", [Figure(picture, "A caption.")])])
    return decode_report(json.loads(files["report.json"])).sections[0].blocks[0].picture


def downsample_png(png):
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB").reduce(12), dtype=float)


def test_stored_drawing_renders_like_the_original_figure():
    picture = plot_each_artist_type()
    redrawn = render_drawing(round_trip_picture(picture).drawing, "png")
    differences = np.abs(downsample_png(picture.png) - downsample_png(redrawn))
    assert differences.max() < 64  # of 255; a line may move by one pixel
    assert differences.mean() == pytest.approx(0, abs=0.5)


def test_figure_with_an_image_is_stored_as_png_only():
    picture = plot_each_artist_type(with_image=True)
    assert round_trip_picture(picture) == picture
    assert picture.drawing is None


@pytest.mark.parametrize("character", ["\x00", "\x0b", "\x1b", "\uffff"])
def test_svg_with_a_control_character_is_valid_xml(character):
    element = TextElement(f"blood{character}pressure", 5, 50, 0, 9, False, "black", "left")
    svg = ElementTree.fromstring(render_drawing(Drawing(100, 100, [element]), "svg"))
    assert "blood pressure" in list(svg.itertext())
