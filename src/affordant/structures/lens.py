"""OpenCV's lens models, between places on the plane z = 1 and where the lens shows them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]

_NEWTON_ROUNDS = 20
_CHUNK = 2**14  # pixels whose arrays stay in the cache
_STEP = 1e-6


@dataclass(frozen=True)
class Lens:
    coefficients: tuple[float, ...]
    fisheye: bool

    def distort(self, x: Array, y: Array) -> tuple[Array, Array]:
        r2 = x * x + y * y
        gain = self._gain(r2)
        if self.fisheye:
            return x * gain, y * gain
        _, _, p1, p2, _, _, _, _, s1, s2, s3, s4, tau_x, tau_y = self._padded
        x, y = x * gain + 2 * p1 * x * y + p2 * (r2 + 2 * x * x), y * gain + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y
        if s1 or s2 or s3 or s4:  # thin prism
            x, y = x + r2 * (s1 + r2 * s2), y + r2 * (s3 + r2 * s4)
        if tau_x or tau_y:  # a sensor that is tilted against the lens
            (sin_x, cos_x), (sin_y, cos_y) = ((math.sin(angle), math.cos(angle)) for angle in (tau_x, tau_y))
            z = sin_y * x - cos_y * sin_x * y + cos_y * cos_x
            x, y = cos_x * x / z, (cos_y * y - sin_x * sin_y * x) / z
        return x, y

    def undistort(self, seen_x: Array, seen_y: Array) -> tuple[Array, Array]:
        """By Newton's method. A corner that the model never reaches gets the farthest ray that it has."""
        goal_x, goal_y = (np.array(each, float).ravel() for each in (seen_x, seen_y))
        x, y = self._held(goal_x, goal_y, 0.7)
        for start in range(0, len(x), _CHUNK):
            todo = np.arange(start, min(start + _CHUNK, len(x)))
            for _ in range(_NEWTON_ROUNDS):
                before_x, before_y = x[todo], y[todo]
                x[todo], y[todo] = after = self._improved(before_x, before_y, goal_x[todo], goal_y[todo])
                # The error after a step is about the step's square.
                if not len(todo := todo[np.abs(after[0] - before_x) + np.abs(after[1] - before_y) > 1e-4]):
                    break
        return x.reshape(seen_x.shape), y.reshape(seen_y.shape)

    @cached_property
    def valid_radius(self) -> float:
        """Past its turning point, a distortion polynomial maps points far outside the view back into the picture."""
        radii = np.linspace(0, 10, 2001)
        with np.errstate(all="ignore"):
            turns = np.flatnonzero(np.diff(radii * self._gain(radii * radii)) <= 0)
        return float(radii[turns[0]]) if len(turns) else math.inf

    @property
    def _padded(self) -> tuple[float, ...]:
        return (*self.coefficients, *[0.0] * 14)[:14]

    def _gain(self, r2: Array) -> Array:
        if self.fisheye:
            radius = np.sqrt(r2) + 1e-12
            angle = np.arctan(radius)
            return angle * np.polyval([*self.coefficients[::-1], 1], angle * angle) / radius
        k1, k2, _, _, k3, k4, k5, k6 = self._padded[:8]
        return (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))

    def _improved(self, x: Array, y: Array, goal_x: Array, goal_y: Array) -> tuple[Array, Array]:
        u, v = self.distort(x, y)
        (a, c), (b, d) = (
            ((moved[0] - u) / _STEP, (moved[1] - v) / _STEP)
            for moved in (self.distort(x + _STEP, y), self.distort(x, y + _STEP))
        )
        miss_x, miss_y, determinant = goal_x - u, goal_y - v, np.maximum(a * d - b * c, 1e-6)
        return self._held(x + (d * miss_x - b * miss_y) / determinant, y + (a * miss_y - c * miss_x) / determinant)

    def _held(self, x: Array, y: Array, share: float = 0.97) -> tuple[Array, Array]:
        limit = share * min(self.valid_radius, 60)
        shrink = limit / np.maximum(np.sqrt(x * x + y * y), limit)
        return x * shrink, y * shrink
