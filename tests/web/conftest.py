import os
import socket
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest


@pytest.fixture(scope="package", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    pytest.importorskip("selenium")
    from browser import PROGRAMS, find_programs, open_browser

    if not find_programs(request.param):
        pytest.skip(f"needs {' and '.join(names[0] for names in PROGRAMS[request.param])} on the PATH")
    with open_browser(request.param, tmp_path_factory.mktemp("downloads")) as page:
        yield page


@pytest.fixture
def page(browser, start_server, request):
    """No script may fail. Set AFFORDANT_SCREENSHOTS to a folder to keep a picture of how each test ends."""
    driver, first = browser.driver, browser.driver.current_window_handle
    browser.errors.clear()
    yield browser
    if folder := os.environ.get("AFFORDANT_SCREENSHOTS"):
        driver.save_screenshot(Path(folder, f"{request.node.name}.png"))
    for tab in set(driver.window_handles) - {first}:
        driver.switch_to.window(tab)
        driver.close()
    driver.switch_to.window(first)
    assert not browser.errors


@pytest.fixture(scope="package")
def service(fast):
    pytest.importorskip("fastapi")
    from affordant.web.service import Service

    return Service(fast)


@pytest.fixture
def client(service, tmp_path):
    from fastapi.testclient import TestClient

    from affordant.web.app import create_app
    from affordant.web.policy import Policy

    return TestClient(create_app(service, tmp_path / "work", Policy()), "http://localhost:8000")


@pytest.fixture(scope="package")
def filmed(tmp_path_factory):
    """A video in which a puppet's hand takes a box, one with no hand, and what sees such hands."""
    pytest.importorskip("av")
    import puppets

    from affordant.interaction.observer import Observer

    folder, observer, (hand, box) = tmp_path_factory.mktemp("videos"), Observer(), puppets.taking(puppets.BOX, (0, -60))
    observer.find_hands = puppets.find_hands
    taking = puppets.film(folder / "taking.mp4", puppets.frames([hand], [box]))
    return taking, puppets.film(folder / "nobody.mp4", puppets.frames([], [box[:4]])), observer


@pytest.fixture
def start_server(service, tmp_path):
    """Serves the workspace `tmp_path / "work"` from a thread, so that the model is loaded once. Gives the address."""
    uvicorn = pytest.importorskip("uvicorn")
    from affordant.web.app import create_app
    from affordant.web.policy import Policy

    @contextmanager
    def running(**policy):
        app = create_app(service, tmp_path / "work", Policy(**policy))
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=5))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            (thread := threading.Thread(target=server.run, args=([listener],))).start()
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
            server.should_exit = True
            thread.join()

    with ExitStack() as servers:
        yield lambda **policy: servers.enter_context(running(**policy))
