import os
import subprocess
import sys
from ctypes.util import find_library
from importlib.util import find_spec
from pathlib import Path

import pytest


@pytest.mark.skipif(not (find_spec("mujoco") and find_library("OSMesa")), reason="needs MuJoCo and libosmesa6")
def test_the_renderer_of_scans():
    """In a process of its own: once OSMesa is loaded, importing PyTorch's compiler crashes."""
    command = [sys.executable, "-m", "pytest", "-q", str(Path(__file__).with_name("scans_checks.py"))]
    done = subprocess.run(command, env=os.environ | {"MUJOCO_GL": "osmesa"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
