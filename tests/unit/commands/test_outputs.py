"""Ownership of output files."""

import pytest

from diabetes.commands import outputs
from diabetes.errors import StoreError


def test_output_ownership_survives_a_directory_move(working_directory):
    outputs.write_outputs(
        working_directory / "old", {"a.csv": b"1", "figures/b.png": b"2"}, "export"
    )
    moved = (working_directory / "old").rename(working_directory / "new")
    outputs.write_outputs(moved, {"a.csv": b"3", "figures/b.png": b"4"}, "export")
    assert (moved / "figures/b.png").read_bytes() == b"4"
    (moved / "link.csv").symlink_to("nowhere")
    (moved / "copy.csv").write_bytes(b"3")
    for name, command in (("a.csv", "predict"), ("link.csv", "export"), ("copy.csv", "export")):
        with pytest.raises(StoreError, match=f"already has {name}"):
            outputs.write_outputs(moved, {name: b"5"}, command)
    assert (moved / "a.csv").read_bytes() == b"3"
