"""Isolation from the calling program's Hydra."""

from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig

from diabetes.config import Composer


def test_callers_hydra_state_is_preserved(working_directory):
    Path("theirs.yaml").write_text("seed: 7\n")
    with hydra.initialize_config_dir(str(working_directory), job_name="theirs", version_base="1.2"):
        before = repr(hydra.compose("theirs", return_hydra_config=True))  # with ${now} unresolved
        assert Composer("train", [working_directory]).compose_config([])["seed"] == 42
        assert repr(hydra.compose("theirs", return_hydra_config=True)) == before
        assert not HydraConfig.initialized()
