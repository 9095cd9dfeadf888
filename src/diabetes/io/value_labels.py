"""Applying the value labels and missing-value codes that SPSS, Stata and R files declare."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from diabetes.errors import format_list
from diabetes.inference.cells import normalize_text
from diabetes.io.table import Table, from_frame
from diabetes.overrides import format_override

NONRESPONSE_LABEL = re.compile(
    r"""(?ix) [-\d\W]* (?:item\ |question\ |schedule\ )? (?:
        (?:do|does|did)(?:n.?t|\ not)\ (?:know|remember|recall|answer|apply)
      | (?:can.?t|can\ ?not)\ (?:say|remember|recall)
      | not\ (?:known|applicable|asked|answered|stated|recorded|available|sure|done|measured
               |ascertained|assessed|reported|collected|tested|obtained|specified|in\ universe)
      | no\ (?:answer|response|data|information)
      | refus\w* | prefer\w*\ not | unknown | unsure | inapplicable
      | (?:valid\ |legitimate\ )?skip(?:ped)?$
      | (?:missing(?:\ values?|\ data)?|declined(?:\ to\ \w+)?|blank|dk|n/?a|niu)
        (?=$|\ ?[/,(]|\ or\ )
      | wei(?:ß|ss)\ nicht | keine\ angabe | verweigert | unbekannt | trifft\ nicht\ zu
      | ne\ sai[ts]\ pas | inconnue? | non\ renseignée? | no\ sabe | no\ contesta | ns/n[cr]
      | desconocido | não\ sabe | ignorado | non\ s[ao] | weet\ niet | onbekend
    )\b"""
)
# A partly labelled variable is categorical if it has this many labels for each unlabelled value,
LABELS_PER_UNLABELLED_VALUE = 3
# or at least one label for each, and at most this fraction of rows is unlabelled.
MAX_UNLABELLED_FRACTION = 0.05


@dataclass(frozen=True)
class Variable:
    """A column with the metadata that a statistics package stores."""

    name: str
    values: pd.Series
    label: str | None = None
    value_labels: Mapping[Any, str] = field(default_factory=dict)
    missing_codes: Sequence[Any] = ()


def from_variables(variables: Sequence[Variable], notes: Sequence[str] = ()) -> Table:
    """Build a table from `variables`, with `notes` before its own.

    A variable whose value labels cover nearly all its values becomes a category. In any other
    numeric variable, a code with a label such as "Refused" is read as missing.
    """
    all_notes = list(notes)
    columns = []
    display_names = {}
    value_labels = {}
    missing_codes = {}
    unmasked_columns = {}
    for variable in variables:
        name = normalize_text(variable.name)
        if display_name := " ".join((variable.label or "").split()):
            display_names[name] = display_name
        labels = _deduplicate_labels(variable.value_labels)
        missing = list(variable.missing_codes)
        values = _downcast_to_integer(variable.values)
        if missing:
            values = values.mask(values.isin(missing))
        valid_labels = {code: label for code, label in labels.items() if code not in missing}
        counts = _count_values(values) if valid_labels else {}
        if _is_categorical(counts, valid_labels):
            values = _to_categorical(values, counts, valid_labels)
        elif valid_labels and pd.api.types.is_numeric_dtype(values):
            nonresponse = [code for code, label in valid_labels.items() if _is_nonresponse(label)]
            all_notes += _describe_labelled_numbers(name, counts, valid_labels, nonresponse)
            if nonresponse:
                unmasked_columns[name] = values
                values = values.mask(values.isin(nonresponse))
                missing += nonresponse
        if missing:
            missing_labels = [labels.pop(code) for code in missing if code in labels]
            missing_codes[name] = (*map(_format_code, missing), *missing_labels)
        if labels:
            value_labels[name] = {_format_code(code): label for code, label in labels.items()}
        columns.append(values.rename(name))
    table = from_frame(pd.concat(columns, axis=1) if columns else pd.DataFrame())
    as_written = table.as_written.copy(deep=False)
    for name, values in unmasked_columns.items():
        as_written[name] = values
    return replace(
        table,
        as_written=as_written,
        notes=(*all_notes, *table.notes),
        labels=display_names,
        value_labels=value_labels,
        missing_codes=missing_codes,
    )


def _count_values(values: pd.Series) -> dict[Any, int]:
    return {value: count for value, count in values.value_counts().items() if value != ""}


def _is_nonresponse(label: str) -> bool:
    return NONRESPONSE_LABEL.match(label) is not None


def _is_categorical(counts: Mapping[Any, int], labels: Mapping[Any, str]) -> bool:
    """Return whether `labels` name categories, rather than special points on a numeric scale."""
    unlabelled_counts = [count for value, count in counts.items() if value not in labels]
    if not unlabelled_counts:
        return bool(counts)
    answer_codes = {code for code, label in labels.items() if not _is_nonresponse(label)}
    if len(answer_codes) < 2 or answer_codes.isdisjoint(counts):
        return False
    if len(answer_codes) >= LABELS_PER_UNLABELLED_VALUE * len(unlabelled_counts):
        return True
    is_rare = sum(unlabelled_counts) <= MAX_UNLABELLED_FRACTION * sum(counts.values())
    return is_rare and len(answer_codes) >= len(unlabelled_counts)


def _to_categorical(
    values: pd.Series, counts: Mapping[Any, int], labels: Mapping[Any, str]
) -> pd.Series:
    """Replace codes with labels. An unlabelled code is its own level."""
    levels = dict(labels)
    for code in counts.keys() - labels.keys():
        text = _format_code(code)
        levels[code] = f"{text} (no label)" if text in labels.values() else text
    return values.astype(object).map(levels).astype("category")


def _describe_labelled_numbers(
    name: str, counts: Mapping[Any, int], labels: Mapping[Any, str], nonresponse: Sequence[Any]
) -> list[str]:
    """Return notes on how the labelled codes that occur in a numeric variable are read."""

    def format_codes(codes: Sequence[Any]) -> str:
        return format_list(f"{_format_code(code)} ({labels[code]})" for code in codes)

    notes = []
    if masked := [code for code in nonresponse if code in counts]:
        notes.append(f"In '{name}', these codes are read as missing: {format_codes(masked)}.")
    if retained := [code for code in labels if code in counts and code not in nonresponse]:
        override = format_override("data.missing", [{name: list(map(_format_code, retained))}])
        notes.append(
            f"In '{name}', these labelled codes are read as numbers: {format_codes(retained)}. "
            f"If they mean that the value is missing, set {override}."
        )
    return notes


def _downcast_to_integer(values: pd.Series) -> pd.Series:
    """Return `values` as integers if all are: an id written back as 13.0 would not join with 13."""
    if values.dtype.kind != "f" and pd.api.types.infer_dtype(values) != "integer":
        return values
    present = values.dropna()
    is_integer = (present % 1 == 0) & (present.abs() < 2**63)
    return values.astype("Int64") if is_integer.all() else values


def _deduplicate_labels(value_labels: Mapping[Any, str]) -> dict[Any, str]:
    """Return a distinct label for each code, adding the code to shared or empty labels."""
    labels = {
        code: normalize_text(label) or _format_code(code) for code, label in value_labels.items()
    }
    label_counts = Counter(labels.values())
    return {
        code: label if label_counts[label] == 1 else f"{label} ({_format_code(code)})"
        for code, label in labels.items()
    }


def _format_code(code: Any) -> str:
    return code if isinstance(code, str) else str(code).removesuffix(".0")
