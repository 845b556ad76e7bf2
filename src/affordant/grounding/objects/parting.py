"""Depth parts touching things: a piece of a mask that lies across a step, on another surface, is cut off.

Where there is no step, as round a knife that lies flat, and where depth has a hole, a mask stays as it is.
Edges are not moved to the depth's, since a real sensor's are more ragged than the network's.
"""

from collections.abc import Sequence

import numpy as np

from affordant.geometry.contact import depth_step
from affordant.geometry.surfaces import label_linked
from affordant.grounding.lifting import AlignedDepth
from affordant.grounding.objects.candidates import Candidates
from affordant.structures.arrays import Box, Floats

_JOINING_SLOPE = 2.0  # the tangent of the steepest surface that counts as one
_HOLE_CELLS = 4  # a shadow this wide doesn't hide a step
_FAINT = 0.35  # from this level a cell is in a piece of its mask
# A piece has leaked if it is under this share of the largest, the network was unsure of it, and this share of its
# border goes on smoothly into what is not the object.
_LEAK_SIZE, _LEAK_LEVEL, _LEAK_BORDER = 0.45, 0.8, 0.35
_SLIVER = 2.5  # cells; a thinner piece may be an edge or a handle that the depth is not quite aligned with
_FAINTEST = 1e-9
# Each cell with its neighbour across, and with its neighbour down.
_SIDES: Sequence[Sequence[tuple[slice, slice]]] = (np.s_[:, 1:], np.s_[:, :-1]), (np.s_[1:, :], np.s_[:-1, :])


def part_by_depth(
    candidates: Candidates, maps: Floats, which: Sequence[int], depth: AlignedDepth, box: Box
) -> tuple[Candidates, Floats]:
    """New masks and K x actions x rows x columns `maps` for `which` of the candidates, found in the photo's `box`."""
    which, shape = list(which), candidates.masks.shape[1:]
    origin, end = np.reshape(box, (2, 2)) * np.divide(depth.size, depth.photo_size)
    first, last = (origin + candidates.windows[which].reshape(-1, 2, 2) * (end - origin)).transpose(1, 0, 2)
    cell = (last - first) / shape[::-1]
    columns, rows = (
        (first[:, [axis]] + (np.arange(shape[1 - axis]) + 0.5) * cell[:, [axis]]).astype(int).clip(0, pixels - 1)
        for axis, pixels in enumerate(depth.size)
    )
    metres, angles = depth.metres[rows[:, :, None], columns[:, None]], (cell / depth.camera.fx).astype(np.float32)

    before = candidates.masks[which]
    after = part_masks(before, metres, angles)
    if np.array_equal(after, before):
        return candidates, maps
    masks, maps = candidates.masks.copy(), maps.copy()
    masks[which] = after
    for index, is_cut in zip(which, after < before, strict=True):
        maps[index][:, is_cut] *= _FAINTEST
    return candidates._replace(masks=masks), maps


def part_masks(masks: Floats, metres: Floats, angles: Floats) -> Floats:
    """`masks` and their `metres` are K x rows x columns, and a cell's width and height K x 2 `angles` in radians."""
    parted = masks.copy()
    for mask, raw, filled, angle in zip(parted, metres, _without_shadows(metres), angles, strict=True):
        mask[_leaks(mask, filled, angle) & np.isfinite(raw)] = 0
    return np.where((parted > 0.5).any(axis=(1, 2), keepdims=True), parted, masks)


def _without_shadows(metres: Floats) -> Floats:
    """A hole beside an edge is a shadow on the farther surface."""
    for _ in range(_HOLE_CELLS * bool(np.isnan(metres).any())):
        near = np.pad(metres, ((0, 0), (1, 1), (1, 1)), constant_values=np.nan)
        farthest = np.fmax(
            np.fmax(near[:, 1:-1, 2:], near[:, 1:-1, :-2]), np.fmax(near[:, 2:, 1:-1], near[:, :-2, 1:-1])
        )
        metres = np.where(np.isnan(metres), farthest, metres)
    return metres


def _leaks(mask: Floats, metres: Floats, angle: Floats) -> np.ndarray:
    """The cells of a mask's pieces that belong to another surface. A handle has steps all round, so it stays."""
    is_on = mask > _FAINT
    smooth = [
        np.abs(metres[one] - metres[other]) < depth_step(metres[one]) + _JOINING_SLOPE * across * metres[one]
        for (one, other), across in zip(_SIDES, angle, strict=True)
    ]
    links = (is_smooth & is_on[one] & is_on[other] for (one, other), is_smooth in zip(_SIDES, smooth, strict=True))
    pieces, count = label_linked(is_on & np.isfinite(metres), *links)
    border, open_border = np.zeros(count + 1), np.zeros(count + 1)
    if count < 2:
        return np.zeros_like(is_on)
    for pair, is_smooth in zip(_SIDES, smooth, strict=True):
        for one, other in (pair, pair[::-1]):
            is_border = pieces[one] != pieces[other]
            border += np.bincount(pieces[one][is_border], minlength=count + 1)
            open_border += np.bincount(pieces[one][is_border & is_smooth], minlength=count + 1)
    weights, cells = np.bincount(pieces.ravel(), mask.ravel()), np.bincount(pieces.ravel())
    is_leak = (weights < _LEAK_SIZE * weights[1:].max()) & (weights <= _LEAK_LEVEL * cells)
    is_leak &= cells > _SLIVER * border / 2
    is_leak &= open_border > _LEAK_BORDER * border
    return is_leak[pieces] & (pieces > 0)
