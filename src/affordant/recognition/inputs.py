"""What the paper's networks see: the three streams as hot-map pictures."""

from typing import Literal, TypeAlias

import numpy as np
from PIL import Image

from affordant.errors import InputError
from affordant.interaction.front_end import SAMPLED_FRAMES, Streams
from affordant.interaction.separation import HAND, OBJECT
from affordant.interaction.stage import SIDE
from affordant.recognition.features import rest_frame
from affordant.recognition.pictures import Ranges
from affordant.structures.arrays import Pixels

# `appearance` and `flow` are one picture a clip; the others are sequences.
Stream: TypeAlias = Literal["appearance", "flow", "object_frames", "hand_frames", "flow_frames"]

CROP = 224
CENTRE = ((SIDE - CROP) // 2,) * 2


def stream_pictures(streams: Streams, stream: str, ranges: Ranges | None, frames: int, name: str) -> list[Image.Image]:
    if ranges is None:
        raise InputError(f"{name}: the model was trained on prepared SOR3D, whose colour scale is unknown")
    if stream in ("appearance", "object_frames") and not streams.separated:
        raise InputError(f"{name}: has no object stream, since it shows no table; this model needs one")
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


def crop(streams: dict[str, list[Image.Image]], size: int, corner: tuple[int, ...] = CENTRE) -> dict[str, Pixels]:
    """For each stream, frames x size x size x 3: the same CROP x CROP part of each picture."""
    box = (corner[0], corner[1], corner[0] + CROP, corner[1] + CROP)
    return {
        name: np.stack(
            [
                np.asarray(each.crop(box).convert("RGB").resize((size, size), Image.Resampling.BILINEAR))
                for each in pictures
            ]
        )
        for name, pictures in streams.items()
    }
