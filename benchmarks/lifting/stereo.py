"""Depth as an active stereo camera such as a RealSense D415 measures it.

The size and grain of the noise are those of flat patches in real RealSense frames of tabletops. The holes and edges
are modelled on the look of the same frames.
"""

import cv2
import numpy as np

from affordant import Camera

BASELINE = 0.055
NOISE, NOISE_GRAIN = 0.0024, 5  # metres at one metre, growing as the square; the sigma in pixels of its blur
FIXED_SHARE = 0.5  # of the noise's variance: the part that stays from frame to frame
DISPARITY_STEP = 1 / 32  # pixels
WINDOW = 1.5  # the sigma in pixels over which matching blends small steps
EDGE = 0.02  # metres, and more beyond one metre; a higher step is not blended
GRAZING = 80  # degrees from the normal, about which matching fails
METAL_HOLES = 0.55  # the share of bare metal that gives no depth


def measure(depth: np.ndarray, metal: np.ndarray, camera: Camera, seed: int, frame: int = 0) -> np.ndarray:
    """Millimetres with 0 for holes, from true metres and a mask of bare metal. Frames of one `seed` share flaws."""
    fixed, fresh = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1, frame])

    def field(grain: float, fixed_share: float = FIXED_SHARE) -> np.ndarray:
        white = [each.standard_normal(depth.shape, np.float32) for each in (fixed, fresh)]
        smooth = cv2.GaussianBlur(fixed_share**0.5 * white[0] + (1 - fixed_share) ** 0.5 * white[1], (0, 0), grain)
        return smooth / smooth.std()

    rows, columns = np.indices(depth.shape, np.float32)
    true = np.where(depth > 0, depth, 10).astype(np.float32)
    ragged = cv2.remap(
        true, columns + 0.7 * field(2), rows + 0.7 * field(2), cv2.INTER_NEAREST, None, cv2.BORDER_REFLECT
    )
    step = cv2.morphologyEx(ragged, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) / np.maximum(1, true**2)
    by_edge = cv2.dilate(step, np.ones((5, 5), np.uint8)) > EDGE
    chance = field(1.2)
    is_flying = (step > EDGE) & (chance > 1)
    seen = np.where(by_edge & ~is_flying, ragged, cv2.GaussianBlur(ragged, (0, 0), WINDOW))

    scale = camera.fx * BASELINE
    disparity = scale / seen + scale * NOISE * (field(NOISE_GRAIN) + 1.5 * metal * field(2))
    measured = scale / (np.round(disparity / DISPARITY_STEP).clip(1) * DISPARITY_STEP)

    holes = (step > EDGE) & (chance < -0.5)
    holes |= _is_shadowed(columns - scale / ragged)
    holes |= _incidence(true, camera) > GRAZING + 3 * field(2)
    glare = field(4, fixed_share=0.9)
    holes |= metal & (glare < np.quantile(glare[::4, ::4], METAL_HOLES))
    return np.where(holes | (true > 6), 0, measured * 1000).round().clip(0, 65535).astype(np.uint16)


def _is_shadowed(in_right: np.ndarray) -> np.ndarray:
    """What the right camera can't see, given the column in its picture at which each pixel would be."""
    leftmost = np.minimum.accumulate(in_right[:, ::-1], axis=1)[:, ::-1]
    return (in_right > leftmost + 0.5) | (in_right < 0)


def _incidence(depth: np.ndarray, camera: Camera) -> np.ndarray:
    """Degrees between each ray and its surface's normal. A slope is taken on the gentler side, so edges have none."""
    slopes = []
    for axis, focal in ((1, camera.fx), (0, camera.fy)):
        rise = np.abs(depth - np.roll(depth, 1, axis))
        slopes.append(np.minimum(rise, np.roll(rise, -1, axis)) * focal / depth)
    return np.degrees(np.arctan(np.hypot(*slopes)))
