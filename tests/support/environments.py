"""Fresh virtual environments."""

import subprocess
import sys
from pathlib import Path

UV = (sys.executable, "-m", "uv")


def create_environment(directory, *requirements):
    """Create a virtual environment with `requirements`, and return its interpreter's path."""
    subprocess.run([*UV, "venv", "-q", "--python", sys.executable, directory], check=True)
    subprocess.run([*UV, "pip", "install", "-q", "--python", directory, *requirements], check=True)
    return Path(directory, "bin", "python").absolute()
