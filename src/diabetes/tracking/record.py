"""A run as plain data: the record that is logged, and the run that is read back."""

import json
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from diabetes import __version__
from diabetes.caution import Caution
from diabetes.errors import redact_credentials
from diabetes.inference.model import FORMAT, RiskModel
from diabetes.tracking import descriptions

MANIFEST = "record.json"
TAG_PREFIX = "diabetes."
MAX_PARAM_LENGTH = 6000
MAX_TAG_LENGTH = 5000
TARGET_LEAKAGE_CODES = ("outcome_proxy", "missingness_proxy")
REPORT_FAILED_CODE = "report_failed"

type Metrics = Mapping[str, float | list[float]]  # a list is logged as one step per element


@dataclass(frozen=True)
class Header:
    """A run's name, kind, params and tags. Tag keys have no `TAG_PREFIX`."""

    name: str
    kind: str  # such as evaluation, validation, update, comparison or trial
    params: dict[str, object] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)

    @property
    def all_tags(self) -> dict[str, str]:
        """The tags as they are stored: prefixed, redacted, and with the format and version."""
        tags = {"format": str(FORMAT), "version": __version__, "kind": self.kind, **self.tags}
        if "sweep" in tags:
            tags["sweeps"] = tags["sweep"]  # later sweeps that reuse the run append their ids
        return {TAG_PREFIX + key: redact_credentials(value) for key, value in tags.items()}

    @property
    def all_params(self) -> dict[str, str]:
        """The params as they are stored: redacted strings of limited length."""
        return {
            key: redact_credentials(str(value))[:MAX_PARAM_LENGTH]
            for key, value in self.params.items()
        }


@dataclass(frozen=True)
class Record:
    """Everything to log for one run. It is staged on disk first, to survive a store failure."""

    header: Header
    metrics: Metrics
    files: dict[str, bytes]  # by artifact name
    model: RiskModel | None = None
    register: str | None = None  # the model's name in the registry
    summary: tuple[str, ...] = ()  # paragraphs for the run's description, the main result first
    children: Sequence[Record] = ()

    def write(self, directory: Path, run_id: str | None) -> None:
        """Write all but the model. The manifest is written last, and marks `directory` complete."""
        (directory / "artifacts").mkdir()
        for name, content in self.files.items():
            (directory / "artifacts" / name).write_bytes(content)
        header = self.header
        default_summary = (descriptions.KINDS.get(header.kind, ""), header.tags.get("verdict", ""))
        summary = [redact_credentials(text) for text in self.summary or default_summary]
        headline = descriptions.format_paragraphs(summary[:1])
        manifest = self._encode_values() | {
            "format": FORMAT,
            "run_id": run_id,
            "register": self.register,
            "description": descriptions.format_paragraphs(summary),
            "model_description": self.model and descriptions.describe_model(self.model, headline),
            "dataset": self._encode_dataset(),
            "children": [child._encode_values() for child in self.children],
        }
        (directory / MANIFEST).write_text(json.dumps(manifest))

    def _encode_values(self) -> dict[str, object]:
        timestamp = int(time.time() * 1000)
        metrics = [
            (key, float(value), timestamp, step)
            for key, values in self.metrics.items()
            for step, value in enumerate(values if isinstance(values, list) else [values])
            if math.isfinite(value)
        ]
        return {
            "name": self.header.name,
            "tags": self.header.all_tags,
            "params": self.header.all_params,
            "metrics": metrics,
        }

    def _encode_dataset(self) -> dict[str, str] | None:
        """Return the fields of MLflow's `Dataset`: a name, digest and columns, but no rows."""
        if "data" not in self.header.tags:
            return None
        params = self.header.all_params
        path = params.get("data.path")
        option = params.get("data", "file")
        dataset = {
            "name": "DataFrame" if option == "file" else option,
            "digest": self.header.tags["data"][:8],
            "source_type": "code",
            "source": json.dumps({"tags": {}}),
        }
        if path:
            source = json.dumps({"uri": path})
            dataset |= {"name": Path(path).name, "source_type": "local", "source": source}
        if self.model:
            columns = [
                {"name": column.name, "type": "double" if column.kind == "number" else "string"}
                for column in self.model.schema.columns
            ]
            dataset["schema"] = json.dumps({"mlflow_colspec": columns})
        if row_count := params.get("data.rows"):
            dataset["profile"] = json.dumps({"num_rows": int(row_count)})
        return dataset


@dataclass(frozen=True)
class Run:
    """A logged run's metadata, without its artifacts."""

    id: str
    name: str
    status: str
    params: dict[str, str]
    tags: dict[str, str]  # only this package's, without `TAG_PREFIX`
    metrics: dict[str, float]

    @classmethod
    def from_mlflow(cls, run: Any) -> Self:
        status = run.info.status if run.info.lifecycle_stage == "active" else "deleted"
        tags = strip_prefix(run.data.tags, TAG_PREFIX)
        return cls(
            run.info.run_id, run.info.run_name, status, run.data.params, tags, run.data.metrics
        )

    @classmethod
    def from_header(cls, run_id: str, header: Header, metrics: Metrics) -> Self:
        """Return the finished run that logging gives, without its multi-step metrics."""
        tags = strip_prefix(header.all_tags, TAG_PREFIX)
        scalars = {key: value for key, value in metrics.items() if not isinstance(value, list)}
        return cls(run_id, header.name, "FINISHED", header.all_params, tags, scalars)

    @property
    def is_readable(self) -> bool:
        """Whether this release knows the run's format."""
        return int(self.tags["format"]) <= FORMAT

    @property
    def cautions(self) -> list[Caution]:
        """One caution per code, with the messages of that code joined."""
        return [Caution(*item) for item in sorted(strip_prefix(self.tags, "caution.").items())]

    @property
    def has_target_leakage(self) -> bool:
        return any(caution.code in TARGET_LEAKAGE_CODES for caution in self.cautions)

    @property
    def has_report(self) -> bool:
        """False if rendering failed, and the run was logged without its report."""
        return f"caution.{REPORT_FAILED_CODE}" not in self.tags


def build_caution_tags(cautions: Sequence[Caution]) -> dict[str, str]:
    """Return one tag per caution code, so that runs can be filtered by it."""
    return {
        f"caution.{code}": " ".join(c.message for c in cautions if c.code == code)[:MAX_TAG_LENGTH]
        for code in {caution.code for caution in cautions}
    }


def strip_prefix[T](values: Mapping[str, T], prefix: str) -> dict[str, T]:
    """Return the items of `values` whose keys start with `prefix`, with it removed."""
    return {
        key.removeprefix(prefix): value for key, value in values.items() if key.startswith(prefix)
    }
