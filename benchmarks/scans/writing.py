"""COCO files, depth and cameras."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
from PIL import Image
from pycocotools import mask as run_lengths

from affordant.files import atomic, write_bytes, write_json
from scans.labels import Labelled, unambiguous_parts
from scans.layout import CENTRE, HEIGHT, WIDTH, View

CREDIT = "Simulated, from YCB scans (Calli et al., 2015; CC BY 4.0). The parts are model-labelled."


def write_picture(path: Path, pixels: np.ndarray, **options: object) -> None:
    with atomic(path) as partial:
        Image.fromarray(pixels).save(partial, Image.registered_extensions()[path.suffix], **options)


def write_depth(path: Path, metres: np.ndarray) -> None:
    write_picture(path, (metres * 1000).round().astype(np.uint16), optimize=True)


def write_camera(path: Path, view: View) -> None:
    intrinsics = {"fx": view.focal, "fy": view.focal, "cx": CENTRE[0], "cy": CENTRE[1]}
    write_json(path, {"width": WIDTH, "height": HEIGHT, **intrinsics, "depth_unit": "mm"})


def annotate(objects: Sequence[Labelled]) -> list[tuple[str, dict]]:
    """Each object and then its parts, as a category's name and COCO's fields for the mask."""
    return [
        (name, _mask_fields(mask))
        for each in objects
        for name, mask in {each.kind: each.mask, **unambiguous_parts(each, objects)}.items()
    ]


def write_coco(path: Path, pictures: dict[str, list[tuple[str, dict]]]) -> None:
    """`pictures` has what `annotate` gave for each file name."""
    names = sorted({name for found in pictures.values() for name, _ in found})
    images, annotations = [], []
    for image_id, (file_name, found) in enumerate(pictures.items(), 1):
        images.append({"id": image_id, "file_name": file_name, "width": WIDTH, "height": HEIGHT})
        for name, fields in found:
            ids = {"id": len(annotations) + 1, "image_id": image_id, "category_id": names.index(name) + 1}
            annotations.append(ids | fields)
    categories = [{"id": number, "name": name} for number, name in enumerate(names, 1)]
    document = {"info": {"description": CREDIT}, "categories": categories, "images": images, "annotations": annotations}
    write_bytes(path, msgspec.json.encode(document))


def _mask_fields(mask: np.ndarray) -> dict:
    runs = run_lengths.encode(np.asfortranarray(mask, np.uint8))
    return {
        "bbox": run_lengths.toBbox(runs).tolist(),
        "area": int(run_lengths.area(runs)),
        "iscrowd": 0,
        "segmentation": {"size": runs["size"], "counts": runs["counts"].decode()},
    }
