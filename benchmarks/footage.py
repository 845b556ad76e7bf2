"""Made-up recordings of real photos, with known motion: videos, and bags of each kind. The tests use them too."""

import struct
from collections.abc import Iterable, Iterator
from fractions import Fraction
from io import BytesIO
from itertools import groupby, islice
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from affordant import Camera

BAG_KINDS = ("ros1.bag", "sqlite", "mcap")
START = 1_700_000_000_123_456_789  # nanoseconds
PERIOD = 33_333_333


def pan(photo: Image.Image, offsets: Iterable, size=(1280, 720), noise=0.0, seed=0) -> Iterator[np.ndarray]:
    """A window of `size` at each (x, y) of the photo, with sensor noise."""
    grain = np.random.default_rng(seed).normal(0, noise, (size[1] + 200, size[0] + 200, 3)).astype(np.int16)
    random, pixels = np.random.default_rng(seed), np.asarray(photo)
    for x, y in offsets:
        top, left = random.integers(200, size=2)
        window = pixels[y : y + size[1], x : x + size[0]] + grain[top : top + size[1], left : left + size[0]]
        yield window.clip(0, 255).astype(np.uint8)


def enlarged(video: Path, size=(1280, 720), count: int | None = None) -> Iterator[np.ndarray]:
    """A real video's first frames, cut to the shape of `size`."""
    with av.open(str(video)) as container:
        for frame in islice(container.decode(video=0), count):
            yield np.asarray(ImageOps.fit(frame.to_image(), size))


def write_video(path: Path, frames, times=None, codec="libx264", pixels="yuv420p", turn=None, **options) -> Path:
    """`times` are milliseconds. `turn` is the display's rotation (anticlockwise) and mirroring."""
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=30, options={"preset": "veryfast"} if codec == "libx264" else {})
        if times:
            stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        for index, array in enumerate(frames):
            if not index:
                stream.height, stream.width, stream.pix_fmt = *array.shape[:2], pixels
                if turn:
                    stream.set_display_rotation(turn[0], hflip=turn[1])
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(array), "rgb24")
            frame.pts, frame.time_base = (times[index], Fraction(1, 1000)) if times else (index, Fraction(1, 30))
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def encode_rvl(depth: np.ndarray) -> bytes:
    """Pixel by pixel, as the format is described."""
    runs = [(has_value, list(run)) for has_value, run in groupby(depth.ravel().tolist(), bool)]
    numbers, previous = [0] * runs[0][0], 0
    for has_value, run in runs:
        numbers.append(len(run))
        for value in run * has_value:
            numbers.append(2 * (value - previous) if value >= previous else 2 * (previous - value) - 1)
            previous = value
    digits = []
    for number in numbers + [0] * (not runs[-1][0]):
        *lower, highest = oct(number)[:1:-1]
        digits += [f"{int(digit) + 8:x}" for digit in lower] + [highest]
    return np.frombuffer(bytes.fromhex("".join(digits) + "0" * (-len(digits) % 8)), ">u4").astype("<u4").tobytes()


class BagWriter:
    def __init__(self, path: Path) -> None:
        """The path's name is one of BAG_KINDS."""
        self.is_ros1 = path.suffix == ".bag"
        self._types = get_typestore(Stores.ROS1_NOETIC if self.is_ros1 else Stores.ROS2_HUMBLE)
        if self.is_ros1:
            self._types.register(
                get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage")
            )
        plugin = rosbag2.StoragePlugin.MCAP if path.name == "mcap" else rosbag2.StoragePlugin.SQLITE3
        self._writer = rosbag1.Writer(path) if self.is_ros1 else rosbag2.Writer(path, version=9, storage_plugin=plugin)
        self._connections = {}

    def __enter__(self) -> "BagWriter":
        self._writer.open()
        return self

    def __exit__(self, *error) -> None:
        self._writer.close()

    def image(self, topic, stamp, array, encoding, frame="camera", padding=0, late=0) -> None:
        """`array` is RGB, or millimetres."""
        kind = encoding.split(";")[0]
        if ";" in encoding:
            prefix, buffer = struct.pack("<iff", 0, 10100, -1009) * ("Depth" in encoding), BytesIO()
            if kind == "32FC1":
                array = (
                    np.where(array > 0, 10100e3 / np.maximum(array, 1) - 1009, 0).clip(0, 65535).round().astype("u2")
                )
            if "rvl" in encoding:
                buffer.write(struct.pack("<II", *array.shape[::-1]) + encode_rvl(array))
            else:
                Image.fromarray(array).save(buffer, "JPEG" if "jpeg" in encoding else "PNG", compress_level=1)
            return self.compressed(topic, stamp, encoding, prefix + buffer.getvalue(), frame, late)
        values = {"bgr8": lambda: array[..., ::-1], "32FC1": lambda: np.float32(array) * np.float32(0.001)}.get(
            kind, lambda: array
        )()
        rows = np.pad(
            np.ascontiguousarray(values).reshape(len(array), -1).view(np.uint8),
            ((0, 0), (0, padding)),
            constant_values=77,
        )
        fields = *array.shape[:2], kind, int(values.dtype.byteorder == ">"), rows.shape[1], rows.ravel()
        return self._write(topic, stamp + late, self._make("sensor_msgs/Image", self._header(stamp, frame), *fields))

    def compressed(self, topic: str, stamp: int, stated: str, data: bytes, frame="camera", late=0) -> None:
        fields = self._header(stamp, frame), stated, np.frombuffer(data, np.uint8)
        self._write(topic, stamp + late, self._make("sensor_msgs/CompressedImage", *fields))

    def info(
        self,
        topic: str,
        camera: Camera,
        frame="camera",
        stamp=START,
        model="plumb_bob",
        projection=None,
        binning=(0, 0),
        region=(0, 0, 0, 0),
    ) -> None:
        """`region` is left, top, width and height."""
        matrix = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]], float)
        projection = np.pad(matrix, ((0, 0), (0, 1))) if projection is None else np.array(projection, float)
        numbers = np.array(camera.distortion or [0] * 5, float), matrix.ravel(), np.eye(3).ravel(), projection.ravel()
        roi = self._make("sensor_msgs/RegionOfInterest", *region[:2], region[3], region[2], False)
        fields = self._header(stamp, frame), *camera.size[::-1], model, *numbers, *binning, roi
        self._write(topic, stamp, self._make("sensor_msgs/CameraInfo", *fields))

    def link(self, parent: str, child: str, shift, turn=(0.0, 0.0, 0.0, 1.0), stamp=None) -> None:
        """On /tf with a `stamp`, else on /tf_static."""
        header = self._header(stamp or START, parent)
        stamped = self._make("geometry_msgs/TransformStamped", header, child, self._transform(shift, turn))
        self._write("/tf" if stamp else "/tf_static", stamp or START, self._make("tf2_msgs/TFMessage", [stamped]))

    def extrinsics(self, topic: str, shift, turn) -> None:
        self._write(topic, START, self._transform(shift, turn))

    def value(self, topic: str, value: str | float, received=START) -> None:
        self._write(topic, received, self._make(f"std_msgs/{'String' if isinstance(value, str) else 'Float32'}", value))

    def serialise(self, message) -> bytes:
        """Replace it to write messages as other recorders do."""
        serialise = self._types.serialize_ros1 if self.is_ros1 else self._types.serialize_cdr
        return bytes(serialise(message, message.__msgtype__))

    def _transform(self, shift, turn):
        parts = self._make("geometry_msgs/Vector3", *shift), self._make("geometry_msgs/Quaternion", *turn)
        return self._make("geometry_msgs/Transform", *parts)

    def _make(self, name: str, *fields):
        return self._types.types[name.replace("/", "/msg/")](*fields)

    def _header(self, stamp: int, frame: str):
        return self._make(
            "std_msgs/Header", *[0] * self.is_ros1, self._make("builtin_interfaces/Time", *divmod(stamp, 10**9)), frame
        )

    def _write(self, topic: str, received: int, message) -> None:
        name = message.__msgtype__
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(topic, name, typestore=self._types)
        self._writer.write(self._connections[topic], received, self.serialise(message))


def write_bag(path: Path, pairs, camera: Camera, colour="rgb8", depth="16UC1", padding=0, dropped=()) -> Path:
    """Depth is stamped 4 ms after its colour, and arrives two frames late."""
    with BagWriter(path) as bag:
        bag.info("/camera/color/camera_info", camera)
        for index, (rgb, millimetres) in enumerate(pairs):
            stamp = START + index * PERIOD
            bag.image("/camera/color/image_raw", stamp, rgb, colour, padding=padding)
            if index not in dropped:
                bag.image(
                    "/camera/depth/image_raw", stamp + 4 * 10**6, millimetres, depth, padding=padding, late=2 * PERIOD
                )
    return path
