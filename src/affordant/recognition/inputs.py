"""What the paper's networks see: the three streams as hot-map pictures."""

from collections.abc import Collection
from typing import Literal, TypeAlias

import numpy as np
from PIL import Image

from affordant.errors import InputError
from affordant.interaction.front_end import SAMPLED_FRAMES, Streams
from affordant.interaction.separation import HAND, OBJECT
from affordant.interaction.stage import SIDE
from affordant.recognition.features import rest_frame
from affordant.recognition.pictures import Ranges
from affordant.structures.arrays import Box, Pixels

# `appearance` and `flow` are one picture a clip; the others are sequences.
Stream: TypeAlias = Literal["appearance", "flow", "object_frames", "hand_frames", "flow_frames"]

CROP = 224
WHOLE: Box = (0, 0, SIDE, SIDE)


def patch(left: int, top: int) -> Box:
    return left, top, left + CROP, top + CROP


CENTRE = patch((SIDE - CROP) // 2, (SIDE - CROP) // 2)


def check_separated(streams: Collection[str], separated: bool, name: str) -> None:
    if not separated and ("appearance" in streams or "object_frames" in streams):
        raise InputError(f"{name}: has no object stream, since no object was seen to be used; this model needs one")


def stream_pictures(streams: Streams, stream: str, ranges: Ranges | None, frames: int, name: str) -> list[Image.Image]:
    if ranges is None:
        raise InputError(f"{name}: the model was trained on prepared SOR3D, whose colour scale is unknown")
    check_separated([stream], streams.separated, name)
    chosen = np.linspace(0, SAMPLED_FRAMES - 1, frames).round().astype(int)
    if stream == "flow":
        return [ranges.colour_motion(streams.motion)]
    if stream == "flow_frames":
        # One step holds a small part of the clip's motion, and would be nearly black on the clip's scale.
        steps = np.add.reduceat(streams.moves, np.append(0, chosen[:-1] + 1), dtype=np.float32) / 1000
        return [ranges.colour_motion(step * np.float32(4)) for step in steps]
    label, shown = (
        (HAND if stream == "hand_frames" else OBJECT),
        [rest_frame(streams)] if stream == "appearance" else chosen,
    )
    return [ranges.colour_depth(streams.depth[index] * (streams.labels[index] == label)) for index in shown]


def crop(streams: dict[str, list[Image.Image]], size: int, box: Box) -> dict[str, Pixels]:
    """For each stream, frames x size x size x 3: the same part of each picture."""
    return {
        name: np.stack(
            [
                np.asarray(each.crop(box).convert("RGB").resize((size, size), Image.Resampling.BILINEAR))
                for each in pictures
            ]
        )
        for name, pictures in streams.items()
    }
