"""How far something went between two views with depth, in metres in the camera's frame."""

import numpy as np
from numpy.typing import NDArray

from affordant.geometry.icp import rigid_fit
from affordant.interaction.onsets import length
from affordant.interaction.point_tracker import values_at, warp
from affordant.interaction.views import View
from affordant.structures.camera import Array
from affordant.structures.pose import moved


def _lifted(view: View, pixels: Array) -> Array:
    """N x 2 -> N x 3 metres in the camera's frame, or NaN. A corner on an edge belongs to the near side."""
    assert view.depth
    at = (pixels + 0.5) * np.divide(view.depth.size, view.grey.shape[::-1]) - 0.5
    around = [values_at(view.depth.metres, at + offset) for offset in 2 * (np.indices((3, 3)).reshape(2, -1).T - 1)]
    return view.depth.camera.rays(*at.T) * np.fmin.reduce(around).astype(float)[:, None]


def points_step(before: View, view: View, ids: NDArray[np.int64], still: float) -> Array:
    """Of the points with these ids. Those that step under `still` pixels give the camera's own motion."""
    shared, old, new = np.intersect1d(before.points.ids, view.points.ids, assume_unique=True, return_indices=True)
    starts, ends = _lifted(before, before.points.at[old]), _lifted(view, view.points.at[new])
    is_known = np.isfinite(starts + ends).all(axis=1)
    own, scene = is_known & np.isin(shared, ids), is_known & (length(view.points.step[new]) < still)
    scene &= np.abs(ends[:, 2] / starts[:, 2] - 1) < 0.05
    if not np.array_equal(view.motion, np.eye(3)) and scene.sum() >= 20:  # type: ignore[arg-type]
        starts = moved(rigid_fit(starts[scene], ends[scene]), starts)
    return np.median((ends - starts)[own], axis=0) if own.any() else np.zeros(3)


def place_step(before: View, view: View, place: Array, step: Array) -> Array:
    """Of what is at `place` in the later view, and came there by `step` pixels."""
    assert view.motion is not None
    start = warp(place[None] - step, np.linalg.inv(view.motion))
    return np.nan_to_num(_lifted(view, place[None]) - _lifted(before, start))[0]
