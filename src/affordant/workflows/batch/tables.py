"""A folder's results as Parquet and as COCO, written a little at a time."""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from itertools import count, islice
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import Any
from zlib import compress, decompress

import numpy as np

from affordant.files import atomic
from affordant.structures.mask import Mask
from affordant.structures.region import Region
from affordant.workflows.batch.ledger import Entry

PARQUET_FILE, COCO_FILE = "results.parquet", "results.coco.json"
_ROWS_IN_GROUP = 4096


def pack_mask(region: Region) -> list[Any]:
    """On the map's cells it is small and quick, and is enlarged only if COCO is asked for."""
    return [region.window.box, region.heat.shape, b64encode(compress((region.heat > 0).tobytes())).decode()]


def write_parquet(path: Path, entries: Iterable[Entry], model: str) -> None:
    """One row for each photo and action, with the columns of `ground --json`."""
    import pyarrow as arrow
    from pyarrow import parquet

    whole, real, text = arrow.list_(arrow.int32()), arrow.float64(), arrow.string()
    contact = [
        *((name, arrow.list_(real)) for name in ("point_3d", "normal", "axis")),
        ("width", real),
        ("reason", text),
    ]
    region = arrow.struct([("point", whole), ("box", whole), ("score", real), *contact])
    columns = [("image", text), ("action", text), ("present", arrow.bool_()), ("score", real), ("point", whole)]
    columns += [("regions", arrow.list_(region)), *contact, ("zero_shot", arrow.bool_())]
    schema = arrow.schema(columns, metadata={"affordant.model": _utf8(model)})
    rows = (record | {"image": _utf8(record["image"])} for entry in entries for record in entry.records)
    with atomic(path) as temporary, temporary.open("wb") as file, parquet.ParquetWriter(file, schema) as writer:
        while group := list(islice(rows, _ROWS_IN_GROUP)):
            writer.write_table(arrow.Table.from_pylist(group, schema))


def _utf8(name: str) -> str:
    """A file's name need not be, but Parquet's text must."""
    return name.encode(errors="backslashreplace").decode()


def write_coco(path: Path, entries: Iterable[Entry], model: str, actions: list[str]) -> None:
    """Actions are categories, and each region is an annotation with a run-length mask, its `score` and its `point`."""
    categories = [{"id": number, "name": name} for number, name in enumerate(actions, start=1)]
    with atomic(path) as temporary, temporary.open("w") as file, TemporaryFile("w+", dir=path.parent) as later:
        file.write(json.dumps({"info": {"description": f"affordant, {model}"}, "categories": categories})[:-1])
        file.write(', "images": [')
        numbers = count(1)
        for image, entry in enumerate(entries, start=1):
            width, height = entry.size
            listed = {"id": image, "file_name": entry.records[0]["image"], "width": width, "height": height}
            file.write("," * (image > 1) + json.dumps(listed))
            for action, annotation in _annotations(entry):
                keys = {"id": (number := next(numbers)), "image_id": image, "category_id": actions.index(action) + 1}
                later.write("," * (number > 1) + json.dumps(keys | annotation))
        file.write('], "annotations": [')
        later.seek(0)
        copyfileobj(later, file)
        file.write("]}\n")


def _annotations(entry: Entry) -> Iterator[tuple[str, dict[str, Any]]]:
    from pycocotools import mask as coco

    regions = ((record["action"], region) for record in entry.records for region in record["regions"])
    for (action, region), (box, shape, packed) in zip(regions, entry.masks, strict=True):
        cells = np.frombuffer(decompress(b64decode(packed)), np.uint8).reshape(shape).astype(np.float32)
        mask = Mask((entry.size[0], entry.size[1]), tuple(box), cells).bitmap()
        mask[region["point"][1], region["point"][0]] = True
        runs = coco.encode(np.asfortranarray(mask.view(np.uint8)))
        yield (
            action,
            {
                "segmentation": {"size": runs["size"], "counts": runs["counts"].decode()},
                "area": int(coco.area(runs)),
                "bbox": coco.toBbox(runs).tolist(),
                "iscrowd": 0,
                "score": region["score"],
                "point": region["point"],
            },
        )
