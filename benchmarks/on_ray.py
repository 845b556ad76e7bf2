"""`ground --object all` with depth on a Ray cluster of this machine: stopped, killed, and then as a run without it.

python benchmarks/on_ray.py
"""

import os
import secrets
import shutil
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from common import print_table
from resilience import contents, real_calls, run

NODE = {"node_ip_address": "127.0.0.1", "object_store_memory": 10**8}


@contextmanager
def local_cluster() -> Iterator:
    """On loopback. Its head has no CPUs, as an autoscaling cluster's has; `add_node(num_cpus=2, **NODE)` adds some."""
    settings = {
        "RAY_AUTH_TOKEN": secrets.token_hex(),  # or Ray would save one in the home folder
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Ray then takes this machine's address to be 127.0.0.1
    }
    with TemporaryDirectory() as folder, patch.dict(os.environ, settings, RAY_TMPDIR=folder):  # short, for sockets
        from ray.cluster_utils import Cluster

        # Even with no dashboard and no usage statistics, that server asks the clouds' metadata addresses where it is.
        with patch("ray._private.node.Node.start_api_server"):
            cluster = Cluster(initialize_head=True, head_node_args=NODE | {"num_cpus": 0, "include_dashboard": False})
        try:
            yield cluster
        finally:
            cluster.shutdown()


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, local_cluster() as started:
        call = ["all" if word == "cup" else word for word in real_calls(Path(scratch))["ground folder"]]
        here, expected = run(call, out := Path(scratch, "out")), contents(out)
        shutil.rmtree(out)
        started.add_node(num_cpus=2, **NODE)
        call += ["--ray", started.address]
        for stop, code, photos in ((signal.SIGINT, 130, 5), (signal.SIGKILL, -9, 14)):
            ended = run(call, out, stop=stop, is_due=lambda cpu, photos=photos: len(list(out.glob("*.ply"))) > photos)
            assert (ended.code, "Traceback" in ended.err) == (code, False), ended.err
        there = run(call, out)
        assert (there.code, there.out, contents(out)) == (0, here.out, expected), there.err
    print_table(("lines", "files, each the same as without Ray"), [(there.out.count("\n"), len(expected))])
