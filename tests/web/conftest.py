import re
import subprocess
import sys
from contextlib import contextmanager

import pytest


@pytest.fixture(scope="session")
def serve():
    """Starts the real command on a free loopback port, and gives its address."""
    pytest.importorskip("fastapi")

    @contextmanager
    def start(workspace, *options, env=None):
        call = [sys.executable, "-m", "affordant", "serve", "--model", "fast", "--port", "0", "--workspace", workspace]
        with subprocess.Popen([*call, *options], stderr=subprocess.PIPE, text=True, env=env) as server:
            try:
                yield re.search(r"http://\S+", server.stderr.readline())[0]
            finally:
                server.terminate()

    return start
