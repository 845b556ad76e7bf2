"""A real Ray cluster of two nodes, on loopback."""

import secrets
import subprocess
import sys
import time
from contextlib import suppress
from tempfile import TemporaryDirectory

import pytest
from PIL import Image
from toys import save

pytest.importorskip("ray.data")
import psutil

NODE = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 10**8}


@pytest.fixture(scope="module")
def cluster():
    """Its head has no CPUs, as an autoscaling cluster's has."""
    with pytest.MonkeyPatch.context() as patch, TemporaryDirectory() as folder:  # socket paths must be short
        patch.setenv("RAY_TMPDIR", folder)
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())  # or Ray would save one in the home folder
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Ray then takes this machine's address to be 127.0.0.1
        from ray.cluster_utils import Cluster

        started = Cluster(initialize_head=True, head_node_args=NODE | {"num_cpus": 0, "include_dashboard": False})
        try:
            yield started
        finally:
            started.shutdown()


@pytest.fixture
def address(cluster):
    if not cluster.worker_nodes:
        cluster.add_node(**NODE | {"num_cpus": 2})
    return cluster.address


def command(*arguments):
    return [sys.executable, "-m", "affordant", *map(str, arguments)]


def busy_workers():
    """Ray names a worker after its task. Only this test's own cluster descends from this process."""
    found = []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            found += [child] * "".join(child.cmdline()).startswith("ray::MapBatches")
    return found


UNPACKINGS = """
import sys
from affordant.cluster import in_order

class Work:
    def __reduce__(self):
        return eval, ("(lambda copy: lambda item: (__import__('os').getpid(), copy))(__import__('uuid').uuid4())",)

results = set(in_order(Work(), range(40), sys.argv[1]))
print(len(results) - len(dict(results)))
"""


def test_a_job_waits_for_the_first_worker_and_each_unpacks_it_once(cluster, request):
    call = [sys.executable, "-c", UNPACKINGS, cluster.address]
    with subprocess.Popen(call, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        if not cluster.worker_nodes:
            assert any("no CPUs yet" in line for line in run.stderr)
        request.getfixturevalue("address")
        out, err = run.communicate()
    assert (run.returncode, out.splitlines()[-1:]) == (0, ["0"]), err


def test_ground_gives_the_same_results_though_a_worker_is_killed(address, cli, coffee, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index in range(120):
        save(Image.fromarray(coffee[:, index:]), tmp_path / "in" / f"{index}.jpg")
    (tmp_path / "in/50.jpg").write_text("broken")
    call = ("ground", "in", "--model", "fast", "--action", "hold", "--object", "cup", "--json", "--out")
    with subprocess.Popen(
        command(*call, "there", "--ray", address), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        while run.poll() is None and not (len(list(tmp_path.glob("there/*.jpg"))) > 8 and (workers := busy_workers())):
            time.sleep(0.05)
        assert run.poll() is None, run.stderr.read()
        workers[0].kill()
        out, err = run.communicate()
    assert (run.returncode, out) == cli(*call, "here")[:2]
    assert "in/50.jpg: not an image" in err
    here, there = ({p.name: p.read_bytes() for p in (tmp_path / name).glob("[0-9]*")} for name in ("here", "there"))
    assert here == there
    assert "119 were there already" in cli(*call, "there")[2]


def test_prepare_gives_the_same_clips(address, cli, tmp_path):
    pytest.importorskip("embreex")
    from tabletop.recordings import Recording

    for subject in (0, 4):
        Recording(subject, "ball", "lift").write(tmp_path / "raw", 0)
    subprocess.run(command("prepare", "raw", "--out", "there", "--ray", address), cwd=tmp_path, check=True)
    assert cli("prepare", tmp_path / "raw", "--out", tmp_path / "here", "--workers", 1)[0] == 0
    here, there = (
        {p.relative_to(root): p.read_bytes() for p in root.rglob("*.*") if p.suffix != ".npz"}
        for root in (tmp_path / "here", tmp_path / "there")
    )
    assert here == there
    assert len(here) > 10
