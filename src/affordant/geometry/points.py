"""Lists of points."""

from typing import Any

from numpy.typing import NDArray


def thinned(points: NDArray[Any], count: int) -> NDArray[Any]:
    """At most `count` of them, evenly from the list."""
    return points[:: len(points) // count + 1]
