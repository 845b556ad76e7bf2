import json
import shutil
import sqlite3
from contextlib import closing, suppress

import numpy as np
import pytest

pytest.importorskip("rosbags")
import zstandard
from footage import BAG_KINDS, PERIOD, START, BagWriter, write_bag

from affordant import Camera
from affordant.errors import InputError
from affordant.io.bags.bag import Bag

CAMERA = Camera(30, 30, 16, 12, (32, 24))
PAIR = np.full((24, 32, 3), 90, np.uint8), np.full((24, 32), 700, np.uint16)


def written_file(folder, kind, **options):
    path = write_bag(folder / kind, [PAIR] * 3, CAMERA, **options)
    return path if path.is_file() else next(each for each in path.iterdir() if each.suffix != ".yaml")


def count_whole(path):
    return sum(frame.depth is not None for frame in Bag(path).frames())


@pytest.mark.parametrize("kind", BAG_KINDS[1:])
def test_a_zstd_file_is_read_by_its_name_or_its_folder(tmp_path, kind):
    file = written_file(tmp_path, kind)
    packed = file.with_name(f"{file.name}.zstd")
    packed.write_bytes(zstandard.compress(file.read_bytes()))
    file.unlink()
    metadata = file.with_name("metadata.yaml")
    metadata.write_text(metadata.read_text().replace(file.name, packed.name))
    assert count_whole(packed) == count_whole(packed.parent) == 3
    packed.write_bytes(packed.read_bytes()[:40])
    with pytest.raises(InputError, match="damaged"):
        Bag(packed)


@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM message_definitions WHERE topic_type LIKE '%Info'",
        "UPDATE message_definitions SET encoding = 'unknown', encoded_message_definition = ''",
    ],
)
def test_a_db3_needs_no_message_definitions(tmp_path, change):
    file = written_file(tmp_path, "sqlite")
    with closing(sqlite3.connect(file)) as database, database:
        database.execute(change)
    assert count_whole(file) == count_whole(file.parent) == 3


def test_what_a_killed_recorder_left_in_its_write_ahead_log_is_read(tmp_path):
    file = written_file(tmp_path, "sqlite")
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        rows = database.execute("SELECT * FROM messages").fetchall()
        database.executescript("DELETE FROM messages; PRAGMA journal_mode = WAL")
        database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows)
        shutil.copytree(file.parent, tmp_path / "killed #1?")
    assert count_whole(tmp_path / "killed #1?") == 3


def test_a_converted_bag_may_keep_the_old_suffix_in_its_name(tmp_path):
    assert count_whole(written_file(tmp_path, "sqlite").rename(tmp_path / "run.bag.db3")) == 3


def test_a_missing_part_is_named_after_the_others_are_read(tmp_path):
    metadata = written_file(tmp_path, "mcap").with_name("metadata.yaml")
    metadata.write_text("rosbag2_bagfile_information: {relative_file_paths: [gone.mcap, mcap/mcap.mcap]}")
    frames = []
    with pytest.raises(InputError, match=r"gone\.mcap: the file is missing"):
        frames += Bag(metadata.parent).frames()
    assert len(frames) == 3


def test_unusable_frames_are_named_and_the_rest_are_done(cli, tmp_path):
    with BagWriter(tmp_path / "a.bag") as bag:
        bag.info("/camera_info", CAMERA)
        depths = [PAIR[1], PAIR[1][:5], 0 * PAIR[1] + 65535, PAIR[1], PAIR[1]]
        for number, depth in enumerate(depths):
            if number in (0, 3):
                bag.compressed("/image", START + number * PERIOD, "jpeg", b"\xff\xd8\xff" * number)
            else:
                bag.image("/image", START + number * PERIOD, PAIR[0], "rgb8; jpeg compressed bgr8")
            bag.image("/depth", START + number * PERIOD, depth, "16UC1")
    code, out, err = cli("ground", tmp_path / "a.bag", "--model", "fast", "--action", "hold", "--json")
    wrong_size, empty, whole = map(json.loads, out.splitlines())
    assert code == 1
    assert all(f"frame {each}" in " ".join(err.split()) for each in ("0 of /image", "3 of /image", "1 of /depth"))
    assert ("32 x 5" in wrong_size["reason"], "empty" in empty["reason"]) == (True, True)
    assert whole["stamp"]["nanosec"] == START % 10**9 + 4 * PERIOD
    assert Bag(tmp_path / "a.bag").pair_count == 2


@pytest.mark.parametrize("kind", BAG_KINDS)
def test_a_bag_with_bytes_changed_gives_frames_or_an_input_error(tmp_path, kind):
    file = written_file(tmp_path, kind, colour="rgb8; png compressed bgr8", depth="32FC1; compressedDepth rvl")
    whole, random, count = np.fromfile(file, np.uint8), np.random.default_rng(0), 0
    for _ in range(60):
        changed = whole.copy()
        changed[random.choice(np.flatnonzero(whole > 32), 3) + random.integers(-3, 1, 3)] = random.integers(256, size=3)
        changed.tofile(file)
        with suppress(InputError):
            count += count_whole(file)
    assert count


@pytest.mark.parametrize(
    ("name", "reason"), [("realsense-viewer.bag", "near it in time"), ("spot-compressed.bag", "camera_info")]
)
def test_real_bags_say_why_they_give_no_3d_points(cli, shared, name, reason):
    code, out, _ = cli("ground", shared / "bags" / name, "--model", "fast", "--action", "hold", "--json")
    assert (code, reason in json.loads(out)["reason"]) == (0, True)


def test_a_real_bag_of_depth_alone_is_refused(shared):
    with pytest.raises(InputError, match="has no colour topic"):
        list(Bag(shared / "bags" / "spot-compressedDepth.bag").frames())
