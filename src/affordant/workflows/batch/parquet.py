"""Results as Parquet: a row for each record. The columns follow from the typed record."""

import json
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, NotRequired, Union, get_args, get_origin, get_type_hints

from typing_extensions import is_typeddict

from affordant.structures.records import ObjectRecord, PhotoRecord, Record, RegionRecord
from affordant.workflows.batch.entry import Entry

_ROWS_IN_GROUP = 4096
_SCALARS = {bool: "bool", int: "int32", float: "float64", str: "string"}
_ONLY_IN_STREAMS = {(RegionRecord, "id"), (ObjectRecord, "lost")}
_LAST = ("pull",)  # so that the columns of earlier releases keep their places


class Row(PhotoRecord):
    objects: NotRequired[list[ObjectRecord]]  # those that its regions are on, where the record is of the whole photo


def write_parquet(path: Path, entries: Iterable[Entry], run: dict[str, Any]) -> None:
    import pyarrow as arrow
    from pyarrow import parquet

    metadata = {"affordant.model": _utf8(run["model"]), "affordant.run": json.dumps(run)}
    schema = arrow.schema(list(arrow_type(Row)), metadata)
    rows = (_row(record, entry) for entry in entries for record in entry.records)
    with path.open("wb") as file, parquet.ParquetWriter(file, schema) as writer:
        while group := list(islice(rows, _ROWS_IN_GROUP)):
            writer.write_table(arrow.Table.from_pylist(group, schema))


def _row(record: Record, entry: Entry) -> dict[str, Any]:
    row = {**record, "image": _utf8(record["image"])}
    if entry.objects and "object" not in record:
        ids = {region.get("object") for region in record["regions"]}
        row["objects"] = [each for each, _ in entry.objects if each["id"] in ids]
    return row


def arrow_type(hint: Any) -> Any:
    """A record is a struct of the photo's name, its required fields and then the others. Any value may be null."""
    import pyarrow as arrow

    if is_typeddict(hint):
        hints = {name: each for name, each in get_type_hints(hint).items() if (hint, name) not in _ONLY_IN_STREAMS}
        names = sorted(hints, key=lambda name: (name != "image", name in _LAST, name not in hint.__required_keys__))
        return arrow.struct([(name, arrow_type(hints[name])) for name in names])
    if get_origin(hint) in (Union, UnionType):
        (inner,) = set(get_args(hint)) - {NoneType}
        return arrow_type(inner)
    if get_origin(hint) in (list, tuple):
        return arrow.list_(arrow_type(get_args(hint)[0]))
    return arrow.type_for_alias(_SCALARS[hint])


def _utf8(name: str) -> str:
    """A file's name need not be, but Parquet's text must."""
    return name.encode(errors="backslashreplace").decode()
