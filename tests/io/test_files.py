import subprocess
import sys

import pytest

from affordant.errors import OutputError
from affordant.files import atomic, scratch_folder, sweep, walk, write_bytes


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    path = tmp_path / "result.txt"
    write_bytes(path, b"old")
    with pytest.raises(OutputError, match="No space"), atomic(path) as temporary:
        temporary.write_bytes(b"half")
        raise OSError(28, "No space left on device")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


HALF_WAY = """
import pathlib, sys, affordant.files as files
with files.atomic(pathlib.Path("a.mp4")) as file, files.scratch_folder() as folder:
    file.write_text("half"), (folder / "clip").write_text("private"), print(flush=True), sys.stdin.read()
"""


def test_what_a_killed_run_left_goes_and_a_running_ones_stays(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", None)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HALF_WAY], cwd=tmp_path, **pipes) as other:
        other.stdout.readline()
        running = set(tmp_path.rglob("*"))
        sweep(tmp_path)
        assert (set(tmp_path.rglob("*")), len(running)) == (running, 5)
        other.kill()
    (tmp_path / ".0123456789abcdef.part.jpg").touch()  # 0.1.0 had no locks
    (mine := tmp_path / ".mine.part").touch()
    with scratch_folder() as folder:
        (folder / "clip").touch()
    assert list(tmp_path.iterdir()) == [mine]


def test_walk_sorts_numbers_skips_litter_and_survives_a_loop(tmp_path):
    for name in ("10.jpg", "2.jpg", "._2.jpg", "Thumbs.db", "__MACOSX/2.jpg", "sub/1.jpg"):
        write_bytes(tmp_path / name, b"")
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    assert [path.relative_to(tmp_path).as_posix() for path in walk(tmp_path)] == ["2.jpg", "10.jpg", "sub/1.jpg"]


def test_a_picture_that_a_full_disk_cuts_short_is_not_kept(tmp_path):
    pytest.importorskip("resource")
    program = """
import pathlib, resource, PIL.Image, affordant.io.images as images
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
images.write_image(pathlib.Path("a.jpg"), PIL.Image.effect_noise((99, 99), 50))
"""
    done = subprocess.run([sys.executable, "-B", "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert ("OutputError" in done.stderr, list(tmp_path.iterdir())) == (True, [])
