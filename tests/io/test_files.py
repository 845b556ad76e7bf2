import pytest

from affordant.errors import OutputError
from affordant.files import atomic, walk, write_bytes


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    path = tmp_path / "result.txt"
    write_bytes(path, b"old")
    with pytest.raises(OutputError, match="No space"), atomic(path) as temporary:
        temporary.write_bytes(b"half")
        raise OSError(28, "No space left on device")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_walk_sorts_numbers_skips_litter_and_survives_a_loop(tmp_path):
    for name in ("10.jpg", "2.jpg", "._2.jpg", "Thumbs.db", "__MACOSX/2.jpg", "sub/1.jpg"):
        write_bytes(tmp_path / name, b"")
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    assert [path.relative_to(tmp_path).as_posix() for path in walk(tmp_path)] == ["2.jpg", "10.jpg", "sub/1.jpg"]
