"""A real Ray cluster of two nodes, on loopback."""

import subprocess
import sys
import time
from contextlib import suppress

import pytest
from PIL import Image
from toys import save

pytest.importorskip("ray.data")
import psutil
from on_ray import NODE, local_cluster
from resilience import contents


@pytest.fixture(scope="module")
def cluster():
    with local_cluster() as started:
        yield started


@pytest.fixture
def address(cluster):
    if not cluster.worker_nodes:
        cluster.add_node(num_cpus=2, **NODE)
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
import os, sys, uuid
from affordant.cluster import in_order
from affordant.errors import OutputError

def unpack():
    def work(item, copy=uuid.uuid4()):
        if item == 39:
            raise OutputError("the disk is full")
        return os.getpid(), copy
    return work

class Work:
    def __reduce__(self):
        return unpack, ()

results = []
try:
    results += in_order(Work(), range(40), sys.argv[1])
except OutputError as error:
    print(len(results), len(set(results)) - len(dict(results)), error)
"""


def test_a_job_waits_for_a_worker_is_unpacked_once_in_each_and_keeps_its_error(cluster, request):
    call = [sys.executable, "-c", UNPACKINGS, cluster.address]
    with subprocess.Popen(call, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        if not cluster.worker_nodes:
            assert any("no CPUs yet" in line for line in run.stderr)
        request.getfixturevalue("address")
        out, err = run.communicate()
    assert (run.returncode, out.splitlines()[-1:]) == (0, ["39 0 the disk is full"]), err


def test_ground_gives_the_same_results_though_a_worker_is_killed(address, cli, coffee, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index in range(60):
        save(Image.fromarray(coffee[:, index:]), tmp_path / "in" / f"{index}.jpg")
    (tmp_path / "in/30.jpg").write_text("broken")
    call = ("ground", "in", "--model", "fast", "--action", "hold", "--object", "cup", "--json", "--coco", "--out")
    with subprocess.Popen(
        command(*call, "there", "--ray", address), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        while run.poll() is None and not (len(list(tmp_path.glob("there/*.jpg"))) > 3 and (workers := busy_workers())):
            time.sleep(0.05)
        assert run.poll() is None, run.stderr.read()
        workers[0].kill()
        out, err = run.communicate()
    assert (run.returncode, out) == cli(*call, "here")[:2]
    assert "in/30.jpg: not an image" in err
    here, there = (contents(tmp_path / name) for name in ("here", "there"))
    assert here == there
    assert "59 were there already" in cli(*call, "there")[2]


def test_prepare_gives_the_same_clips(address, cli, tmp_path):
    pytest.importorskip("embreex")
    from tabletop.recordings import Recording

    for subject in (0, 4):
        Recording(subject, "ball", "lift").write(tmp_path / "raw", 0)
    subprocess.run(command("prepare", "raw", "--out", "there", "--ray", address), cwd=tmp_path, check=True)
    assert cli("prepare", tmp_path / "raw", "--out", tmp_path / "here", "--workers", 1)[0] == 0
    here, there = (contents(tmp_path / name) for name in ("here", "there"))
    assert here == there
    assert len(here) > 10
