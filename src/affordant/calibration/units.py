"""The unit of depth values, as people and files state it."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

from affordant.calibration.values import numbers_of
from affordant.errors import UsageError

_METRES = {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "um": 1e-6}


def parse_unit(unit: str | float) -> float:
    """Metres for each step: "mm", "m", "0.125mm", or a bare number of metres."""
    spelt = re.sub(r"met(er|re)s?$", "m", str(unit).strip().lower()).replace("milli", "m").replace("centi", "c")
    match = re.fullmatch(r"([\d.]+(?:e[-+]?\d+)?)? *(m|cm|mm|um)?", spelt)
    try:
        metres = float(match[1] or 1) * _METRES[match[2] or "m"] if match and match[0] else 0
    except ValueError:
        metres = 0
    if not 0 < metres < math.inf:
        raise UsageError(f"a depth unit looks like mm, m, 0.125mm or 0.001 (metres), not {unit!r}")
    return metres


def _by_magnitude(scale: float) -> float | None:
    """RealSense multiplies by its scale (0.001), Open3D divides by its own (1000), and BOP's is millimetres (0.1)."""
    if scale == 1:  # BOP's millimetres if the depth is integers, and Open3D's metres if it is floats: our default
        return None
    return scale if scale < 0.01 else 1 / scale if scale >= 100 else scale / 1000


def _steps_a_metre(factor: float) -> float | None:
    return None if factor == 1 else 1 / factor  # ORB-SLAM's 1 is for depth that is in metres already


UNIT_KEYS: dict[str, Callable[[float], float | None]] = {
    "depthunit": float,
    "depthunits": float,
    "depthunitscalefactor": float,  # Nerfstudio
    "integerdepthscale": float,  # Instant NGP
    "depthmapfactor": _steps_a_metre,  # ORB-SLAM
    "pngdepthscale": _steps_a_metre,  # NICE-SLAM
    "factordepth": _steps_a_metre,  # YCB-Video
    "depthscale": _by_magnitude,
    "depthfactor": _by_magnitude,
    "depthscalefactor": _by_magnitude,
}


def stated_unit(fields: Mapping[str, Any]) -> float | None:
    """Metres for each step, from the first of `UNIT_KEYS` among these plain keys."""
    key = next((key for key in UNIT_KEYS if fields.get(key) is not None), None)
    if key is None:
        return None
    if len(numbers := numbers_of(fields[key]) or ()) != 1:
        return parse_unit(fields[key])
    scale = parse_unit(numbers[0])
    return scale / 1000 if key == "depthscale" and "camk" in fields else UNIT_KEYS[key](scale)  # cam_K is BOP's
