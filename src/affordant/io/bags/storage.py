"""The messages in a bag. A whole file is read in order of time, and one that lost its end from its start."""

import shutil
import sqlite3
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import cache, cached_property
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, NamedTuple, TypeAlias

import yaml
from mcap.reader import NonSeekingReader, SeekingReader
from rosbags import rosbag1
from rosbags.rosbag1.reader import Header, RecordType, decompressors, read_bytes, read_uint32
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from zstandard import ZstdDecompressor, ZstdError

from affordant.errors import InputError
from affordant.files import children, read_text, scratch_folder
from affordant.io.frames import ROS2_SUFFIXES

IMAGE, COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
INFO, TRANSFORMS = "sensor_msgs/msg/CameraInfo", "tf2_msgs/msg/TFMessage"
_SDK_IMAGE = "realsense_msgs/msg/Image"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_MAX_MESSAGE_BYTES = 2**30
_MAX_METADATA_BYTES = 2**24

Wanted: TypeAlias = Callable[[str, str], bool]  # given a topic and its type


class Stored(NamedTuple):
    topic: str
    kind: str
    received: int  # nanoseconds
    data: bytes
    is_ros1: bool

    def decode(self) -> Any:
        """With the standard definitions. rosbags compiles definitions to code, so a bag's own are not used."""
        types = _standard_types(self.is_ros1)
        if not self.is_ros1:
            return types.deserialize_cdr(_expanded(self.data), self.kind)
        try:
            return types.deserialize_ros1(self.data, self.kind)
        except SerdeError:
            if self.kind != IMAGE:
                raise
            return types.deserialize_ros1(self.data, _SDK_IMAGE)


class Storage:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.damage: str | None = None  # known once the messages have been read

    def messages(self, is_wanted: Wanted) -> Iterator[Stored]:
        """In the same order every time."""
        for part in self._parts:
            read, scan = _READERS.get(part.suffix.lower(), _READERS[".bag"])  # or .bag.active
            has_started = False
            try:
                for stored in read(part, is_wanted):
                    has_started = True
                    yield stored
            except Exception as error:  # each storage and compression library has its own
                self._note(part, error)
                with suppress(Exception):  # it ends at the cut
                    yield from () if has_started else (each for each in scan(part) if is_wanted(each.topic, each.kind))

    def _note(self, part: Path, cause: object) -> None:
        where = f"{part.name}: " if self.path.is_dir() else ""
        self.damage = self.damage or where + (str(cause) or type(cause).__name__)

    @cached_property
    def _parts(self) -> list[Path]:
        if not self.path.is_dir():
            if not self.path.is_file():
                raise InputError(f"{self.path}: no such file or folder")
            return [self._readable(self.path)]
        found = {part.name: part for part in children(self.path) if part.name.lower().endswith(ROS2_SUFFIXES)}
        names = self._listed_names() or [
            name for name in found if name.removesuffix(".zstd") not in found.keys() - {name}
        ]
        parts = []
        for name in names:
            if (part := found.get(name) or found.get(name.removesuffix(".zstd"))) and part.is_file():
                parts.append(self._readable(part))
            else:
                self._note(self.path / name, "the file is missing")
        return parts

    def _listed_names(self) -> list[str]:
        """Nothing else in metadata.yaml is needed, and a recorder that was killed writes none."""
        try:
            document = yaml.load(read_text(self.path / "metadata.yaml", _MAX_METADATA_BYTES), yaml.BaseLoader)
            return [PurePosixPath(each).name for each in document["rosbag2_bagfile_information"]["relative_file_paths"]]
        except (InputError, yaml.YAMLError, KeyError, TypeError, RecursionError):
            return []

    def _readable(self, part: Path) -> Path:
        """The file, or a temporary copy if it is compressed as a whole or has changes in a write-ahead log."""
        log = part.with_name(f"{part.name}-wal")
        is_compressed, has_log = part.suffix.lower() == ".zstd", log.is_file() and log.stat().st_size > 0
        if not (is_compressed or has_log):
            return part
        folder = (stack := ExitStack()).enter_context(scratch_folder())
        weakref.finalize(self, stack.close)
        copy = folder / (part.stem if is_compressed else part.name)
        try:
            if is_compressed:
                with part.open("rb") as source, copy.open("wb") as target:
                    ZstdDecompressor().copy_stream(source, target)
            else:
                shutil.copyfile(part, copy)
                shutil.copyfile(log, folder / log.name)
                with closing(sqlite3.connect(copy)) as database:
                    database.execute("PRAGMA wal_checkpoint")
        except (ZstdError, sqlite3.Error) as error:
            self._note(part, error)
        except OSError as error:
            raise InputError(f"{part}: can't be unpacked into {folder.parent}: {error.strerror}") from error
        return copy


def _expanded(data: bytes) -> bytes:
    """A recorder may compress each message. CDR starts with a zero byte, so the two can't be confused."""
    if data[:4] != _ZSTD_MAGIC:
        return data
    reader, expanded = ZstdDecompressor().stream_reader(data), BytesIO()
    while expanded.tell() < _MAX_MESSAGE_BYTES and (block := reader.read(2**20)):
        expanded.write(block)
    return expanded.getvalue()


@cache
def _standard_types(is_ros1: bool) -> Any:
    types = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    if TRANSFORMS not in types.types:
        types.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TRANSFORMS))
    if is_ros1:  # the RealSense SDK appends a field to Image, and keeps the standard type's name and checksum
        fields = "std_msgs/Header header,uint32 height,uint32 width,string encoding,uint8 is_bigendian,uint32 step"
        types.register(get_types_from_msg(f"{fields},uint8[] data,float32 depth_units".replace(",", "\n"), _SDK_IMAGE))
    return types


@cache
def _kind(name: str) -> str:
    """A type's name as ROS 2 spells it. The first tf had its own name for the same message."""
    parts = name.split("/")
    return TRANSFORMS if (parts[0], parts[-1]) == ("tf", "tfMessage") else f"{parts[0]}/msg/{parts[-1]}"


def _read_ros1(path: Path, is_wanted: Wanted) -> Iterator[Stored]:
    with rosbag1.Reader(path) as reader:
        wanted = [each for each in reader.connections if is_wanted(each.topic, _kind(each.msgtype))]
        for connection, received, data in reader.messages(wanted) if wanted else ():
            yield Stored(connection.topic, _kind(connection.msgtype), received, data, True)


def _scan_ros1(path: Path) -> Iterator[Stored]:
    connections: dict[int, tuple[str, str]] = {}

    def records(source: BinaryIO, end: int) -> Iterator[Stored]:
        while source.tell() < end:
            header = Header.read(source)
            kind, length = header.get_uint8("op"), read_uint32(source)
            if kind == RecordType.CHUNK and header.get_string("compression") == "none":
                continue  # its records follow, and may be cut anywhere
            data = read_bytes(source, min(length, end + 1))
            if kind == RecordType.CHUNK:
                chunk = decompressors[header.get_string("compression")](data)
                yield from records(BytesIO(chunk), len(chunk))
            elif kind == RecordType.CONNECTION:
                details = Header.read(BytesIO(length.to_bytes(4, "little") + data))
                connections[header.get_uint32("conn")] = header.get_string("topic"), _kind(details.get_string("type"))
            elif kind == RecordType.MSGDATA:
                yield Stored(*connections[header.get_uint32("conn")], header.get_time("time"), data, True)

    with path.open("rb") as file:
        if file.readline(20) == b"#ROSBAG V2.0\n":
            yield from records(file, path.stat().st_size)


def _read_mcap(path: Path, is_wanted: Wanted) -> Iterator[Stored]:
    with path.open("rb") as file:
        reader = SeekingReader(file, validate_crcs=True, record_size_limit=path.stat().st_size)
        summary = reader.get_summary()
        if not (summary and summary.chunk_indexes and summary.channels):  # sorting would hold the whole file in memory
            yield from (each for each in _scan_mcap(path) if is_wanted(each.topic, each.kind))
        elif topics := [
            each.topic
            for each in summary.channels.values()
            if each.schema_id and is_wanted(each.topic, _kind(summary.schemas[each.schema_id].name))
        ]:
            yield from (each for each in _from_mcap(reader.iter_messages(topics)) if is_wanted(each.topic, each.kind))


def _scan_mcap(path: Path) -> Iterator[Stored]:
    with path.open("rb") as file:
        reader = NonSeekingReader(file, validate_crcs=True, record_size_limit=path.stat().st_size)
        yield from _from_mcap(reader.iter_messages(log_time_order=False))


def _from_mcap(records: Iterator[Any]) -> Iterator[Stored]:
    for schema, channel, message in records:
        if schema and channel.message_encoding in ("cdr", "ros1"):
            is_ros1 = channel.message_encoding == "ros1"
            yield Stored(channel.topic, _kind(schema.name), message.log_time, message.data, is_ros1)


def _read_sqlite(path: Path, is_wanted: Wanted, is_whole: bool = True) -> Iterator[Stored]:
    """Only the two tables that every version has, so definitions may be missing or of any kind."""
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True, check_same_thread=False)) as base:
        if not is_whole:
            base.execute("PRAGMA writable_schema = ON")  # SQLite then opens a file that is shorter than it says
        rows = base.execute("SELECT id, name, type FROM topics")
        topics = {int(number): (name, _kind(kind)) for number, name, kind in rows if is_wanted(name, _kind(kind))}
        # Sorting the rows themselves would copy every picture, in a file that has no index.
        query = f"SELECT id, topic_id, timestamp FROM messages WHERE topic_id IN ({','.join(map(str, topics))})"
        for row, topic, received in base.execute(query + " ORDER BY timestamp, id" * is_whole):
            (data,) = base.execute("SELECT data FROM messages WHERE id = ?", (row,)).fetchone()
            yield Stored(*topics[topic], int(received), data, False)


def _scan_sqlite(path: Path) -> Iterator[Stored]:
    return _read_sqlite(path, lambda topic, kind: True, is_whole=False)


_READERS: dict[str, tuple[Callable[[Path, Wanted], Iterator[Stored]], Callable[[Path], Iterator[Stored]]]] = {
    ".bag": (_read_ros1, _scan_ros1),
    ".mcap": (_read_mcap, _scan_mcap),
    ".db3": (_read_sqlite, _scan_sqlite),
}
