"""The Try screen, in each browser."""

import json
import shutil
import threading
from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from toys import save

pytest.importorskip("selenium")
from browser import PHONE, wait
from selenium.webdriver import Keys

from affordant.io import sample

WHOLE_TABLE = (640, 480)
IN_VIEW = """const {top, bottom} = document.querySelector(arguments[0]).getBoundingClientRect();
    return top >= 0 && bottom <= innerHeight && document.documentElement.scrollWidth <= innerWidth"""


def middle_of(thing):
    return np.divide(thing["hold"].point, WHOLE_TABLE).tolist()


def arrows(across, down):
    return Keys.RIGHT * across, Keys.LEFT * -across, Keys.DOWN * down, Keys.UP * -down


LABELS_DRAWN = """const [scene, width] = arguments, texts = [], context = new OffscreenCanvas(1, 1).getContext("2d");
    Object.assign(context, {fillText: (text) => texts.push(text), fill() {}});
    return import(new URL("static/try/drawing.js", location.href)).then(({drawScene}) => {
        drawScene(scene, scene.objects, null, context, width / 640, [width, 0.75 * width]);
        return [texts, [...context.getImageData(0, 0, 1, 1).data]];
    })"""


def check_labels_give_way(page):
    def thing(number):
        x, y = 80 + 110 * (number % 5), 80 + 80 * (number // 5)
        box, record = [x, y, x + 60, y + 50], {"action": "hold", "point": [x, y], "regions": [{"point": [x, y]}]}
        place = {"record": record, "rank": 0, "colour": "red", "covers": [0, 0, 640, 480], "opacity": 1}
        place["heat"] = {"size": [1, 1], "levels": "/w=="}
        return {"id": number, "name": "cup", "title": f"cup {number}", "box": box, "outline": [], "places": [place]}

    def drawn(count, width):
        scene = {"knows_objects": True, "objects": list(map(thing, range(count)))}
        texts, heat = page.run(LABELS_DRAWN, scene, width)
        assert heat == [255, 0, 0, 255]
        return texts

    assert drawn(25, 320) == [f"cup {number}" for number in range(10)]
    assert [len(drawn(count, width)) for count, width in ((3, 320), (25, 800), (25, 1000))] == [6, 25, 50]


def test_asking_about_an_object_in_each_way(page, start_server, fast, tmp_path):
    result, name = fast.ground(sample.TABLE), "<img src=x onerror=alert(1)> стол.jpg"
    banana, cup = result.find("banana")[0], result.find("mug")[0]
    (tmp_path / "broken.jpg").write_text("<html>")
    page.open(start_server())
    page.give(shutil.copy(sample.TABLE, tmp_path / name), tmp_path / "broken.jpg")
    page.find(".card:nth-child(2) .problem", "broken.jpg: not an image")
    page.find(".facts", f"{len(result.objects)} objects")
    assert (page.texts(".card h2"), len(page.texts(".problem"))) == ([name, "broken.jpg"], 1)
    page.point(page.find(".card:nth-child(2) .remove"), (0.5, 0.5), times=2)
    canvas = page.find("canvas")

    page.point(canvas, middle_of(banana))
    page.find(".facts", f"banana: hold {banana['hold'].score:.0%} at {banana['hold'].point}")
    records = json.loads(page.download("Save JSON"))
    assert {each["action"]: each for each in records} == {
        each["action"]: each | {"image": name} for each in result.records([banana]) if each["present"]
    }
    saved = np.asarray(Image.open(BytesIO(page.download("Save picture"))).convert("RGB"))
    assert [(saved == label).all(axis=2).sum() > 1000 for label in ((32, 32, 32), (0x56, 0xB4, 0xE9))] == [True] * 2

    page.type(".find input", "mugg" + Keys.ENTER)
    page.find(".facts", "The nearest are: mug")
    page.type(".find input", "mug" + Keys.ENTER)
    page.find(".facts", f"at {cup['hold'].point}")
    page.press("contain", ".actions")
    page.find(".facts", f"at {cup['contain'].point}")

    page.point(canvas, *(np.reshape(banana.box, (2, 2)) / WHOLE_TABLE).tolist())
    page.find(".facts", "banana 2: hold")
    page.keys(Keys.ESCAPE)
    page.find(".facts", "objects. Click on one")
    across, down = np.rint((np.array(banana["hold"].point) - (320, 240)) / 16).astype(int).tolist()
    page.keys(*arrows(across, down), Keys.ENTER)
    page.find(".facts", "banana 1: hold")
    (left, top), (right, bottom) = np.rint((np.reshape(banana.box, (2, 2)) - (320, 240)) / 16).astype(int).tolist()
    page.keys(
        " ", Keys.UP, Keys.ESCAPE, *arrows(left - across, top - down + 1), " ", *arrows(right - left, bottom - top)
    )
    page.keys(Keys.ENTER)
    page.find(".facts", "banana 2: hold")
    box = json.loads(page.download("Save JSON"))[0]["object"]["box"]
    assert box == pytest.approx(banana.box, abs=9)
    page.keys(Keys.ESCAPE)

    page.resize(PHONE)
    page.point(canvas, middle_of(cup), pointer="touch")
    page.find(".facts", f"at {cup['hold'].point}")
    assert not (tmp_path / "work").exists()
    check_labels_give_way(page)


def test_depth_gives_a_grasp_and_never_an_earlier_files_point(page, start_server, tmp_path, monkeypatch):
    from affordant.web import trying

    camera, facts = tmp_path / "camera.json", ".facts"
    page.open(start_server())
    page.give(sample.TABLE, sample.TABLE_DEPTH, sample.TABLE_CAMERA)
    page.press("banana", ".objects")
    page.find(facts, "Grasp (pink) at")
    page.press("Depth, read in steps of 1 mm")

    camera.write_text("{}")
    page.give(camera, field="[data-field=camera] input")
    page.find(".problem", "camera.json: not a usable camera")
    assert "3D" not in page.find(facts, "banana").text
    assert not any({"point_3d", "grasp"} & set(each) for each in json.loads(page.download("Save JSON")))

    def flat(value):
        return save(Image.fromarray(np.full((480, 640), value, "u2")), tmp_path / f"{value}.png")

    camera.write_text("600 600 320 240")
    page.give(flat(16000), field="[data-field=depth] input")
    page.give(camera, field="[data-field=camera] input")
    assert "--" not in page.find(".problem", "16000.png: in units of 1 mm").text
    page.type(".unit", "0.1mm" + Keys.ENTER)
    page.find(facts, "1.600) m")
    assert (page.texts(".problem"), page.texts("summary")) == ([], ["Depth, read in steps of 0.1 mm"])

    # The first of two changes is answered last.
    arrived, release, describe = threading.Event(), threading.Event(), trying.describe

    def slow_once(*arguments):
        if not arrived.is_set():
            arrived.set()
            release.wait(30)
        return describe(*arguments)

    monkeypatch.setattr(trying, "describe", slow_once)
    page.give(flat(7000), field="[data-field=depth] input")
    assert arrived.wait(30)
    assert (page.texts(".working"), page.texts(facts)) == (["Looking"], [""])
    page.give(flat(9000), field="[data-field=depth] input")
    page.find(facts, "0.900) m")
    answers = "return performance.getEntriesByType('resource').filter((x) => x.name.endsWith('scene')).length"
    before = page.run(answers)
    release.set()
    wait(lambda: page.run(answers) > before)
    assert {each["point_3d"][2] for each in json.loads(page.download("Save JSON"))} == {0.9}
    page.press("✕", "[data-field=depth]")
    page.find(".depth .hint", "Add the depth file too")
    assert "3D" not in page.find(facts, "banana").text


def test_a_folder_a_paste_and_the_token_link_on_a_phone(page, start_server, tmp_path):
    folder = tmp_path / "scene"
    for source, name in (
        (sample.TABLE, "color/0.jpg"),
        (sample.TABLE_DEPTH, "depth/0.png"),
        (sample.TABLE_CAMERA, "camera.json"),
        (sample.TABLE_CAMERA, ".DS_Store"),
        (sample.TABLE_CAMERA, "notes.pdf"),
    ):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, folder / name)
    address = start_server(token="a secret", max_upload=10**6)
    page.open(address, PHONE)
    page.find(".notice", "needs its token")
    page.run("location.href = arguments[0]", f"{address}#token=a%20secret")
    page.find("#model", "fast")
    assert (page.texts(".notice"), "secret" in page.driver.current_url) == ([], False)

    page.drop_folder(folder)
    page.find("summary", "read in steps of 1 mm")
    assert page.texts(".notice p") == ["Not used, since they go with no photo or video here: scene/notes.pdf"]

    page.run("""scrollTo(0, 9999);
        const clipboardData = {files: [new File([new Uint8Array(2e6)], "large.jpg")]};
        dispatchEvent(Object.assign(new Event("paste"), {clipboardData}))""")
    page.find(".problem", "large.jpg: over this server's limit of 1 MB")
    assert (page.run(IN_VIEW, ".problem"), page.run(IN_VIEW, "#choose"), page.texts(".notice")) == (True, True, [])
    page.give(save(Image.fromarray(sample.coffee()[..., 1].astype("u2") * 256), tmp_path / "grey photo.png"))
    page.find(".card[aria-label='grey photo.png'] canvas")


def test_an_object_is_followed_through_a_video_and_the_webcam_is_live(page, start_server, fast, tmp_path):
    av = pytest.importorskip("av")
    with av.open(tmp_path / "pan.avi", "w") as file:  # no browser plays it as it is
        stream = file.add_stream("mpeg4", rate=4, width=640, height=480, bit_rate=10**6)
        for step in range(8):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(sample.table(), 6 * step, axis=1), "rgb24")))
        file.mux(stream.encode())
    (tmp_path / "broken.mp4").write_text("<html>")
    page.open(start_server())
    page.give(tmp_path / "broken.mp4")
    page.find(".problem", "broken.mp4: not a video")
    page.give(tmp_path / "pan.avi")
    page.find(".facts", "objects")
    wait(lambda: page.run("return document.querySelector('.player video').ended"))
    page.find(".player input").send_keys(Keys.HOME)
    page.type(".find input", "mug" + Keys.ENTER)

    def handle_x():
        return int(page.find(".facts", "cup: hold").text.split("(")[1].split(",")[0])

    first = fast.ground(sample.TABLE).find("mug")[0]["hold"].point[0]
    wait(lambda: abs(handle_x() - first) < 15, handle_x)
    page.press("Play")
    wait(lambda: abs(handle_x() - first - 7 * 6) < 15, handle_x)
    assert json.loads(page.download("Save JSON"))[0]["frame_size"] == [640, 480]

    page.press("Webcam")
    frames = "return performance.getEntriesByType('resource').filter((x) => x.name.endsWith('frame')).length"
    page.find(".card[aria-label=Webcam] canvas")
    page.run("performance.clearResourceTimings()")
    wait(lambda: page.run(frames) >= 2)
    page.run("window.track = document.querySelector('.player video').srcObject.getTracks()[0]")
    page.press("Keep this frame")
    page.find(".card[aria-label='webcam.jpg'] canvas")
    page.press("✕", ".card[aria-label=Webcam] .title")
    assert (page.run("return track.readyState"), page.texts("h2")) == (
        "ended",
        ["webcam.jpg", "pan.avi", "broken.mp4"],
    )
