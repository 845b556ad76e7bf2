"""Writes small datasets as labelling tools do. Every photo is 120 x 80, and its part is `BOX`."""

import json
from io import BytesIO

from PIL import Image

from affordant.datasets import read_instances

SIZE = (120, 80)
BOX = (30, 20, 90, 60)
YOLO_BOX = "0 0.5 0.5 0.5 0.5"


def _photo():
    buffer = BytesIO()
    Image.new("RGB", SIZE).save(buffer, "PNG")
    return buffer.getvalue()


PHOTO = _photo()


def write(root, files):
    """`files` maps a path to bytes, text, or what is saved as JSON."""
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


def photos(*names):
    return dict.fromkeys(names, PHOTO)


def rectangle(label="grip", box=BOX, **more):
    return {"label": label, "shape_type": "rectangle", "points": [box[:2], box[2:]], **more}


def labelme(photo, *shapes, **more):
    return {"shapes": shapes or [rectangle()], "imagePath": photo, "imageWidth": 120, "imageHeight": 80} | more


def coco(*names, each=({},), **more):
    """Every photo gets one annotation for each of `each`, which change the box."""
    box = {"category_id": 1, "bbox": [30, 20, 60, 40]}
    return {
        "images": [{"id": at, "file_name": name, "width": 120, "height": 80} for at, name in enumerate(names)],
        "categories": [{"id": 1, "name": "grip"}],
        "annotations": [{"image_id": at} | box | changes for at in range(len(names)) for changes in each],
    } | more


def bndbox(box=BOX):
    return "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>".format(*box)


def voc(photo, *objects, size=SIZE):
    inner = "".join(f"<object><name>grip</name>{each}</object>" for each in objects or [bndbox()])
    sides = "<size><width>{}</width><height>{}</height></size>".format(*size)
    return f"<annotation><filename>{photo}</filename>{sides}{inner}</annotation>"


def cvat(shape, *images, meta="task"):
    """Each image is its attributes."""
    images = "".join(f'<image {each} width="120" height="80">{shape}</image>' for each in images or ['name="a.png"'])
    labels = "<labels><label><name>grip</name></label></labels>"
    return f"<annotations><version>1.1</version><meta><{meta}>{labels}</{meta}></meta>{images}</annotations>"


def instances(root):
    """Those of a dataset of one photo, in which nothing is wrong."""
    found = read_instances(root)
    assert found.problems == []
    (photo,) = found.photos
    return photo.instances


def pixels(fractions):
    return tuple(round(value * SIZE[at % 2]) for at, value in enumerate(fractions))


def drawn_box(annotation):
    return Image.fromarray(annotation.render(SIZE) > 0.5).getbbox()


def splits(root):
    """Each photo's path with its stated split."""
    found = read_instances(root).photos
    return sorted((photo.path.relative_to(root).as_posix(), photo.stated_split) for photo in found)
