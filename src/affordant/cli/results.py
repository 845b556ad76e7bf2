"""Grounding results as tables, for people."""

import time
from collections import Counter
from typing import TYPE_CHECKING

from affordant.cli.console import print_table, say
from affordant.structures.grounding import Grounding
from affordant.structures.records import Record

if TYPE_CHECKING:
    from affordant.grounding.streaming import Stream


def print_records(records: list[Record], title: str | None = None) -> None:
    header = ["action", "present", "score", "point (x, y)", "regions"]
    header += ["3D point (m)", "width (m)"] if {"point_3d", "reason"} & records[0].keys() else []
    rows = [_row(each)[: len(header)] for each in sorted(records, key=lambda each: -each["score"])]
    print_table(title or records[0]["image"], header, rows)


def _row(record: Record) -> list[object]:
    action, score = record["action"], f"{record['score']:.2f}"
    if not record["present"]:
        return [action, "no", score, *"----"]
    in_3d = [record.get("reason"), "-"]
    if point := record.get("point_3d"):
        in_3d = ["{:.3f}, {:.3f}, {:.3f}".format(*point), f"{record['width']:.3f}"]
    present = "zero-shot guess" if record.get("zero_shot") else "yes"
    return [action, present, score, "{}, {}".format(*record["point"]), len(record["regions"]), *in_3d]


class Summary:
    """Of a video or bag, whose frames are too many to list."""

    def __init__(self, name: str) -> None:
        self.frames, self._name, self._started = 0, name, time.perf_counter()
        self._offered: Counter[str] = Counter()

    def add(self, result: Grounding) -> None:
        self.frames += 1
        self._offered.update(each.action for each in result.offered)

    def show(self, stream: "Stream", as_table: bool) -> None:
        if as_table:
            rows = [(action, f"{count / self.frames:.0%} of frames") for action, count in self._offered.most_common()]
            print_table(self._name, ("action", "present in"), rows)
        rate = self.frames / (time.perf_counter() - self._started)
        live = f" Dropped {stream.dropped}; 99% were done within {1000 * stream.delay():.0f} ms." if stream.live else ""
        say(f"{self._name}: {self.frames} frames, {rate:.0f} a second.{live}")
