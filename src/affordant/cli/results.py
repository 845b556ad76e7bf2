"""Grounding results as tables, for people."""

from collections import Counter, defaultdict

from affordant.cli.console import print_table
from affordant.structures.grounding import Grounding
from affordant.structures.records import Record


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


class Presence:
    """How often each action is present in videos and bags, whose frames are too many to list."""

    def __init__(self) -> None:
        self._frames: Counter[str] = Counter()
        self._offered: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def add(self, result: Grounding) -> None:
        self._frames[result.photo.name] += 1
        self._offered[result.photo.name].update(each.action for each in result.offered)

    def show(self) -> None:
        for name, frames in self._frames.items():
            rows = [(action, f"{count / frames:.0%} of frames") for action, count in self._offered[name].most_common()]
            print_table(name, ("action", "present in"), rows)
