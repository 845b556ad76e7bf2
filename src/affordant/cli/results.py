"""Grounding results as tables, for people."""

from collections import Counter, defaultdict
from itertools import groupby
from typing import NamedTuple

from affordant.cli.console import print_table
from affordant.structures.grounding import Grounding
from affordant.structures.layers import FIRST_ACTIONS
from affordant.structures.records import Record

_ROWS = 12  # about as many as a table has, where it can choose
UNNAMED = "(unnamed)"
_IN_3D = ["3D point (m)", "width (m)"]


def print_records(records: list[Record], title: str | None = None) -> None:
    """One photo's."""
    is_3d = bool({"point_3d", "reason"} & records[0].keys())
    header, rows = (_by_object if "object" in records[0] else _by_action)(records, is_3d)
    frame = f", in the frame {name}" if (name := records[0].get("frame_id")) else ""
    print_table((title or records[0]["image"]) + frame, header, rows)


def _by_action(records: list[Record], is_3d: bool) -> tuple[list[str], list[list[object]]]:
    header = ["action", "present", "score", "point (x, y)", "regions", *_IN_3D * is_3d]
    rows: list[list[object]] = []
    for index, each in enumerate(sorted(records, key=lambda each: -each["score"])):
        action, score = each["action"], f"{each['score']:.2f}"
        if each["present"]:
            present = "zero-shot guess" if each.get("zero_shot") else "yes"
            rows.append([action, present, score, _point(each), len(each["regions"]), *_in_3d(each)])
        elif index < _ROWS:
            rows.append([action, "no", score, *"----"])
    if len(rows) < len(records):
        rows.append([f"{len(records) - len(rows)} others", "no", *"-----"])
    return header, [row[: len(header)] for row in rows]


def _by_object(records: list[Record], is_3d: bool) -> tuple[list[str], list[list[object]]]:
    """The fewer the objects, the more of each one's actions get a row. The rest are only named."""
    header = ["id", "object", "action", "score", "point (x, y)", *_IN_3D * is_3d, "also"]
    objects = [(thing, list(its)) for thing, its in groupby(records, key=lambda each: each["object"])]
    most, rows = max(1, _ROWS // len(objects)), list[list[object]]()
    for thing, its in objects:
        offered = [each for each in its if each["present"]]
        offered.sort(key=lambda each: (each["action"] not in FIRST_ACTIONS, -each["score"]))
        cells = [
            [_action(each), f"{each['score']:.2f}", _point(each), *_in_3d(each) * is_3d] for each in offered[:most]
        ] or [["-"] * (len(header) - 3)]
        rows.append([thing["id"], (thing["name"] or UNNAMED) + " (lost)" * thing.get("lost", False), *cells[0], ""])
        rows += [["", "", *row, ""] for row in cells[1:]]
        rows[-1][-1] = ", ".join(map(_action, offered[most:]))
    has_more = any(row[-1] for row in rows)
    return (header, rows) if has_more else (header[:-1], [row[:-1] for row in rows])


def _action(record: Record) -> str:
    return record["action"] + " (zero-shot guess)" * record.get("zero_shot", False)


def _point(record: Record) -> str:
    return "{}, {}".format(*record["point"])


def _in_3d(record: Record) -> list[str]:
    if point := record.get("point_3d"):
        pull = " (pull along {:.2f}, {:.2f}, {:.2f})".format(*record["pull"]) if "pull" in record else ""
        return ["{:.3f}, {:.3f}, {:.3f}".format(*point) + pull, f"{record['width']:.3f}"]
    return [record.get("reason", "-"), "-"]


class Presence:
    """How often each action or chosen object is present in videos and bags, whose frames are too many to list."""

    def __init__(self) -> None:
        self._frames: Counter[str] = Counter()
        self._offered: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._objects: defaultdict[str, dict[int, _Sightings]] = defaultdict(dict)

    def add(self, result: Grounding) -> None:
        source = result.photo.name
        self._frames[source] += 1
        if result.chosen is None:
            self._offered[source].update(each.action for each in result.offered)
        for each in result.chosen or ():
            names, actions = self._objects[source].setdefault(each.id, _Sightings(Counter(), Counter()))
            names[each.name or UNNAMED] += 1
            actions.update(offer.action for offer in each.offered)

    def show(self) -> None:
        for source, offered in self._offered.items():
            rows = [(action, self._share(count, source)) for action, count in offered.most_common()]
            print_table(source, ("action", "present in"), rows)
        for source, objects in self._objects.items():
            seen = [
                (
                    id,
                    names.most_common(1)[0][0],
                    self._share(names.total(), source),
                    ", ".join(dict(actions.most_common())),
                )
                for id, (names, actions) in objects.items()
            ]
            print_table(source, ("id", "object", "seen in", "offers"), seen)

    def _share(self, count: int, source: str) -> str:
        return f"{count / self._frames[source]:.0%} of frames"


class _Sightings(NamedTuple):
    names: Counter[str]
    actions: Counter[str]
