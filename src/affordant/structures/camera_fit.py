"""Whether a camera, a photo and its depth belong together. Intrinsics hold for one resolution only."""

from dataclasses import replace

from affordant.errors import InputError
from affordant.structures.arrays import Size
from affordant.structures.camera import Camera

# How far a real principal point may lie from the middle, as a share of the width and of the height.
_MAX_OFFSET = (0.08, 0.1)
# Nearer than that, it still gives away one of these sizes if it is off this picture's middle, and right in theirs.
_USUAL_SIZES = (
    *((512, 424), (640, 400), (640, 480), (640, 576), (720, 480), (752, 480), (848, 480)),
    *((1280, 720), (1280, 800), (1280, 960), (1280, 1024), (1920, 1080), (1920, 1200)),
)
_OFF_MIDDLE, _IN_MIDDLE = 0.045, 0.015


def fit_camera(camera: Camera, colour: Size | None, depth: Size, name: str) -> Camera:
    """The camera of the colour picture, or of aligned depth if there is no colour.

    Aligned depth may be smaller than the colour, as a phone's LiDAR is, with intrinsics for either of the two.
    """
    if (sensor := camera.depth_sensor) and sensor.camera.modes and _in_mode(sensor.camera, depth).size != depth:
        camera, sensor = replace(camera, depth_sensor=None), None  # the device's software has aligned it
    if sensor:
        own = _for_size(sensor.camera, [depth], f"{name} (depth)")
        return replace(
            _for_size(camera, [colour], name) if colour else camera, depth_sensor=replace(sensor, camera=own)
        )
    check_aligned(colour, depth, name)
    return _for_size(camera, [colour or depth, depth], name)


def check_aligned(colour: Size | None, depth: Size, name: str) -> None:
    if colour and (depth[0] > colour[0] or abs(depth[0] * colour[1] / colour[0] - depth[1]) >= 1):
        raise InputError(
            "{}: the colour is {} x {} but the depth is {} x {}. Aligned depth has the upright colour's shape, at its "
            "size or smaller; for separate cameras, give a calibration folder.".format(name, *colour, *depth)
        )


def _for_size(camera: Camera, sizes: list[Size], name: str) -> Camera:
    """The camera at the first of `sizes`. It may have been calibrated at any of them."""
    camera = _in_mode(camera, sizes[0])
    best = min(sizes, key=lambda size: (size != camera.size, max(_offsets(camera, size))))
    if camera.size and camera.size != best:
        raise InputError(_mismatch(name, sizes[0], "{} x {}".format(*camera.size)))
    if not camera.size and not _is_centred(camera, best):
        guess = f"about {2 * camera.cx:.0f} x {2 * camera.cy:.0f}, going by its principal point"
        raise InputError(
            f"{_mismatch(name, sizes[0], guess)}. If it is right, state width and height in a camera file."
        )
    camera.check_focal_length(best, name)
    return camera.resized(best, sizes[0])


def _mismatch(name: str, size: Size, calibrated: str) -> str:
    return f"{name}: {size[0]} x {size[1]} does not match the camera, which is for {calibrated}"


def _in_mode(camera: Camera, size: Size) -> Camera:
    box = dict(camera.modes).get(size)
    return camera.window(box, size) if box else camera


def _offsets(camera: Camera, size: Size) -> tuple[float, float]:
    return abs((camera.cx + 0.5) / size[0] - 0.5), abs((camera.cy + 0.5) / size[1] - 0.5)


def _is_centred(camera: Camera, size: Size) -> bool:
    x, y = _offsets(camera, size)
    is_anothers = max(x, y) > _OFF_MIDDLE and any(max(_offsets(camera, each)) < _IN_MIDDLE for each in _USUAL_SIZES)
    return x < _MAX_OFFSET[0] and y < _MAX_OFFSET[1] and not is_anothers
