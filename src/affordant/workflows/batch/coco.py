"""Results as COCO, written a little at a time. A folder's two files give a photo the same id."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import Any, TypeAlias

import numpy as np

from affordant.structures.mask import Bitmap
from affordant.workflows.batch.entry import Entry, unpack_mask

UNNAMED = "object"

# A photo's categories, each with its annotations. One that has none is listed all the same.
_Annotate: TypeAlias = Callable[[Entry], Iterator[tuple[str, list[dict[str, Any]]]]]


def write_regions(path: Path, entries: Iterable[Entry], run: dict[str, Any]) -> None:
    """Actions are categories. Each region has a run-length mask, `score`, `point`, and the `object` that it is on."""
    _write(path, entries, run, _regions)


def write_objects(path: Path, entries: Iterable[Entry], run: dict[str, Any]) -> None:
    """Names are categories. Each object has a run-length mask, `score`, and the `object_id` that its regions give."""
    _write(path, entries, run, _objects)


def _regions(entry: Entry) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    objects = {each["id"]: each for each, _ in entry.objects}
    for record, masks in entry.with_masks():
        annotations = []
        for region, packed in zip(record["regions"], masks, strict=True):
            bitmap = _bitmap(packed, entry)
            bitmap[region["point"][1], region["point"][0]] = True
            annotations.append(_shape(bitmap) | {"score": region["score"], "point": region["point"]})
            if owner := objects.get(region.get("object", -1)):
                annotations[-1]["object"] = owner
        yield record["action"], annotations


def _objects(entry: Entry) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    for each, packed in entry.objects:
        left, top, right, bottom = each["box"]
        shape = _shape(_bitmap(packed, entry))
        facts = {"bbox": [left, top, right - left, bottom - top], "score": each["score"], "object_id": each["id"]}
        yield each["name"] or UNNAMED, [shape | facts]


def _write(path: Path, entries: Iterable[Entry], run: dict[str, Any], annotate: _Annotate) -> None:
    categories: dict[str, int] = {}
    numbers = count(1)
    with path.open("w") as file, TemporaryFile("w+", dir=path.parent) as later:
        file.write(json.dumps({"info": {"description": f"affordant, {run['model']}", "run": run}})[:-1])
        file.write(', "images": [')
        for image, entry in enumerate(entries, start=1):
            width, height = entry.size
            listed = {"id": image, "file_name": entry.image, "width": width, "height": height}
            file.write("," * (image > 1) + json.dumps(listed))
            for name, annotations in annotate(entry):
                category = categories.setdefault(name, len(categories) + 1)
                for annotation in annotations:
                    keys = {"id": (number := next(numbers)), "image_id": image, "category_id": category}
                    later.write("," * (number > 1) + json.dumps(keys | annotation))
        file.write('], "categories": ' + json.dumps([{"id": each, "name": name} for name, each in categories.items()]))
        file.write(', "annotations": [')
        later.seek(0)
        copyfileobj(later, file)
        file.write("]}\n")


def _bitmap(packed: list[Any], entry: Entry) -> Bitmap:
    """Column by column, as COCO counts its runs."""
    return unpack_mask(packed, (entry.size[0], entry.size[1])).bitmap("F")


def _shape(bitmap: Bitmap) -> dict[str, Any]:
    from pycocotools import mask as coco

    runs = coco.encode(bitmap.view(np.uint8))
    return {
        "segmentation": {"size": runs["size"], "counts": runs["counts"].decode()},
        "area": int(coco.area(runs)),
        "bbox": coco.toBbox(runs).tolist(),
        "iscrowd": 0,
    }
