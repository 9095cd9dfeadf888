"""The store's URI and its reachability. This module avoids MLflow, which is slow to import."""

import os
import re
import socket
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

# Not lazy: importing it relies on a warning filter, which `catch_warnings` on the thread that
# dispatches fits can remove midway, so that urllib3 warns about SOCKS.
import requests

from diabetes.errors import StoreError, redact_credentials
from diabetes.settings.commands import Tracking

SQLITE_PREFIX = "sqlite:///"
SQLITE_URI = re.compile(SQLITE_PREFIX + r"(?P<path>.*?)(?P<query>\?\w+=[^/]*)?", re.DOTALL)
DEFAULT_PORTS = {"postgresql": 5432, "mysql": 3306, "mssql": 1433}
TIMEOUT_SECONDS = 4


def format_sqlite_uri(database: Path) -> str:
    """Return the URI of `database`. SQLAlchemy decodes `%` escapes, and ends the path at `?`."""
    return SQLITE_PREFIX + str(database).replace("%", "%25").replace("?", "%3F")


@dataclass(frozen=True, repr=False)
class Location:
    """A normalized tracking URI. `str` redacts its credentials."""

    uri: str

    @classmethod
    def from_settings(cls, tracking: Tracking) -> Location:
        """Use `tracking.uri`, or else MLFLOW_TRACKING_URI, or else ./mlflow.db."""
        uri = tracking.uri or os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE_PREFIX}mlflow.db"
        if match := SQLITE_URI.fullmatch(uri):
            path = Path(match["path"]).expanduser()
            if not path.parent.is_dir():  # an existing directory, as from $PWD, is not decoded
                path = Path(unquote(str(path)))
            return cls(format_sqlite_uri(path.resolve()) + (match["query"] or ""))
        if uri.startswith("file:") or ("://" not in uri and uri != "databricks"):
            raise StoreError(
                "The tracking URI must be a server, such as http://localhost:5000, or a database, "
                "such as sqlite:///directory/mlflow.db."
            )
        return cls(uri.rstrip("/"))

    def __str__(self) -> str:
        return redact_credentials(self.uri)

    @property
    def database(self) -> Path | None:
        """The path of a SQLite store; None for any other."""
        match = SQLITE_URI.fullmatch(self.uri)
        return Path(unquote(match["path"])) if match else None

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    def check_reachable(self) -> None:
        """Raise `StoreError` after `TIMEOUT_SECONDS`; MLflow's own retries would take minutes."""
        try:
            parts = urlsplit(self.uri)
            if self.is_server:
                requests.get(f"{self.uri}/health", timeout=TIMEOUT_SECONDS).close()
            elif parts.hostname and (
                port := parts.port or DEFAULT_PORTS.get(parts.scheme.split("+")[0])
            ):
                socket.create_connection((parts.hostname, port), TIMEOUT_SECONDS).close()
        except requests.exceptions.SSLError:
            return  # it is reachable, and MLflow has its own settings for certificates
        except OSError, ValueError:
            raise StoreError(
                f"The tracking server at {self} does not answer. Start it, or set tracking.uri."
            ) from None
