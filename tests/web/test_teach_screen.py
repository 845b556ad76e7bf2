"""The Teach screen, in each browser."""

import json

import pytest
from PIL import Image
from toys import save

pytest.importorskip("selenium")
from browser import PHONE, wait
from selenium.webdriver import Keys

SPOON, CTRL = (0.6, 0.69), (Keys.CONTROL,)


def stored(tmp_path):
    """Each mark's label and kind, in all files."""
    files = sorted((tmp_path / "work/examples").glob("*.json"))
    return [(each["label"], each["shape_type"]) for file in files for each in json.loads(file.read_text())["shapes"]]


def test_teaching_saving_and_using_the_model(page, start_server, coffee, tmp_path):
    exif, name = Image.Exif(), "<i>чашка кофе на столе, снятая телефоном поздним утром в понедельник.jpg"
    exif[274] = 6
    turned = save(Image.fromarray(coffee).rotate(90, expand=True), tmp_path / name, exif=exif)
    mirrored = save(Image.fromarray(coffee[:, ::-1]), tmp_path / "mirrored.jpg")
    (tmp_path / "broken.jpg").write_text("<html>")
    page.open(start_server())
    page.press("Teach", "nav")
    page.give(turned, mirrored, tmp_path / "broken.jpg")
    page.find("#uploads .problem", "broken.jpg: not an image")
    page.expect("#examples h2", [name, "mirrored.jpg"])

    page.point(page.find("#examples canvas"), SPOON, times=2)
    page.type("dialog input", "<i>Whisk it" + Keys.ENTER)
    page.find(".example .facts", "<i>whisk it: offered", index=1)
    (shape,) = json.loads(next((tmp_path / "work/examples").glob("*.json")).read_text())["shapes"]
    assert shape["points"][0] == pytest.approx([360, 276], abs=3)
    page.type("#action", "never" + Keys.ENTER)
    page.find("#examples canvas", index=1).send_keys(Keys.UP, Keys.SHIFT, Keys.ENTER)
    page.expect(".marks button", ["not it 1 ✕"])

    page.point(page.find("#save"), (0.5, 0.5), times=2)
    page.type("dialog input", "my scissors v1.0" + Keys.ENTER)
    report = page.find(".notice", "Saved my scissors v1.0, but left out").text
    assert ("never: all of its clicks are negative" in report, "%" in report) == (True, False)
    page.press("Try", "nav")
    page.give(mirrored)
    page.find(".actions", "<i>whisk it")
    page.press("25 actions")
    assert (page.texts(".taught"), page.find("#model").get_property("value")) == (["<i>whisk it"], "my scissors v1.0")
    page.keys(Keys.ESCAPE)
    page.find("#model").send_keys("fast")
    wait(lambda: "whisk" not in page.find(".actions", "hold").text)

    page.press("Teach", "nav")
    page.resize(PHONE)
    next((tmp_path / "work/examples").glob("mirrored*.jpg")).unlink()
    page.driver.refresh()
    page.find("#examples .problem", "mirrored.jpg: is missing")
    page.press("whisk", "#actions")
    page.find(".example .facts", "offered")
    page.run("scrollTo(0, 9999)")
    edges = "return [document.querySelector('#save').getBoundingClientRect().top, document.body.scrollWidth]"
    assert [0 < each <= PHONE[0] for each in page.run(edges)] == [True] * 2


def test_teaching_from_a_video_and_correcting_it(page, start_server, filmed, tmp_path, monkeypatch):
    taking, nobody, observer = filmed
    monkeypatch.setattr("affordant.web.clips.Clips.observer", observer)
    page.open(f"{start_server()}#teach")
    page.give(nobody, taking)
    page.type("dialog input", "lift" + Keys.ENTER)
    page.find(".example .facts", "A hand takes")
    assert page.texts("#uploads .problem") == ["nobody.mp4: no hand is seen in it"]
    (file,) = (tmp_path / "work/examples").glob("taking*.json")
    assert json.loads(file.read_text())["shapes"][0]["points"][0] == pytest.approx((172, 118), abs=14)

    page.press("contact 1", ".marks")
    page.point(page.find("#examples canvas"), (130 / 480, 110 / 272))
    page.find(".marks button", "click")
    corrected = stored(tmp_path)
    page.give(taking)
    page.press("Save")
    page.press("Save", "dialog")
    page.find(".notice", "lift: 1 photo")
    page.expect("#uploads h2", ["nobody.mp4"])
    assert (stored(tmp_path), ("lift", "circle") in corrected) == (corrected, False)


def test_marks_actions_and_undo_in_two_tabs(page, start_server, coffee, tmp_path):
    address = f"{start_server()}#teach"
    page.open(address)
    page.give(save(Image.fromarray(coffee), tmp_path / "cup.jpg"))
    canvas, first_tab = page.find("#examples canvas"), page.driver.current_window_handle
    page.type("#action", "stir")
    page.point(canvas, SPOON)
    page.expect("#actions button", ["stir · 1"])
    page.type("#action", "lift")
    page.point(canvas, (0.3, 0.6), (0.42, 0.78))
    page.expect("#actions button", ["lift · 1", "stir · 1"])
    page.keys("z", held=CTRL)
    page.expect("#actions button", ["lift · 0", "stir · 1"])
    page.point(canvas, (0.37, 0.7))
    page.expect(".marks button", ["click 1 ✕"])
    assert (stored(tmp_path), page.find("#action").get_property("value")) == (
        [("stir", "point"), ("lift", "point")],
        "",
    )

    page.open(address)
    page.expect(".marks button", ["click 1 ✕"])
    page.point(page.find("#examples canvas"), (0.3, 0.6), (0.42, 0.78))
    page.expect(".marks button", ["click 1 ✕", "box 2 ✕"])
    second_tab = page.driver.current_window_handle
    page.driver.switch_to.window(first_tab)
    page.press("Undo")
    page.expect(".marks button", ["box 1 ✕"])
    page.driver.switch_to.window(second_tab)
    page.expect(".marks button", ["box 1 ✕"])
    page.driver.switch_to.window(first_tab)
    page.keys("z", held=(*CTRL, Keys.SHIFT))
    page.press("box 2", ".marks")
    page.expect(".marks button", ["click 1 ✕"])

    page.press("Rename")
    page.type("dialog input", "Pick up" + Keys.ENTER)
    page.expect("#actions button", ["pick up · 1", "stir · 1"])
    page.press("Delete")
    page.press("Delete", "dialog")
    page.expect("#actions button", ["stir · 1"])
    page.press("Undo")
    page.expect("#actions button", ["pick up · 1", "stir · 1"])

    page.type("#action", "unmarked" + Keys.ENTER)
    page.press("✕", "#examples .title")
    page.find("dialog p", "So are its marks: 1 for stir, 1 for pick up")
    page.press("Cancel", "dialog")
    assert stored(tmp_path) == [("stir", "point"), ("pick_up", "point")]
    page.press("✕", "#examples .title")
    page.press("Remove", "dialog")
    page.expect("#examples h2", [])

    page.press("Webcam")
    page.press("Take a photo")
    page.expect("#examples h2", ["webcam.jpg"])
