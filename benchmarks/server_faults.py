"""`affordant serve` on loopback with 32 clients on every kind of route, killed while it is taught, and on a full disk.

    python benchmarks/server_faults.py [crowd] [kills] [disk=FOLDER]

FOLDER is as for resilience.py, and is the server's workspace and its place for temporary files.
"""

import json
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count, cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
from common import DATA, print_table
from resilience import contents, filled
from serving import server

CLIENTS, ROUNDS = 32, 4
TABLES = sorted(DATA.glob("tabletops/realsense-*/color/*"))
FRAMES = sorted(DATA.glob("rgbd/realsense-clip/color/*"), key=lambda path: int(path.stem))[:4]
VIDEO = DATA / "demonstrations/video/table/task5-1.mp4"


@contextmanager
def connected(workspace: Path | None = None, scratch: Path | None = None) -> Iterator[tuple[httpx.Client, object]]:
    env = os.environ | ({"TMPDIR": str(scratch)} if scratch else {})
    hears_ctrl_c = partial(signal.signal, signal.SIGINT, signal.default_int_handler)
    with (
        server("--model", "fast", workspace=workspace, env=env, preexec_fn=hears_ctrl_c) as (address, process),
        httpx.Client(base_url=f"http://{address}/v1/", timeout=900, trust_env=False) as client,
    ):
        yield client, process


def post(client: httpx.Client, route: str, **fields) -> httpx.Response:
    files = {name: (each.name, each.read_bytes()) for name, each in fields.items() if isinstance(each, Path)}
    return client.post(route, files=files, data={name: fields[name] for name in fields.keys() - files})


def crowd() -> None:
    """Each answer must be the one that the same question got alone."""
    with connected() as (client, process), ThreadPoolExecutor(CLIENTS) as pool:
        keys = count()

        def ask(route: str, **fields) -> bytes:
            return post(client, route, **fields).raise_for_status().content

        def play() -> list[bytes]:
            first, follow = {"at": "450,400"}, partial(ask, "page/frame", stream=next(keys))
            return [follow(image=each, **first if each == FRAMES[0] else {}) for each in FRAMES]

        def with_depth(route: str, photo: Path, **fields) -> Callable[[], bytes]:
            depth, camera = photo.parents[1] / f"depth/{photo.stem}.png", photo.parents[1] / "camera.json"
            return partial(ask, route, image=photo, depth=depth, camera=camera, **fields)

        questions = [play] * 12 + [with_depth("grasp", photo) for photo in TABLES[:6]]
        questions += [with_depth("ground", photo, object="all") for photo in TABLES[5:]]
        questions += [with_depth("page/scene", photo, object="cup") for photo in TABLES[3:8]]
        questions += [partial(ask, "recognize", clip=VIDEO), partial(ask, "teach/videos", video=VIDEO, action="open")]
        questions += [partial(ask, "teach/photos", image=TABLES[0])]
        alone, right, health, memory = {each: each() for each in dict.fromkeys(questions)}, [], [], []
        assert len(questions) == CLIENTS
        for _ in range(ROUNDS):
            answers = [pool.submit(each) for each in questions]
            while not all(each.done() for each in answers):
                health.append(client.get(client.base_url.join("/healthz")).elapsed.total_seconds())
                time.sleep(0.2)
            right += [answer.result() == alone[each] for each, answer in zip(questions, answers, strict=True)]
            memory.append(f"{process.memory_info().rss / 1e6:.0f}")
    row = f"{sum(right)} of {len(right)}", f"{1000 * max(health):.0f} ms", ", ".join(memory)
    print_table(("right answers", "slowest `/healthz`", "MB after each round"), [row])


def marks(client: httpx.Client) -> set[str]:
    listing = client.get("teach").json()
    assert not listing["problems"] and not any(photo["problems"] for photo in listing["photos"]), listing
    return {json.dumps(mark["shape"]) for photo in listing["photos"] for mark in photo["marks"]}


def mark(client: httpx.Client, photo: str, random: np.random.Generator) -> httpx.Response:
    return client.post(
        "teach/marks", json={"photo": photo, "action": "tap", "points": [random.uniform(9, 400, 2).tolist()]}
    )


def save(client: httpx.Client) -> httpx.Response:
    return client.post("teach/save", json={"name": "mine", "overwrite": True})


def kills(stops: int = 4) -> None:
    """Whatever was answered before a kill or a Ctrl-C must be there after it, and nothing else left lying."""
    random, answered = np.random.default_rng(0), set()

    def keep_marking(client: httpx.Client, photo: Path) -> None:
        with suppress(httpx.TransportError):
            (added,) = post(client, "teach/photos", image=photo).json()["photos"]
            while True:
                (edit,) = mark(client, added, random).json()
                answered.add(json.dumps(edit["new"]))
                time.sleep(0.3)

    def keep_asking(ask: Callable[[], httpx.Response]) -> None:
        with suppress(httpx.TransportError):
            while True:
                assert (answer := ask()).status_code == 200 or "nothing to save" in answer.text, answer.text

    with TemporaryDirectory() as workspace, TemporaryDirectory() as scratch:
        places = Path(workspace), Path(scratch)
        for stop in islice(cycle((signal.SIGINT, signal.SIGKILL)), stops):
            with connected(*places) as (client, process), ThreadPoolExecutor() as pool:
                assert answered <= marks(client)
                video, due = partial(post, client, "teach/videos", video=VIDEO, action="open"), random.uniform(1, 5)
                tabs = [pool.submit(keep_marking, client, photo) for photo in TABLES[:2]]
                tabs += [pool.submit(keep_asking, each) for each in (video, partial(save, client))]
                due += process.cpu_times().user
                while process.cpu_times().user < due:
                    time.sleep(0.05)
                process.send_signal(stop)
                assert "Traceback" not in (log := process.stderr.read()), log
                for tab in tabs:
                    tab.result()
            contents(places[0], "[!.]*")  # each is whole
        with connected(*places) as (client, _):
            assert answered <= marks(client)
            post(client, "teach/videos", video=VIDEO, action="open").raise_for_status()
            mark(client, client.get("teach").json()["photos"][0]["id"], random).raise_for_status()
            save(client).raise_for_status()
        assert not (left := [*places[0].rglob(".*"), *places[1].iterdir()]), left
    print_table(("kills and Ctrl-Cs", "marks answered, all kept"), [(stops, len(answered))])


def full_disk(disk: Path) -> None:
    """Each write must be refused with its cause and change nothing, and work once there is room."""
    random, large = np.random.default_rng(0), DATA / "bags/realsense-viewer.bag"
    with connected(disk / "work", disk) as (client, _):
        (photo,) = post(client, "teach/photos", image=TABLES[0]).json()["photos"]
        writes = {
            "a mark": partial(mark, client, photo, random),
            "a model": partial(save, client),
            "a photo": partial(post, client, "teach/photos", image=TABLES[1]),
            "a video": partial(post, client, "page/playable", video=VIDEO),
            "a large upload": partial(client.post, "page/kind", files={"file": large.read_bytes() * 2}),
        }
        for name in ("a mark", "a model", "a large upload"):  # Python picks its temporary folder at its first use
            writes[name]().raise_for_status()
        before = contents(disk)
        with filled(disk, 0):
            answers = {name: write() for name, write in writes.items()}
            post(client, "ground", image=TABLES[0], model="mine").raise_for_status()
        assert contents(disk) == before
        for name, answer in answers.items():
            assert (answer.status_code, "No space left" in answer.text) == (409, True), (name, answer.text[:200])
            writes[name]().raise_for_status()
    print_table(("on a full disk", "409"), [(name, answer.json()["detail"]) for name, answer in answers.items()])


if __name__ == "__main__":
    for word in sys.argv[1:] or ("crowd", "kills"):
        name, _, folder = word.partition("=")
        {"crowd": crowd, "kills": kills, "disk": partial(full_disk, Path(folder))}[name]()
