"""Camera files as calibration tools write them, read into plain numbers. `Camera.load` builds on this."""

from affordant.calibration.documents import MAX_FILE_BYTES
from affordant.calibration.reading import from_values, naming, parse_calibration, read_calibration
from affordant.calibration.values import Calibration

__all__ = ["MAX_FILE_BYTES", "Calibration", "from_values", "naming", "parse_calibration", "read_calibration"]
