"""The messages in a bag. rosbags reads whole bags by their index; one that lost its end is read from its start."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from rosbags import rosbag1, rosbag2
from rosbags.rosbag1.reader import Header, RecordType, decompressors, read_bytes, read_uint32
from rosbags.typesys import Stores, get_typestore

from affordant.files import children

IMAGE, COMPRESSED, INFO, TRANSFORMS = _KINDS = ("Image", "CompressedImage", "CameraInfo", "TFMessage")
_TYPES = {kind: f"{'tf2' if kind == TRANSFORMS else 'sensor'}_msgs/msg/{kind}" for kind in _KINDS}


class Stored(NamedTuple):
    topic: str
    kind: str
    received: int  # nanoseconds
    data: bytes


class Storage:
    def __init__(self, path: Path) -> None:
        self.path, self.is_ros1 = path, not path.is_dir() and ".bag" in map(str.lower, path.suffixes[-2:])
        self.damage: str | None = None  # known once the messages have been read

    def messages(self, topics: Collection[str] | None = None) -> Iterator[Stored]:
        """Those of the kinds that we read, in the same order every time."""
        kinds = {name.replace("/msg/", "/"): kind for kind, name in _TYPES.items()}
        try:
            for topic, name, received, data in self._indexed(topics):
                kind = kinds.get(name.replace("/msg/", "/"))
                if kind and (topics is None or topic in topics):
                    yield Stored(topic, kind, received, data)
        except Exception as error:  # each storage and compression library has its own
            self.damage = self.damage or str(error) or type(error).__name__

    def decode(self, stored: Stored) -> Any:
        """With the standard definitions. rosbags compiles definitions to code, so a bag's own are not used."""
        types = _standard_types(self.is_ros1)
        return (types.deserialize_ros1 if self.is_ros1 else types.deserialize_cdr)(stored.data, _TYPES[stored.kind])

    def _indexed(self, topics: Collection[str] | None) -> Iterator[tuple[str, str, int, bytes]]:
        try:
            reader: Any = (rosbag1.Reader if self.is_ros1 else rosbag2.Reader)(self.path)
            reader.open()
        except Exception as error:
            self.damage = str(error)
            for part in children(self.path) if self.path.is_dir() else [self.path]:
                scan = (
                    _scan_ros1 if self.is_ros1 else {".mcap": _scan_mcap, ".db3": _scan_sqlite}.get(part.suffix.lower())
                )
                with suppress(Exception):  # it ends at the cut
                    yield from scan(part) if scan else ()
            return
        with closing(reader):
            wanted = [
                each
                for each in reader.connections
                if each.msgtype in _TYPES.values() and each.topic in (topics or [each.topic])
            ]
            for connection, received, data in reader.messages(wanted) if wanted else ():
                yield connection.topic, connection.msgtype, received, data


@cache
def _standard_types(is_ros1: bool) -> Any:
    from rosbags.typesys import get_types_from_msg

    types = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    if _TYPES[TRANSFORMS] not in types.types:
        types.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", _TYPES[TRANSFORMS]))
    return types


def _scan_ros1(path: Path) -> Iterator[tuple[str, str, int, bytes]]:
    connections = {}

    def records(source: BinaryIO, end: int) -> Iterator[tuple[str, str, int, bytes]]:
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
                connections[header.get_uint32("conn")] = header.get_string("topic"), details.get_string("type")
            elif kind == RecordType.MSGDATA:
                yield *connections[header.get_uint32("conn")], header.get_time("time"), data

    with path.open("rb") as file:
        if file.readline(20) == b"#ROSBAG V2.0\n":
            yield from records(file, path.stat().st_size)


def _scan_mcap(path: Path) -> Iterator[tuple[str, str, int, bytes]]:
    from mcap.reader import NonSeekingReader

    with path.open("rb") as file:
        for schema, channel, message in NonSeekingReader(file, validate_crcs=True).iter_messages(log_time_order=False):
            if schema and channel.message_encoding == "cdr":
                yield channel.topic, schema.name, message.log_time, message.data


def _scan_sqlite(path: Path) -> Iterator[tuple[str, str, int, bytes]]:
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as database:
        database.execute("PRAGMA writable_schema = ON")  # SQLite then opens a file that is shorter than it says
        topics = {row[0]: row[1:] for row in database.execute("SELECT id, name, type FROM topics")}
        for topic, received, data in database.execute("SELECT topic_id, timestamp, data FROM messages"):
            yield *topics[topic], received, data
