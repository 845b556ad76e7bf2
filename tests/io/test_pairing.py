import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from toys import save

from affordant.errors import InputError
from affordant.io.pairing import PhotoDepth, VideoDepth, in_frame_order, pair_frames
from affordant.workflows.batch.finding import find_photos

quick = settings(max_examples=60, derandomize=True, deadline=None)


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(photos="", depth=""):
    for name in photos.split():
        save(Image.new("RGB", (4, 3)), Path(name))
    for name in depth.split():
        save(Image.fromarray(np.full((3, 4), 500, np.uint16)), Path(name))


def paired(inputs, depth):
    inputs = [Path(each) for each in inputs.split()]
    finder, pairs = PhotoDepth(Path(depth), inputs), {}
    for photo in find_photos(inputs, Path(depth)):
        try:
            pairs[photo.as_posix()] = finder.find(photo).as_posix()
        except InputError:
            pairs[photo.as_posix()] = None
    return pairs


@pytest.mark.parametrize(
    ("photo", "depth"),
    [
        ("7_color.jpg", "7_depth.png"),
        ("frame-000007.color.png", "frame-000007.depth.png"),
        ("color_000007.jpg", "aligned_depth_to_color_000007.png"),
        ("frame000007.jpg", "depth7.png"),
        ("mugColor.png", "MugDepth.tiff"),
        ("1700000000.175304.png", "1700000000.163301.png"),
        ("1700000000175304000.png", "1700000000163301000.png"),
        ("1700000000_005304000.png", "1699999999_993301000.png"),
        ("a_Color_1700000000175.3041.png", "a_Depth_1700000000163.30.png"),
    ],
)
@pytest.mark.parametrize(("photos", "depths"), [("c", "d"), ("both", "both")])
def test_names_as_recorders_write_them(photo, depth, photos, depths):
    write(f"{photos}/{photo}", f"{depths}/{depth} {depths}/8_depth.png")
    assert paired(photos, depths) == {f"{photos}/{photo}": f"{depths}/{depth}"}


@pytest.mark.parametrize(
    ("photo", "depth"),
    [
        ("watercolor.jpg", "water.png"),
        ("mug_1.jpg", "cup_1.png"),
        ("1_12.jpg", "11_2.png"),
        ("1700000000.2.jpg", "1700000000.25.png"),
        ("20240101120001.jpg", "20240101120002.png"),
    ],
)
def test_other_frames_are_not_taken(photo, depth):
    write(f"c/{photo}", f"d/{depth}")
    assert paired("c", "d") == {f"c/{photo}": None}


@pytest.mark.parametrize("inputs", ["c", "c/take1 c/take2", "c/take1/0.jpg c/take2/0.jpg"])
@pytest.mark.parametrize("depth", ["d", "d/take1"])
def test_a_namesake_in_another_folder_is_not_taken(inputs, depth):
    write("c/take1/0.jpg c/take2/0.jpg", "d/take1/0.png")
    assert paired(inputs, depth) == {"c/take1/0.jpg": "d/take1/0.png", "c/take2/0.jpg": None}
    assert paired("c/take2/0.jpg", "d") == {"c/take2/0.jpg": None}


def test_takes_with_their_own_stream_folders():
    write("s/a/rgb/0.png s/b/rgb/0.png", "s/a/depth/0.png s/b/depth/0.png")
    assert paired("s", "s") == {f"s/{take}/rgb/0.png": f"s/{take}/depth/0.png" for take in "ab"}
    assert paired("s/b", "s/b/depth") == {"s/b/rgb/0.png": "s/b/depth/0.png"}


def test_two_candidates_are_both_named():
    write("c/0.jpg", "d/0.png d/0.tiff")
    with pytest.raises(InputError, match=r"0\.png, .*0\.tiff"):
        PhotoDepth(Path("d")).find(Path("c/0.jpg"))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs FIFOs")
@pytest.mark.parametrize("inputs", ["c", "c/a.jpg c/b.jpg c/c.jpg"])
def test_a_pipe_and_a_link_to_itself_are_named_and_passed(inputs):
    write("c/c.jpg")
    os.mkfifo("c/a.jpg")
    Path("c/b.jpg").symlink_to("b.jpg")
    pipe, link, photo = find_photos(map(Path, inputs.split()), Path("c"))
    assert ("a.jpg: a pipe" in str(pipe), "b.jpg: Too many" in str(link), photo) == (True, True, Path("c/c.jpg"))


@pytest.mark.parametrize(
    "names", ["2 10 11", "7.125 7.25 7.5 8 10.0", "a1.1 a1.2 a1.10", "1700000000.9 1700000001 1700000001.05"]
)
def test_frames_in_order(names):
    paths = [Path(f"{name}.png") for name in names.split()]
    assert in_frame_order(reversed(paths)) == paths


@quick
@given(
    rate=st.sampled_from([6, 15, 30, 90]),
    offset=st.floats(-0.25, 0.25),
    drops=st.tuples(*[st.sets(st.integers(0, 29), max_size=5)] * 2),
    spell=st.sampled_from([repr, "{:.6f}".format, lambda time: f"f_{round(time * 1e6)}"]),
)
def test_dropped_frames_shift_no_pair(rate, offset, drops, spell):
    colour, depth = (
        {Path(f"{spell(1.7e9 + (n + late) / rate)}.png"): n for n in range(30) if n not in dropped}
        for late, dropped in zip((0, offset), drops, strict=True)
    )
    pairs = pair_frames(list(colour), list(depth), "clip")
    assert [(colour[a], depth[b]) for a, b in pairs] == [(n, n) for n in range(30) if n not in drops[0] | drops[1]]


def test_streams_with_no_number_in_common_are_refused():
    with pytest.raises(InputError, match="only 0 share"):
        pair_frames([Path("1.jpg"), Path("2.jpg")], [Path("11.png"), Path("12.png")], "clip")


@quick
@given(st.lists(st.text("0123456789._-aDé٣² ", min_size=1, max_size=30), max_size=6, unique=True))
def test_any_names_are_ordered_and_paired_or_refused(names):
    paths = [Path(f"x{name}.png") for name in names]
    assert sorted(in_frame_order(paths)) == sorted(paths)
    try:
        assert all(a == b for a, b in pair_frames(paths, paths, "clip"))
    except InputError as error:
        assert str(error).startswith("clip: ")


@pytest.mark.parametrize(
    ("names", "count", "expected"),
    [
        ("000 001 003", 4, ["000", "001", None, "003"]),
        ("d1 d2 d3 d4", None, ["d1", "d2", "d3", "d4"]),
        ("1 2 3", 4, [None, "1", "2", "3"]),
        ("0.0 0.101 0.3", 4, ["0.0", "0.101", None, "0.3"]),
    ],
)
def test_a_videos_depth(names, count, expected):
    write("d/preview.png", " ".join(f"d/{name}.png" for name in names.split()))
    found = [VideoDepth(Path("d"), count).find(number, number / 10) for number in range(4)]
    assert [path and path.stem for path in found] == expected


def test_clock_times_say_nothing_of_a_videos_frames():
    write(depth="d/1700000000.1.png d/1700000000.2.png")
    with pytest.raises(InputError, match="nothing says which"):
        VideoDepth(Path("d"))
