"""The pictures that `ground --out` writes, and their names."""

import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from affordant.files import file_safe
from affordant.io.clouds import write_ply
from affordant.io.images import write_image
from affordant.structures.affordance import Affordance, Joined
from affordant.structures.arrays import fit_within
from affordant.structures.grounding import Grounding

OUTPUT_SIDE = 2048  # maps hold far less detail than this, and larger pictures take seconds to write
_OUTPUT_NAME = re.compile(r"\.[0-9a-f]{10}\.(overlay\.(jpg|mp4)|grasps\.(jpg|mp4|ply)|cloud\.ply|heatmap-.*\.png)$")


def is_output(path: Path) -> bool:
    return bool(_OUTPUT_NAME.search(path.name))


def output_stem(source: Path, box: Sequence[float] | None) -> str:
    """A tag made from the full path keeps two photos of one name apart, in one run or across runs."""
    tag = hashlib.sha256(os.fsencode(source.resolve()) + repr(box).encode()).hexdigest()[:10]
    return f"{os.fsencode(source.stem)[:100].decode(errors='ignore')}.{tag}"


def write_pictures(result: Grounding, out: Path, stem: str) -> list[Path]:
    """The overlay, a heatmap for each present action, and with depth the cloud. All are of the chosen objects."""
    written = [out / f"{stem}.overlay.jpg"]
    write_image(written[-1], result.plot(max_side=OUTPUT_SIDE))
    if result.depth_unit:
        written.append(out / f"{stem}.cloud.ply")
        write_ply(written[-1], *result.cloud())
    size = fit_within(result.size, OUTPUT_SIDE)
    for action in result:
        path = out / f"{stem}.heatmap-{file_safe(action)}.png"
        if (affordance := _of_chosen(result, action)) and affordance.present:
            write_image(path, affordance.picture(size))
            written.append(path)
        else:
            path.unlink(missing_ok=True)  # from a run that was killed before it could note it down
    return written


def _of_chosen(result: Grounding, action: str) -> Affordance | None:
    if result.chosen is None:
        return result[action]
    offered = sorted((each[action] for each in result.chosen if each[action].present), key=lambda each: -each.score)
    members = tuple((each.score / offered[0].score, each) for each in offered)
    return Joined.of(members, offered[0].score, result.window) if offered else None
