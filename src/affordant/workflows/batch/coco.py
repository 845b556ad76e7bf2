"""Results as COCO, written a little at a time."""

import json
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from affordant.structures.mask import Mask
from affordant.structures.records import RegionRecord
from affordant.workflows.batch.ledger import Entry, unpack_mask


def write_coco(path: Path, entries: Iterable[Entry], run: dict[str, Any]) -> None:
    """Actions are categories, and each region is an annotation with a run-length mask, its `score` and its `point`."""
    categories: dict[str, int] = {}
    numbers = count(1)
    with path.open("w") as file, TemporaryFile("w+", dir=path.parent) as later:
        file.write(json.dumps({"info": {"description": f"affordant, {run['model']}", "run": run}})[:-1])
        file.write(', "images": [')
        for image, entry in enumerate(entries, start=1):
            width, height = entry.size
            listed = {"id": image, "file_name": entry.records[0]["image"], "width": width, "height": height}
            file.write("," * (image > 1) + json.dumps(listed))
            for record, masks in entry.with_masks():
                category = categories.setdefault(record["action"], len(categories) + 1)
                for region, packed in zip(record["regions"], masks, strict=True):
                    keys = {"id": (number := next(numbers)), "image_id": image, "category_id": category}
                    annotation = keys | _annotation(region, unpack_mask(packed, (width, height)))
                    later.write("," * (number > 1) + json.dumps(annotation))
        file.write('], "categories": ' + json.dumps([{"id": each, "name": name} for name, each in categories.items()]))
        file.write(', "annotations": [')
        later.seek(0)
        copyfileobj(later, file)
        file.write("]}\n")


def _annotation(region: RegionRecord, mask: Mask) -> dict[str, Any]:
    from pycocotools import mask as coco

    bitmap = mask.bitmap()
    bitmap[region["point"][1], region["point"][0]] = True
    runs = coco.encode(np.asfortranarray(bitmap.view(np.uint8)))
    return {
        "segmentation": {"size": runs["size"], "counts": runs["counts"].decode()},
        "area": int(coco.area(runs)),
        "bbox": coco.toBbox(runs).tolist(),
        "iscrowd": 0,
        "score": region["score"],
        "point": region["point"],
    }
