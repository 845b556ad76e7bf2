"""`affordant serve` on loopback: its overhead, its rate with 32 clients, and a click and a video on the page.

python benchmarks/serving.py [overhead] [crowd] [click] [video] [screenshot]
"""

import http.client
import json
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from io import BytesIO
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import psutil
from browser import Page, open_browser, wait
from common import AFFORDANT, DATA, median_times, print_table
from PIL import Image

import affordant
from affordant.io.sample import coffee
from affordant.parallel import in_order, usable_cores

CROWD_SECONDS = 15


class Client:
    """On the standard library, since the client shares the server's two cores."""

    def __init__(self, address: str) -> None:
        self._connection = http.client.HTTPConnection(address)

    def send(self, path: str, upload: tuple[bytes, dict] | None = None) -> object:
        self._connection.request("POST" if upload else "GET", path, *upload or ())
        answer = self._connection.getresponse()
        body = answer.read()
        assert answer.status == 200, body
        return json.loads(body)


def multipart(files) -> tuple[bytes, dict]:
    request = httpx.Request("POST", "/", files=files)
    return request.read(), {"Content-Type": request.headers["Content-Type"]}


@contextmanager
def server(*options, workspace: Path | None = None, **popen) -> Iterator[tuple[str, psutil.Popen]]:
    with TemporaryDirectory() as new:
        call = [*AFFORDANT, "serve", "--port", "0", "--workspace", workspace or new, *options]
        with psutil.Popen(call, stderr=subprocess.PIPE, text=True, **popen) as process:
            try:
                yield re.search(r"http://([^/]+)", process.stderr.readline())[1], process
            finally:
                if process.poll() is None:
                    process.terminate()


def photos(count: int) -> list[bytes]:
    found = []
    for path in sorted((DATA / "handles" / "images").iterdir())[:count]:
        Image.open(path).convert("RGB").resize((640, 480)).save(buffer := BytesIO(), "JPEG", quality=90)
        found.append(buffer.getvalue())
    return found


def overhead() -> None:
    rows, (photo,) = [], photos(1)
    for name in ("fast", "accurate"):
        with server("--model", name) as (address, _):
            model, client, upload = affordant.load(name), Client(address), multipart({"image": photo})
            jobs = {
                "python": lambda m=model: m.ground(photo).records(),
                "http": lambda c=client, u=upload: c.send("/v1/ground", u),
            }
            alone, served = median_times(jobs, rounds=7).values()
            rows.append((f"`{name}`", f"{alone:.1f} ms", f"{served:.1f} ms", f"{served / alone - 1:+.0%}"))
    print_table(("640 x 480 JPEG", "Python", "HTTP", "added"), rows)


def crowd() -> None:
    pictures, model = photos(64), affordant.load("fast", threads=1)
    uploads = [multipart({"image": ("image bytes", each)}) for each in pictures]

    def batch() -> tuple[list, float]:
        started = time.perf_counter()
        records = list(in_order(lambda each: model.ground(each).records(), pictures * 3, usable_cores()))
        return records, len(records) / (time.perf_counter() - started)

    expected, before = batch()
    with server("--model", "fast") as (address, _), ThreadPoolExecutor(32) as pool:
        started = time.perf_counter()

        def ask(first: int) -> list[bool]:
            client, right = Client(address), []
            for index in islice(cycle(range(len(uploads))), first, None):
                right.append(client.send("/v1/ground", uploads[index]) == expected[index])
                if time.perf_counter() > started + CROWD_SECONDS:
                    break
            return right

        clients = pool.map(ask, range(32))
        right = [each for answers in clients for each in answers]
        rate = len(right) / (time.perf_counter() - started)
    alone = (before + batch()[1]) / 2
    row = f"{rate:.1f} a second, {rate / alone:.0%} of a batch's {alone:.1f}", f"{sum(right)} of {len(right)}"
    print_table(("`fast`, 32 clients", "right answers"), [row])


@contextmanager
def page_of(*options) -> Iterator[tuple[Page, Path]]:
    """Chromium on a new server's page, and a folder for files."""
    with (
        server(*options) as (address, _),
        TemporaryDirectory() as folder,
        open_browser("chromium", Path(folder)) as page,
    ):
        page.open(f"http://{address}/")
        yield page, Path(folder)


_TIME_THE_NEXT_CLICK = """window.took = null;
addEventListener("pointerup", ({timeStamp}) => new MutationObserver((changes, observer) => {
    if (document.querySelector("[aria-busy=true]")) return;
    observer.disconnect();
    requestAnimationFrame(() => (window.took = performance.now() - timeStamp));
}).observe(document.querySelector("#examples"), {attributeFilter: ["aria-busy"], subtree: true}), {once: true})"""
_COUNT_FRAMES = """const frames = performance.getEntriesByType("resource").filter(({name}) => name.endsWith("frame"));
return 1000 * (frames.length - 2) / (frames.at(-1).responseEnd - frames[1].responseEnd)"""


def click() -> None:
    with page_of() as (page, _):
        page.press("Teach", "nav")
        page.type("#action", "open it\n")
        page.give(*sorted((DATA / "handles" / "images").iterdir())[:10])
        page.find("#examples canvas", index=9)
        times = []
        for index in range(20):
            page.settle()
            page.run(_TIME_THE_NEXT_CLICK)
            page.point(page.find("#examples canvas", index=index % 10), (0.5, 0.4 + 0.2 * (index // 10)))
            times.append(wait(lambda: page.run("return took")))
    row = "`accurate`, ten photos", f"{statistics.median(times):.0f} ms", f"{max(times):.0f} ms"
    print_table(("from a click to all heatmaps drawn", "median", "slowest of 20"), [row])


def video() -> None:
    rows = []
    for name in ("fast", "accurate"):
        with page_of("--model", name) as (page, _):
            page.give(DATA / "demonstrations" / "video" / "in-hand" / "cups.mp4")
            page.find(".scene")
            wait(lambda page=page: page.run("return document.querySelector('.player video').ended"))
            rows.append((f"`{name}`", f"{page.run(_COUNT_FRAMES):.0f}"))
    print_table(("`cups.mp4` on the Try screen", "frames shown a second"), rows)


def screenshot() -> None:
    """The README's picture: both screens, with the package's own samples."""
    with page_of() as (page, folder):
        page.resize((1100, 650))
        page.press("Try a sample")
        page.find(".scene")
        shots = [page.driver.get_screenshot_as_png()]
        page.resize((1100, 500))
        page.press("Teach", "nav")
        page.type("#action", "lift\n")
        views = {"cup": coffee(), "mirrored": coffee()[40:, :60:-1], "turned": np.rot90(coffee(), 2)}
        for name, view in views.items():
            Image.fromarray(view).save(folder / f"{name}.jpg")
        page.give(*(folder / f"{name}.jpg" for name in views))
        page.find("#examples canvas", index=2)
        page.point(page.find("#examples canvas"), (0.6, 0.69))
        page.find(".marks button")
        page.settle()
        shots.append(page.driver.get_screenshot_as_png())
    both = np.vstack([np.asarray(Image.open(BytesIO(each)).convert("RGB")) for each in shots])
    Image.fromarray(both).save(Path(__file__).parents[1] / "docs" / "page.jpg", quality=82)


if __name__ == "__main__":
    measures = (overhead, crowd, click, video)
    for part in [each for each in (*measures, screenshot) if each.__name__ in sys.argv] or measures:
        part()
