"""The simulated clips of the `two_clips` fixture."""

from tabletop.motion import SKIN_TONES
from tabletop.recordings import Recording

DARK = Recording(0, "cup", "lift", seed=2, table="wood", skin=SKIN_TONES[-1])  # subject 0 trains
LIGHT = Recording(1, "bottle", "pour", seed=2, table="green", skin=(200, 175, 150))  # subject 1 tests
