"""The real page in Chromium. Set AFFORDANT_SCREENSHOTS to a folder to keep pictures of it."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from toys import save

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

FLAGS = ["--disable-background-networking", "--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]


@pytest.fixture(scope="module")
def browser():
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not found:
        pytest.skip("needs chromium on the PATH")
    expect.set_options(timeout=20_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=found, args=FLAGS)


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(viewport={"width": 1100, "height": 760}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on(
        "request", lambda call: call.url.startswith(("http://127.0.0.1", "blob:", "data:")) or faults.append(call.url)
    )
    yield page
    page.close()
    assert not faults


def photograph(page, name):
    if folder := os.environ.get("AFFORDANT_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)


def pixels(canvas):
    return canvas.evaluate("canvas => canvas.toDataURL()")


def test_trying(serve, page, coffee, tmp_path):
    name = "<img src=x onerror=alert(1)>.tiff"
    (tmp_path / "broken.jpg").write_text("<html>")
    (tmp_path / "camera.txt").write_text("500 500 300 200")
    save(Image.fromarray(np.full((400, 600), 700, "u2")), tmp_path / "depth.png")
    with serve(tmp_path / "work", env=os.environ | {"AFFORDANT_TOKEN": "a secret"}) as address:
        page.goto(address)
        page.set_input_files("#files", [tmp_path / "broken.jpg", save(Image.fromarray(coffee), tmp_path / name)])
        expect(page.locator(".card h2")).to_have_text(name)
        expect(page.get_by_role("alert")).to_contain_text("broken.jpg: not an image")

        calls, before = [], pixels(page.locator("canvas"))
        page.on("request", lambda call: calls.append(call.url))
        page.locator(".chips button[aria-pressed=false]").first.press("Enter")
        assert (pixels(page.locator("canvas")) != before, calls) == (True, [])

        page.get_by_text("Add depth").click()
        page.get_by_label("Depth file").set_input_files(tmp_path / "depth.png")
        page.get_by_label("Camera file").set_input_files(tmp_path / "camera.txt")
        expect(page.locator(".facts")).to_contain_text("0.700) m")
        for button, start in (("Download JSON", b"[\n {"), ("Download picture", b"\x89PNG")):
            with page.expect_download() as download:
                page.get_by_text(button).click()
            assert download.value.path().read_bytes().startswith(start)

        page.evaluate("""async () => {
            const blob = await new Promise((done) => document.querySelector("canvas").toBlob(done));
            const data = new DataTransfer();
            data.items.add(new File([blob], "copy.png"));
            dispatchEvent(new ClipboardEvent("paste", { clipboardData: data }));
            document.body.dispatchEvent(new DragEvent("drop", { dataTransfer: data, bubbles: true }));
        }""")
        page.get_by_text("Use the webcam").click()
        page.get_by_text("Take a photo").click()
        page.get_by_text("Close", exact=True).click()
        expect(page.locator(".card")).to_have_count(4)
        photograph(page, "try")
        page.set_viewport_size({"width": 360, "height": 700})
        page.emulate_media(color_scheme="dark")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        photograph(page, "try-phone")
    assert not (tmp_path / "work").exists()


def test_teaching_saving_and_reloading(serve, page, coffee, tmp_path, cli):
    exif = Image.Exif()
    exif[274] = 6
    turned = save(Image.fromarray(coffee).rotate(90, expand=True), tmp_path / "phone.jpg", exif=exif)
    mirrored = save(Image.fromarray(coffee[:, ::-1]), tmp_path / "mirrored.jpg")
    first, second = page.locator("#examples canvas").first, page.locator("#examples canvas").last
    facts = page.locator("#examples .facts")
    with serve(tmp_path / "work") as address:
        page.goto(address)
        page.get_by_role("link", name="Teach").click()
        page.get_by_label("Action", exact=True).fill("<i>stir")
        page.set_input_files("#files", [turned, mirrored])
        expect(facts).to_have_text(["0 clicks"] * 2)
        before, box = pixels(second), first.bounding_box()
        first.click(position={"x": box["width"] * 0.6, "y": box["height"] * 0.69})
        expect(facts.last).to_contain_text("offered")
        assert pixels(second) != before
        (shape,) = json.loads(next((tmp_path / "work/examples").glob("phone*.json")).read_text())["shapes"]
        assert shape["points"][0] == pytest.approx([360, 276], abs=3)

        for key in ("ArrowUp", "Shift+Enter", "ArrowLeft", "Enter"):
            second.press(key)
        expect(facts.last).to_contain_text("2 clicks")
        page.get_by_text("Undo").click()
        expect(facts.last).to_contain_text("1 click ")
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_role("status")).to_contain_text("Saved")
        photograph(page, "teach")
        page.reload()
        expect(facts).to_contain_text(["1 click "] * 2)

    with serve(tmp_path / "work") as address:
        page.set_viewport_size({"width": 360, "height": 700})
        page.emulate_media(color_scheme="dark")
        page.goto(f"{address}#teach")
        expect(page.get_by_label("Action", exact=True)).to_have_value("<i>stir")
        expect(facts).to_contain_text(["1 click "] * 2)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        photograph(page, "teach-phone")
    record = json.loads(
        cli("ground", turned, "--model", tmp_path / "work/models/my-model", "--action", "<i>stir", "--json")[1]
    )
    assert record["present"]
    assert record["point"] == pytest.approx([360, 276], abs=40)
