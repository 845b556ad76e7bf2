"""A folder of photos and their saliency maps."""

from collections.abc import Sequence
from pathlib import Path

from affordant.datasets.examples import Dataset, Example
from affordant.io.annotations.instances import split_by_name
from affordant.io.annotations.shapes import MaskFile
from affordant.io.images import is_photo
from affordant.io.splits import SplitNames

SALIENCY = "saliency"  # the one "action" of such a folder


def read_saliency(root: Path, files: Sequence[Path]) -> Dataset | None:
    maps: dict[tuple[str, ...], Path] = {}
    photos: dict[tuple[str, ...], Path] = {}
    for path in filter(is_photo, files):
        folders = [part.lower() for part in path.parts[len(root.parts) : -1]]
        key = (*(part for part in folders if part not in ("images", "maps")), path.stem)
        (maps if "maps" in folders else photos)[key] = path
    if not maps:
        return None
    splits = SplitNames(photo.parent.relative_to(root) for photo in photos.values())
    examples = []
    for key, photo in photos.items():
        if key in maps:
            stated = splits.of(photo.parent.relative_to(root))
            split, truth = stated or split_by_name(photo), MaskFile(maps[key])
            examples.append(Example(photo, SALIENCY, "", split, annotation=truth, split_is_stated=bool(stated)))
    orphans = [f"{path}: a map with no photo" for key, path in maps.items() if key not in photos]
    orphans += [f"{path}: a photo with no map" for key, path in photos.items() if key not in maps]
    return Dataset(root, tuple(examples), tuple(orphans))
