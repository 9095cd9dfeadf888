"""Estimators that block or crash in `fit`, for tests of signals and worker failures."""

import os
import time
from pathlib import Path

from sklearn.linear_model import LogisticRegression


class BlockingModel(LogisticRegression):
    """Creates the file `fitting-PID`, then blocks while the file `hold` exists."""

    def fit(self, X, y):
        Path(f"fitting-{os.getpid()}").touch()
        while Path("hold").exists():
            time.sleep(0.05)
        return super().fit(X, y)


class CrashingModel(LogisticRegression):
    """Exits its process if `C` is 13."""

    def fit(self, X, y):
        if self.C == 13:
            os._exit(9)
        return super().fit(X, y)
