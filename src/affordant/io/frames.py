"""Which paths are videos and bags, and which of a bag's topics to read."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

VIDEO_SUFFIXES = frozenset(".mp4 .m4v .mov .mkv .webm .avi .mpg .mpeg .ts .mts .m2ts .ogv .wmv .flv .3gp".split())  # noqa: SIM905
ROS2_SUFFIXES = (".mcap", ".db3", ".db3.zstd", ".mcap.zstd")
_BAG_SUFFIXES = (".bag", ".bag.active", *ROS2_SUFFIXES)


@dataclass(frozen=True)
class Topics:
    """Which of a bag's topics to read, where it has several of a kind."""

    colour: str | None = None
    depth: str | None = None
    info: str | None = None


ANY_TOPICS = Topics()


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not os.path.isdir(path)  # noqa: PTH112


def is_bag(path: Path) -> bool:
    """A bag file, or a ROS 2 bag's folder. A recorder that was killed leaves that without its metadata.yaml."""
    with suppress(OSError):  # whoever opens the path will say what is wrong with it
        if not path.is_dir():
            return path.name.lower().endswith(_BAG_SUFFIXES)
        if (path / "metadata.yaml").exists():
            return any(part.name.endswith(ROS2_SUFFIXES) for part in path.iterdir())
        return any((path / f"{path.resolve().name}_0{suffix}").exists() for suffix in ROS2_SUFFIXES)
    return False
