"""The fitted model, from raw rows to risk and decision.

This package is copied into every logged model, so that the model loads where the project is not
installed. It may import only NumPy, pandas, SciPy and its own modules. `serving` also imports
MLflow, which is what calls it, and `estimators` imports skops to load a user's own estimator.
"""

import os
from pathlib import Path

from .model import RiskModel


def _load_pyfunc(path: str) -> object:
    """Load the model stored at `path`. `mlflow.pyfunc.load_model` calls this entry point."""
    from .serving import PyfuncModel  # deferred: importing MLflow takes seconds

    # Otherwise MLflow prints the patient rows that do not match the signature.
    os.environ.setdefault("MLFLOW_DISABLE_SCHEMA_DETAILS", "true")
    return PyfuncModel(RiskModel.load(Path(path)))
