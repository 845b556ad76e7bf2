import numpy as np
import pytest
from PIL import Image
from toys import save

from affordant import Camera
from affordant.errors import DatasetError, InputError
from affordant.io.clips import KINECT_V2, ClipFrames, find_clips
from affordant.io.dataset_kinds import holds_clips


def write_clip(folder, names=("1", "2", "10"), colour="rgb"):
    for name in names:
        save(Image.fromarray(np.full((12, 16), 1000 + int(name), np.uint16)), folder / "depth" / f"{name}.png")
        save(Image.new("RGB", (16, 12), (int(name), 0, 0)), folder / colour / f"{name}.png")
    return folder


def test_frames_sort_as_numbers(tmp_path):
    (clip,) = find_clips(write_clip(tmp_path, colour="Color"))
    assert [(colour[0, 0, 0], round(depth[0, 0] * 1000)) for colour, depth in ClipFrames(clip)] == [
        (1, 1001),
        (2, 1002),
        (10, 1010),
    ]


def numbers(folder):
    (clip,) = find_clips(folder)
    return [(colour[0, 0, 0], round(depth[0, 0] * 1000) - 1000) for colour, depth in ClipFrames(clip)]


def test_a_missing_frame_never_shifts_the_pairing(tmp_path):
    write_clip(tmp_path)
    (tmp_path / "rgb" / "2.png").rename(tmp_path / "rgb" / "11.png")
    assert numbers(tmp_path) == [(1, 1), (10, 10)]
    (tmp_path / "rgb" / "1.png").unlink()
    with pytest.raises(InputError, match="only 1 share"):
        numbers(tmp_path)


def test_streams_that_count_from_0_and_from_1_are_refused(tmp_path):
    write_clip(tmp_path, "0123")
    (tmp_path / "rgb" / "0.png").rename(tmp_path / "rgb" / "4.png")
    with pytest.raises(InputError, match="from 0 and the other from 1"):
        numbers(tmp_path)


@pytest.mark.parametrize(
    ("colour", "depth"),
    [("rgb/{}.png", "depth/{}.png"), ("{}-color.png", "{}-depth.png"), ("color_{}.png", "depth_{}.tiff")],
)
def test_frames_named_by_time(tmp_path, colour, depth):
    for n in range(1, 8):
        save(Image.new("RGB", (16, 12), (n, 0, 0)), tmp_path / colour.format(1.7e9 + n / 8))
        save(Image.new("L", (16, 12)), tmp_path / f"{n}-mask.png")
        if n != 3:
            save(
                Image.fromarray(np.full((12, 16), 1000 + n, np.uint16)), tmp_path / depth.format(1.7e9 + n / 8 + 0.004)
            )
    assert numbers(tmp_path) == [(n, n) for n in (1, 2, 4, 5, 6, 7)]
    assert holds_clips(tmp_path)


def test_a_video_beside_a_folder_of_depth(tmp_path):
    pytest.importorskip("av")
    from affordant.io.video import write_video

    with write_video(tmp_path / "rgb.mp4") as add:
        for n in range(4):
            add(Image.new("RGB", (64, 48), (50 * n, 0, 0)), n / 30)
            if n != 2:
                save(Image.fromarray(np.full((12, 16), 1000 + n, np.uint16)), tmp_path / f"depth/{n:06}.png")
    assert [(round(red / 50), n) for red, n in numbers(tmp_path)] == [(0, 0), (1, 1), (3, 3)]


@pytest.mark.parametrize("stated", [Camera(64, 64, 31.5, 23.5), Camera(16, 16, 7.5, 5.5)])
def test_depth_that_is_smaller_than_the_colour(tmp_path, stated):
    write_clip(tmp_path)
    for path in (tmp_path / "rgb").iterdir():
        save(Image.new("RGB", (64, 48)), path)
    frames = ClipFrames(find_clips(tmp_path)[0], stated)
    assert [(each.fx, each.cx) for each in (frames.camera, frames.depth_camera)] == [(64, 31.5), (16, 7.5)]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("rgb/1.json", '{"version": "5", "shapes": []}', False),
        ("annotations/train.json", '{"images": [{"id": 1}], "annotations": []}', False),
        ("Annotations/1.xml", "<annotation></annotation>", False),
        ("mugs.yaml", "path: .\nnames: [mug]", False),
        ("labels/classes.txt", "mug", False),
        ("Seen/testset/egocentric/x.txt", "", False),
        ("camera.json", '{"fx": 1}', True),
        ("model/examples/1.json", '{"shapes": []}', True),
    ],
)
def test_annotated_photos_with_depth_are_not_clips(tmp_path, name, text, expected):
    write_clip(tmp_path)
    for path, content in ((tmp_path / name, text), (tmp_path / "model/config.json", "{}")):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    assert holds_clips(tmp_path) == expected


@pytest.mark.parametrize(
    ("name", "labels"),
    [("SmallCup_Lift_view2", "cup lift"), ("book_hammer", "book hammer"), ("hammer_big_hammer", "hammer hammer")],
)
def test_raw_sor3d(tmp_path, name, labels):
    write_clip(tmp_path / "val" / "s1" / name)
    (clip,) = find_clips(tmp_path)
    assert (clip.split, clip.camera) == ("val", KINECT_V2)
    assert f"{clip.labels['object']} {clip.labels['affordance']}" == labels
    assert "view" not in clip.labels["recording"]


def test_a_spreadsheets_csv_gives_the_clean_files_clips(tmp_path):
    (tmp_path / "clean.csv").write_text("depth,rgb,object,split\na/depth,a/rgb,cup,train\nb/x.tiff,,pen,val\n")
    rows = [
        "My clips",
        "",
        "Depth;RGB;Object;Split;",
        ";;;;",
        r"a\depth;a\rgb;Cup;Train;",
        r" b\x.tiff;;PEN;Validation",
    ]
    saved = "\r\n".join(rows)
    (tmp_path / "saved.csv").write_text(saved, encoding="utf-8-sig", newline="")
    clips = find_clips(tmp_path / "clean.csv")
    assert find_clips(tmp_path / "saved.csv") == clips
    assert [(clip.name, clip.split, clip.colour) for clip in clips] == [
        ("a", "train", tmp_path / "a/rgb"),
        ("b/x.tiff", "val", None),
    ]


def test_a_clips_name_stays_inside_the_output_folder(tmp_path):
    (tmp_path / "clips.csv").write_text("depth\n../../up/depth\n/var/x.tiff\nC:\\data\\y.tiff\n")
    assert [clip.name for clip in find_clips(tmp_path)] == ["up", "var/x.tiff", "data/y.tiff"]


@pytest.mark.parametrize(
    ("rows", "cause"), [("a,soon", "not train, val or test"), ("a,\na,", "twice"), (",val", "no depth")]
)
def test_a_wrong_row_is_named(tmp_path, rows, cause):
    (tmp_path / "clips.csv").write_text(f"depth,split\n{rows}")
    with pytest.raises(DatasetError, match=cause):
        find_clips(tmp_path)


def test_the_real_clip_list(shared):
    clips = find_clips(shared / "rgbd" / "utd-mhad")
    assert (len(clips), clips[0].labels) == (754, {"affordance": "swipe_left", "subject": "1"})
    assert len(list(ClipFrames(clips[0]))) == 24
