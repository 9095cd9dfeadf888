"""The benchmarks. They import MLflow outside any command, so its variables are set here first."""

import os

from diabetes.tracking import DEFAULT_VARIABLES, PRIVACY_VARIABLES

os.environ.update(DEFAULT_VARIABLES | PRIVACY_VARIABLES)
