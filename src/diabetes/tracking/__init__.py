"""Storing runs and models in MLflow, and reading them back.

Import and call the modules that use MLflow inside `configure_mlflow`, as the entry points do.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from diabetes.environment import override_environment

# Nothing leaves the machine unless the user names a server, whatever the environment says.
PRIVACY_VARIABLES = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_RECORD_ENV_VARS_IN_MODEL_LOGGING": "false",
    # The run links that MLflow prints contain the URI's password.
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # MLflow would copy the working directory's lock file, which can name us, into the model.
    "MLFLOW_UV_AUTO_DETECT": "false",
}
# The user's own values take precedence over these.
DEFAULT_VARIABLES = {
    # MLflow logs a traceback for errors that it also raises, and that we report in one line.
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    # The default retries take minutes. Results that cannot be logged are saved to disk instead.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
}


@contextmanager
def configure_mlflow() -> Iterator[None]:
    """Set MLflow's environment variables for the duration of a block or a decorated function.

    MLflow reads `MLFLOW_DISABLE_TELEMETRY` on every call, so this also holds if the caller has
    already imported it.
    """
    defaults = {name: os.environ.get(name, value) for name, value in DEFAULT_VARIABLES.items()}
    with override_environment(defaults | PRIVACY_VARIABLES):
        yield
