"""The sensorimotor front end: from a raw clip to object depth, hand depth and the hand's summed motion."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from typing import Literal, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from affordant.errors import InputError
from affordant.geometry.flow import SceneFlow
from affordant.geometry.plane import find_support_plane
from affordant.geometry.registration import colour_to_depth
from affordant.interaction.edges import snapped
from affordant.interaction.separation import HAND, OBJECT, Separator, moved_island, separate_by_hue
from affordant.interaction.stage import SIDE, Frame, Stage, cut, square_around, steady_depth
from affordant.interaction.wrists import up_to_wrists
from affordant.io.clips import ClipFrames
from affordant.structures.arrays import Floats, Pixels
from affordant.structures.camera import Array, Camera
from affordant.structures.mask import Bitmap

Separation: TypeAlias = Literal["geometry", "paper"]

SAMPLED_FRAMES = 20
USUAL_FOCAL = 0.9  # picture widths
_OPENING_FRAMES = 3  # averaged to see the scene at rest
_LEAST_MOTION = 0.03  # metres, summed over the clip
_LEAST_HAND = 60  # pixels


@dataclass(frozen=True)
class Streams:
    """A clip at even steps: each stream is SAMPLED_FRAMES x SIDE x SIDE (x 3 for colour), seen by the depth camera."""

    depth: NDArray[np.uint16]  # millimetres, 0 outside hand and object
    labels: Pixels  # HAND (with its arm), OBJECT or 0
    moves: NDArray[np.uint16]  # millimetres: the hand's scene flow magnitude, summed since the step before
    colour: Pixels | None
    separated: bool  # if not, all depth counts as the hand's, and motion is the summed depth difference
    focal: float  # the crop's focal length in pixels, and
    up: Floats  # the support plane's normal, in the depth camera's frame; both zero if not separated
    hands: Bitmap | None = None  # the part of HAND from the wrists on, where that is known

    @cached_property
    def motion(self) -> Floats:
        """SIDE x SIDE, in metres, summed over the whole clip."""
        return np.asarray(self.moves.sum(axis=0, dtype=np.uint32) / 1000, np.float32)

    def depth_of(self, label: int) -> NDArray[np.uint16]:
        return self.depth * (self.labels == label)


@dataclass(frozen=True)
class Step:
    """One frame's results, each SIDE x SIDE."""

    frame: Frame
    labels: Pixels
    motion: Floats | None  # of the hand, in metres, from the frame before


class FrontEnd:
    """One pass over one clip, with a few frames in memory at a time."""

    def __init__(self, frames: ClipFrames, separation: Separation = "geometry") -> None:
        self._frames, self._separation = frames, separation
        camera = frames.depth_camera
        self._aligned = self._align()
        self._opening = list(islice(self._aligned, _OPENING_FRAMES))
        self.count = len(frames)
        depths = [depth for _, depth in self._opening]
        while not any(np.isfinite(depth).any() for depth in depths):  # a camera that is still starting up
            self._opening, self.count = list(islice(self._aligned, _OPENING_FRAMES)), self.count - _OPENING_FRAMES
            depths = [depth for _, depth in self._opening]
        width, height = frames.size
        if camera is None:
            # A plane is a plane under any focal length, so a usual one will do to look for a table.
            guess = Camera(USUAL_FOCAL * width, USUAL_FOCAL * width, (width - 1) / 2, (height - 1) / 2)
            camera = guess if find_support_plane(steady_depth(depths), guess) else None
        if separation == "paper" and camera and self._opening[0][0] is None:
            raise InputError(f"{frames.name}: the paper's separation needs colour frames")
        self.stage = Stage(depths, camera, paper_crop=separation == "paper") if camera else None
        self.box = self.stage.box if self.stage else square_around((0, 0), max(width, height), frames.size)
        self.island = None  # of several things, the one that moves
        if self.stage and separation == "geometry" and len(np.unique(self.stage.islands)) > 2:
            self.island = moved_island(self.stage, (cut(None, depth, self.box) for _, depth in self._align()))
        self._separator = Separator(self.stage, self.island) if self.stage else None

    def _align(self) -> Iterator[tuple[Pixels | None, Floats]]:
        camera, size = self._frames.camera, self._frames.size
        for colour, depth in self._frames:
            if camera and camera.depth_sensor:
                yield (
                    None if colour is None else colour_to_depth(colour, depth, camera)[0],
                    depth + camera.depth_sensor.shift,
                )
            elif colour is not None and colour.shape[:2] != depth.shape:
                yield np.asarray(Image.fromarray(colour).resize(size, Image.Resampling.BOX)), depth
            else:
                yield colour, depth

    def steps(self) -> Iterator[Step]:
        optical = SceneFlow()
        last: Step | None = None
        for colour, depth in chain(self._opening, self._aligned):
            frame = cut(colour, depth, self.box)
            if self.stage is None or self._separator is None:
                motion = _depth_difference(last.frame.depth, frame.depth) if last else None
                last = Step(frame, np.isfinite(frame.depth).astype(np.uint8) * HAND, motion)
            else:
                flow = _hand_flow(optical, last, frame, self.stage) if last else None
                by_hue = self._separation == "paper"
                labels = separate_by_hue(frame, self.stage) if by_hue else self._separator(frame, flow)
                last = Step(frame, labels, _hand_speed(flow, last.labels) if last and flow is not None else None)
            yield last

    def streams(self, watch: Callable[[Step], None] | None = None) -> Streams:
        """`watch` is shown each step, for another use of the same pass."""
        chosen = evenly(self.count)
        sampled: list[Step] = []
        moves = np.zeros((SAMPLED_FRAMES, SIDE, SIDE), np.uint16)
        motion, largest_hand = np.zeros((SIDE, SIDE), np.float32), 0
        for index, step in enumerate(self.steps()):
            if watch:
                watch(step)
            if step.motion is not None:
                motion += step.motion
            largest_hand = max(largest_hand, int(np.count_nonzero(step.labels == HAND)))
            for slot in np.flatnonzero(chosen == index):
                sampled.append(replace(step, motion=None))
                moves[slot], motion[:] = millimetres(motion), 0
        name = self._frames.name
        if largest_hand < _LEAST_HAND:
            raise InputError(f"{name}: no hand was found; nothing moves into the space above the table")
        frames, labels = [each.frame for each in sampled], np.stack([self.settle(each) for each in sampled])
        depth = np.stack([millimetres(each.depth) for each in frames]) * (labels > 0)
        colour = None if frames[0].colour is None else np.array([each.colour for each in frames])
        streams = Streams(depth, labels, moves, colour, False, 0.0, np.zeros(3, np.float32))
        if self.stage and self.has_object:
            focal, up = self.stage.camera.fx, self.stage.plane.normal.astype(np.float32)
            hands = np.stack([up_to_wrists(own, each.depth, focal) for own, each in zip(labels, frames, strict=True)])
            streams = replace(streams, separated=True, focal=focal, up=up, hands=hands)
        if np.count_nonzero(streams.motion > _LEAST_MOTION) < _LEAST_HAND:
            raise InputError(f"{name}: no motion was found in its {self.count} frames")
        return streams

    def displacement(self) -> float:
        """Metres by which the touched thing has moved from its rest, as of the last step."""
        return self._separator.displacement() if self._separator else 0.0

    def pose(self) -> Array:
        """4 x 4: that motion."""
        return self._separator.pose() if self._separator else np.eye(4)

    @property
    def has_object(self) -> bool:
        """As of the last step. A thing that the hand has only passed is not its object."""
        return bool(self._separator and (self._separation == "paper" or self._separator.is_used))

    def settle(self, step: Step) -> Pixels:
        """A step's labels, after the last: the thing that was used is the object, and the others are nothing."""
        table = np.zeros(256, np.uint8)
        table[HAND] = HAND
        if self._separator and self.has_object:
            table[[OBJECT, self._separator.touched or OBJECT]] = OBJECT
        labels = np.asarray(cv2.LUT(step.labels, table), np.uint8)
        return labels if self._separation == "paper" else snapped(labels, step.frame)


def evenly(count: int) -> NDArray[np.int_]:
    """The numbers of the SAMPLED_FRAMES of a clip of `count`. Those of a short one repeat."""
    return np.linspace(0, count - 1, SAMPLED_FRAMES).round().astype(int)


def millimetres(metres: Floats) -> NDArray[np.uint16]:
    """0 for NaN."""
    return np.fmax(metres * 1000 + 0.5, 0).clip(max=65534).astype(np.uint16)


def _hand_flow(optical: SceneFlow, last: Step, frame: Frame, stage: Stage) -> Floats | None:
    """Scene flow (SIDE x SIDE x 3, metres in the camera's frame), around the hand and object, and NaN elsewhere."""
    if not (last.labels == HAND).any():
        return None
    left, top, width, height = cv2.boundingRect(((last.labels == HAND) | (last.labels == OBJECT)).view(np.uint8))
    # Room to move, in steps of 32 pixels so that few different windows occur. DIS needs 64 for its pyramid.
    x0, y0 = (max(0, min((start - 16) // 32 * 32, SIDE - 76)) for start in (left, top))
    x1, y1 = (
        min(SIDE, max(-(-(end + 16) // 32) * 32, start + 64)) for start, end in ((x0, left + width), (y0, top + height))
    )
    window = np.s_[y0:y1, x0:x1]
    before, after = (stage.silhouette(each, window) for each in (last.frame, frame))
    flow = np.full((SIDE, SIDE, 3), np.nan, np.float32)
    flow[window] = optical(before, after, last.frame.depth[window], frame.depth[window], stage.rays[window])
    return flow


def _hand_speed(flow: Floats, labels: Pixels) -> Floats:
    speed, hand = np.zeros((SIDE, SIDE), np.float32), np.flatnonzero(labels == HAND)
    speed.flat[hand] = np.nan_to_num(np.linalg.norm(flow.reshape(-1, 3)[hand], axis=1))
    return speed


def _depth_difference(before: Floats, after: Floats) -> Floats:
    """A pixel that the body enters or leaves counts as a fixed step, not as its whole distance from the camera."""
    step = np.float32(0.1)
    return np.where(np.isnan(before) != np.isnan(after), step, np.nan_to_num(np.abs(after - before)).clip(max=step))
