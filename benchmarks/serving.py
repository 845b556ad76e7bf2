"""`affordant serve` on loopback: its overhead, 32 clients for a minute, and a click on the Teach page.

python benchmarks/serving.py [overhead] [crowd] [click] [screenshot]
"""

import http.client
import json
import re
import shutil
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
from common import AFFORDANT, DATA, median_times, print_table
from PIL import Image

import affordant
from affordant.io.sample import coffee
from affordant.parallel import in_order, usable_cores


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
def server(*options) -> Iterator[tuple[str, psutil.Process]]:
    with TemporaryDirectory() as workspace:
        call = [*AFFORDANT, "serve", "--port", "0", "--workspace", workspace, *options]
        with subprocess.Popen(call, stderr=subprocess.PIPE, text=True) as process:
            try:
                yield re.search(r"http://([^/]+)", process.stderr.readline())[1], psutil.Process(process.pid)
            finally:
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
        records = list(in_order(lambda each: model.ground(each).records(), pictures * 5, usable_cores()))
        return records, len(records) / (time.perf_counter() - started)

    expected, before = batch()
    with server("--model", "fast") as (address, process), ThreadPoolExecutor(32) as pool:
        started, health, memory, probe = time.perf_counter(), [], [], Client(address)

        def ask(first: int) -> list[bool]:
            client, right = Client(address), []
            for index in islice(cycle(range(len(uploads))), first, None):
                right.append(client.send("/v1/ground", uploads[index]) == expected[index])
                if time.perf_counter() > started + 60:
                    break
            return right

        clients = pool.map(ask, range(32))
        while (asked := time.perf_counter()) < started + 60:
            probe.send("/healthz")
            health.append(time.perf_counter() - asked)
            memory.append(process.memory_info().rss / 1e6)
            time.sleep(0.2)
        right = [each for answers in clients for each in answers]
        rate = len(right) / (time.perf_counter() - started)
    alone = (before + batch()[1]) / 2
    row = f"{rate:.1f} a second, {rate / alone:.0%} of a batch's {alone:.1f}", f"{sum(right)} of {len(right)}"
    row += f"{1000 * max(health[1:]):.0f} ms", f"{memory[len(memory) // 6]:.0f} MB, {memory[-1]:.0f} MB"
    print_table(("`fast`, 32 clients", "right answers", "slowest `/healthz`", "memory at 10 s and 60 s"), [row])


@contextmanager
def page_of(address: str, **options):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(**options)
        page.goto(f"http://{address}/")
        yield page


_TIME_A_CLICK = """(index) => new Promise((done) => {
    const canvas = document.querySelectorAll("#examples canvas")[index], box = canvas.getBoundingClientRect();
    const started = performance.now(), waiting = new Set(document.querySelectorAll("#examples .facts"));
    new MutationObserver((changes, observer) => {
        changes.forEach((change) => waiting.delete(change.target));
        if (!waiting.size) observer.disconnect(), requestAnimationFrame(() => done(performance.now() - started));
    }).observe(document.querySelector("#examples"), { childList: true, subtree: true });
    const middle = { clientX: box.left + box.width / 2, clientY: box.top + box.height / 2 };
    canvas.dispatchEvent(new MouseEvent("click", middle));
})"""


def click() -> None:
    with server() as (address, _), page_of(address) as page:
        page.click("text=Teach")
        page.fill("#action", "open it")
        page.set_input_files("#files", sorted((DATA / "handles" / "images").iterdir())[:10])
        page.locator("#examples .facts").nth(9).filter(has_text="clicks").wait_for()
        times = [page.wait_for_timeout(300) or page.evaluate(_TIME_A_CLICK, index % 10) for index in range(20)]
    row = "`accurate`, ten photos", f"{statistics.median(times):.0f} ms", f"{max(times):.0f} ms"
    print_table(("from a click to all heatmaps drawn", "median", "slowest of 20"), [row])


def screenshot() -> None:
    """The README's picture."""
    with (
        server() as (address, _),
        page_of(address, viewport={"width": 1000, "height": 300}) as page,
        TemporaryDirectory() as folder,
    ):
        page.click("text=Teach")
        page.fill("#action", "stir")
        views = {"cup": coffee(), "mirrored": coffee()[40:, :80:-1], "turned": np.rot90(coffee(), 2)}
        for name, view in views.items():
            Image.fromarray(view).save(Path(folder, f"{name}.jpg"))
        page.set_input_files("#files", [Path(folder, f"{name}.jpg") for name in views])
        page.locator("#examples .facts").nth(2).filter(has_text="clicks").wait_for()
        page.locator("canvas").first.click(position={"x": 172, "y": 132})
        page.locator("#examples .facts").nth(2).filter(has_text="offered").wait_for()
        page.screenshot(path=Path(__file__).parents[1] / "docs" / "page.jpg", full_page=True, quality=85)


if __name__ == "__main__":
    for part in [each for each in (overhead, crowd, click, screenshot) if each.__name__ in sys.argv] or (
        overhead,
        crowd,
        click,
    ):
        part()
