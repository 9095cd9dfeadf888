"""Markdown descriptions of runs and models for MLflow's pages, with users' text escaped."""

import re
from collections.abc import Iterable

from diabetes.inference.model import RiskModel
from diabetes.inference.schema import Column

TAG = "mlflow.note.content"
MAX_DESCRIPTION_LENGTH = 4_800  # the registry's column holds 5,000 characters
KINDS = {
    "evaluation": "A leak-free evaluation, with its final model.",
    "validation": "A stored model's performance on another table.",
    "comparison": "A ranking of training runs. Nothing was refitted.",
    "reproduction": "A paper rerun as published. Its scores include LEAKY ones.",
    "audit": "What each common leak would add to the score. Its scores include LEAKY ones.",
}


def escape_markdown(text: str) -> str:
    """Return `text` as one line with no active Markdown or HTML link, image, tag or emphasis."""
    markup = r"[&<>\[\]`*\\|~#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\."
    return re.sub(markup, lambda match: f"&#{ord(match[0])};", " ".join(text.split()))


def format_paragraphs(texts: Iterable[str]) -> str:
    """Join the non-empty `texts` as escaped paragraphs, up to `MAX_DESCRIPTION_LENGTH`."""
    return "\n\n".join(escape_markdown(text) for text in texts if text)[:MAX_DESCRIPTION_LENGTH]


def describe_input(column: Column) -> str:
    """Describe the values that `column` accepts: its labels or its training range."""
    title = f"{column.title}: " if column.title != column.name else ""
    if column.kind != "number":
        return f"{title}one of {', '.join(map(repr, column.labels))}"
    zero_note = "; 0 counts as missing" if column.zero_is_missing else ""
    return f"{title}a number, from {column.low:.4g} to {column.high:.4g} in training{zero_note}"


def describe_model(model: RiskModel, summary: str) -> str:
    """Return `summary`, the outputs of `model`, and as many of its inputs as fit."""
    outcome = model.schema.outcome
    columns = model.schema.columns
    output_description = (
        f"It returns {outcome.describe_risk()}, {model.threshold.describe(model.calibrator)}, and "
        "flags. It needs all these columns; cells may be empty."
    )
    text = (
        "\n\n".join(filter(None, [summary[:1500], escape_markdown(output_description)[:600]]))
        + "\n"
    )
    for index, column in enumerate(columns):
        line = f"\n- **{escape_markdown(column.name)}**: {escape_markdown(describe_input(column))}"
        if len(text + line) > MAX_DESCRIPTION_LENGTH:
            return f"{text}\n- and {len(columns) - index:,} more, which the file MLmodel describes"
        text += line
    return text
