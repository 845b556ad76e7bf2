"""Stock Chromium or Firefox on the page, through Selenium, for the benchmark and the tests."""

import os
import shutil
import time
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from selenium import webdriver
from selenium.common import NoSuchElementException, StaleElementReferenceException
from selenium.webdriver import ActionChains
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.remote.webelement import WebElement

PROGRAMS = {
    "chromium": (("chromium", "chromium-browser", "google-chrome"), ("chromedriver",)),
    "firefox": (("firefox-esr", "firefox"), ("geckodriver",)),
}
DESKTOP, PHONE = (1280, 800), (360, 700)
PATIENCE = 60  # seconds
_CHROMIUM_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --use-fake-device-for-media-stream --use-fake-ui-for-media-stream"
)
_FIREFOX_SETTINGS = {
    "media.navigator.streams.fake": True,
    "media.navigator.permission.disabled": True,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "network.dns.disabled": True,  # it needs only 127.0.0.1
}
_DROP_ENTRIES = """const entry = ({name, fullPath, content, children}) => ({
    name, fullPath, isFile: !children, isDirectory: Boolean(children),
    file: (give) => give(new File([Uint8Array.fromBase64(content)], name)),
    createReader: () => ({readEntries: (give) => give(children.splice(0, 2).map(entry))}),
});
const items = [{kind: "file", webkitGetAsEntry: () => entry(arguments[0]), getAsFile: () => null}];
dispatchEvent(Object.assign(new Event("drop"), {dataTransfer: {types: ["Files"], items}}));
"""


def find_programs(name: str) -> list[str] | None:
    """The browser and its driver. With both given, Selenium downloads nothing and reports nothing."""
    found = [next(filter(None, map(shutil.which, names)), None) for names in PROGRAMS[name]]
    return found if all(found) else None


@contextmanager
def open_browser(name: str, downloads: Path) -> Iterator["Page"]:
    program, driver_program = find_programs(name)
    options = webdriver.ChromeOptions() if name == "chromium" else webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = program, True
    if name == "chromium":
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        options.arguments.extend([*_CHROMIUM_FLAGS.split(), *["--no-sandbox"] * is_root])
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
        driver = webdriver.Chrome(options, webdriver.ChromeService(driver_program))
    else:
        options.add_argument("-headless")
        options.preferences.update(_FIREFOX_SETTINGS | {"browser.download.dir": str(downloads)})
        driver = webdriver.Firefox(options, webdriver.FirefoxService(driver_program))
    with driver:
        yield Page(driver, name, downloads)


def wait(condition: Callable[[], object], show: Callable[[], object] = str):
    """Gives the condition's first true value. `show` describes the state if there is none."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        try:
            if value := condition():
                return value
        except (NoSuchElementException, StaleElementReferenceException):
            pass
        time.sleep(0.05)
    raise AssertionError(f"still not so after {PATIENCE} s: {show()}")


def _entry(path: Path, top: Path) -> dict:
    entry = {"name": path.name, "fullPath": f"/{path.relative_to(top).as_posix()}"}
    if path.is_dir():
        return entry | {"children": [_entry(each, top) for each in path.iterdir()]}
    return entry | {"content": b64encode(path.read_bytes()).decode()}


class Page:
    """Elements are named by CSS selectors, and only those that are showing count."""

    def __init__(self, driver: webdriver.Remote, browser: str, downloads: Path) -> None:
        self.driver, self.browser, self.downloads, self.errors = driver, browser, downloads, []
        driver.script.add_javascript_error_handler(lambda entry: self.errors.append(entry.text))

    def run(self, script: str, *arguments):
        return self.driver.execute_script(script, *arguments)

    def open(self, address: str, size: tuple[int, int] = DESKTOP) -> None:
        """In a new tab, which remembers nothing."""
        self.driver.switch_to.new_window("tab")
        self.resize(size)
        self.driver.get(address)

    def resize(self, size: tuple[int, int]) -> None:
        viewport = dict(zip(("width", "height"), size, strict=True))
        self.driver.browsing_context.set_viewport(context=self.driver.current_window_handle, viewport=viewport)

    def all(self, selector: str) -> list[WebElement]:
        return self.run(
            "return [...document.querySelectorAll(arguments[0])].filter((x) => x.checkVisibility())", selector
        )

    def texts(self, selector: str) -> list[str]:
        showing = "[...document.querySelectorAll(arguments[0])].filter((x) => x.checkVisibility())"
        return self.run(f"return {showing}.map((x) => x.textContent)", selector)

    def find(self, selector: str, text: str = "", index: int = 0) -> WebElement:
        """Waits for it."""
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter((x) => x.checkVisibility() && !x.disabled && x.textContent.includes(arguments[1]))[arguments[2]]"""
        return wait(lambda: self.run(script, selector, text, index), lambda: (selector, text, self.texts(selector)))

    def expect(self, selector: str, texts: list[str]) -> None:
        wait(lambda: self.texts(selector) == texts, lambda: (selector, texts, self.texts(selector)))

    def settle(self) -> None:
        wait(lambda: not self.all("[aria-busy=true]"), lambda: self.texts(".working"))

    def press(self, text: str, within: str = "") -> None:
        self._reveal(self.find(f"{within} :is(button, a, summary)", text)).click()

    def type(self, selector: str, text: str) -> None:
        """Over what the field holds."""
        self.run("arguments[0].focus(), arguments[0].select()", self.find(selector))
        self.keys(text)

    def keys(self, *keys: str, held: tuple[str, ...] = ()) -> None:
        actions = ActionChains(self.driver, duration=0)
        for key in held:
            actions.key_down(key)
        actions.send_keys(*keys)
        for key in held:
            actions.key_up(key)
        actions.perform()

    def give(self, *paths: Path, field: str = "#files") -> None:
        self.driver.find_element("css selector", field).send_keys("\n".join(map(str, paths)))

    def drop_folder(self, folder: Path) -> None:
        """Only Chromium's own protocol can drop a real one, so Firefox gets stand-ins for the folder's entries."""
        if self.browser != "chromium":
            self.run(_DROP_ENTRIES, _entry(folder, folder.parent))
            return
        data = {"items": [], "files": [str(folder)], "dragOperationsMask": 1}
        for kind in ("dragEnter", "dragOver", "drop"):
            self.driver.execute_cdp_cmd("Input.dispatchDragEvent", {"type": kind, "x": 99, "y": 300, "data": data})

    def point(self, canvas: WebElement, start, end=None, *, times: int = 1, pointer: str = "mouse") -> None:
        """Click, tap or drag. Places are fractions of the canvas."""
        box = self.run("return arguments[0].getBoundingClientRect().toJSON()", self._reveal(canvas))
        actions = ActionBuilder(self.driver, mouse=PointerInput(pointer, pointer), duration=0)

        def move(x: float, y: float):
            place = box["left"] + x * box["width"], box["top"] + y * box["height"]
            return actions.pointer_action.move_to_location(*map(round, place))

        for _ in range(times):
            move(*start).pointer_down()
            move(*end or start).pointer_up()
        actions.perform()

    def download(self, text: str) -> bytes:
        before = set(self.downloads.iterdir())
        self.press(text)
        new = wait(lambda: [x for x in set(self.downloads.iterdir()) - before if x.suffix in (".png", ".json")])
        return wait(new[0].read_bytes)

    def _reveal(self, element: WebElement) -> WebElement:
        self.run("arguments[0].closest('header') || arguments[0].scrollIntoView({block: 'nearest'})", element)
        return element
