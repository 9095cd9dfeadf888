"""Settings that say where a table is and what its columns mean."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from diabetes.settings.base import File, Names, Option, Settings, Text, convert_to_list

Subgroups = Annotated[tuple[Text | dict[str, list[float]], ...], BeforeValidator(convert_to_list)]
MissingCodes = Annotated[tuple[Text | dict[Text, Names], ...], BeforeValidator(convert_to_list)]


def _convert_to_mapping(value: Any) -> Any:
    """Accept a list of pairs, such as `[['Größe (cm)',height]]`, or None, as a mapping."""
    if value is None:
        return {}
    if isinstance(value, list) and all(isinstance(pair, list) and len(pair) == 2 for pair in value):
        return {str(key): item for key, item in value}
    return value


Role = Literal["site", "date"]
DateOrder = Literal["dmy", "mdy", "ymd"]
type ByName[Value] = Annotated[dict[Text, Value], BeforeValidator(_convert_to_mapping)]


def _validate_header_rows(value: object) -> object:
    if value is None or value is False:
        return value
    if (rows := convert_to_list(value)) and all(isinstance(row, int) and row >= 1 for row in rows):
        return rows
    raise ValueError("give the header's row number, counting from 1, or false if there is none")


def _validate_prevalence(value: object) -> object:
    if value is None or (isinstance(value, float) and 0 < value < 1):
        return value
    raise ValueError(
        "give the population's proportion of cases, between 0 and 1, as in 0.05 for 5%"
    )


HeaderRows = Annotated[
    Literal[False] | tuple[int, ...] | None, BeforeValidator(_validate_header_rows)
]


class Source(Settings):
    """The location of a table, and the keys that apply to both training and new data."""

    path: File | None = None
    sheet: Text | None = None
    encoding: str | None = None
    header: HeaderRows = None
    target: Text | None = None
    positive: Names = ()
    group: Literal[False] | Text | None = None
    copies: Literal["auto", True, False] = "auto"
    subgroups: Subgroups = ()
    prevalence: Annotated[float | None, BeforeValidator(_validate_prevalence)] = None


class NewTable(Source):
    """A table for a fitted model. `rename` and `recode` map its names and labels to the model's."""

    rename: ByName[Text] = {}
    recode: ByName[ByName[Text | None]] = {}
    representative: bool = False  # the table's proportion of cases is the population's

    @model_validator(mode="after")
    def _check_single_prevalence(self) -> Self:
        if self.representative and self.prevalence:
            raise ValueError(
                f"representative=true takes the prevalence from the table, which contradicts "
                f"prevalence={self.prevalence}: set only one"
            )
        return self


class Data(Source, Option):
    """A training table, and the roles and types of its columns."""

    classes: Names = ()
    predictors: Names = ()
    labels: Annotated[dict[Text, Text], BeforeValidator(lambda value: value or {})] = {}
    drop: Names = ()
    keep: Names = ()
    categorical: Names = ()
    missing: MissingCodes = ()
    zero_is_missing: Names = ()
    as_written: Names = ()
    ignore_case: Names = ()
    site: Text | None = None
    date: Text | None = None
    date_order: DateOrder | None = None
    allow_oversampled: bool = False
    allow_proxies: Names = ()  # strong predictors that are known at the time of prediction
