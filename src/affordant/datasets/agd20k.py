"""The AGD20K layout: photos filed by split, view, action and object."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, TypeAlias

from affordant.datasets.examples import Dataset, Example
from affordant.errors import DatasetError
from affordant.files import find_child, subfolders, walk
from affordant.io.annotations.labelme import read_sidecar
from affordant.io.annotations.shapes import Annotation, MaskFile, Shapes
from affordant.io.images import is_photo
from affordant.io.splits import Split, SplitNames
from affordant.structures.names import normalise

TestSet: TypeAlias = Literal["original", "new", "combined"]

SETTINGS = ("Seen", "Unseen")
_EXTENDED = "testsetv2"
_ACTIONS = (
    "beat boxing brush_with carry catch cut cut_with drag drink_with eat hit hold jump kick lie_on lift look_out open "
    "pack peel pick_up pour push ride sip sit_on stick stir swing take_photo talk_on text_on throw type_on wash write"
)


def read_agd20k(root: Path, test_set: TestSet) -> Dataset | None:
    """`root` holds the splits, or holds `Seen` (which is then read) and `Unseen`."""
    setting = _setting_folder(root)
    examples: list[Example] = []
    orphans: list[str] = []
    folders = subfolders(setting)
    splits = SplitNames(Path(folder.name) for folder in folders)
    for folder in folders:
        if split := splits.of(Path(folder.name)):
            examples += _read_split(folder, split, orphans)
    if not examples and find_child(setting, "egocentric"):  # one split, with no folder round it
        examples += _read_split(setting, "train", orphans)
    extended = _extended_test_set(setting.resolve())
    if not examples and not extended:
        return None
    if test_set == "new" and not extended:
        raise DatasetError(f"{root}: the new test set needs a {_EXTENDED} folder, in or beside {setting}")
    if extended and test_set != "original":
        original = {_identity(example) for example in examples if example.split == "test"}
        added = [each for each in _read_split(extended, "test", orphans) if _identity(each) not in original]
        examples = [each for each in examples if each.split != "test" or test_set == "combined"] + added
    return Dataset(root, tuple(examples), tuple(orphans))


def has_extended_test_set(root: Path) -> bool:
    return _extended_test_set(_setting_folder(root).resolve()) is not None


def agd20k_setting(dataset: Dataset) -> str | None:
    """Seen or Unseen, if this is AGD20K, and not just data in its layout: it has that name, or only its actions."""
    folder = _setting_folder(dataset.root).absolute()
    is_named = folder.parent.name.lower() == "agd20k"
    is_alike = all(each.action in _ACTIONS.split() and each.split != "val" for each in dataset.examples)
    return folder.name.title() if folder.name.title() in SETTINGS and (is_named or is_alike) else None


def _setting_folder(root: Path) -> Path:
    return find_child(root, *SETTINGS) or root


def _extended_test_set(setting: Path) -> Path | None:
    """Seen/testsetv2, or testsetv2/Seen/testset as the authors' scripts have it."""
    if inside := find_child(setting, _EXTENDED):
        return find_child(inside, "testset") or inside
    if setting.name.lower() not in ("seen", "unseen"):
        return None
    beside = find_child(setting.parent, _EXTENDED)
    same_setting = beside and find_child(beside, setting.name)
    return same_setting and find_child(same_setting, "testset")


def _identity(example: Example) -> tuple[str, str, bytes]:
    return example.action, example.object, example.photo_key


def _read_split(folder: Path, split: Split, orphans: list[str]) -> Iterator[Example]:
    masks = {(action, name, stem): path for action, name, stem, path in _filed(find_child(folder, "GT"))}
    used = set()
    for action, name, stem, photo in _filed(find_child(folder, "egocentric")):
        mask = masks.get((action, name, stem))
        annotation = MaskFile(mask) if mask else _sidecar(photo, action, orphans)
        used.add(mask)
        if annotation is None and split != "train":
            orphans.append(f"{photo}: a {split} photo with no mask")
        yield Example(photo, action, name, split, "egocentric", annotation)
    orphans += [f"{mask}: a mask with no photo" for mask in masks.values() if mask not in used]
    for action, name, _, photo in _filed(find_child(folder, "exocentric")):
        yield Example(photo, action, name, split, "exocentric")


def _sidecar(photo: Path, action: str, problems: list[str]) -> Annotation | None:
    """The LabelMe file beside a photo: its shapes for this action, or all of them if it has just one label."""
    annotated = read_sidecar(photo)
    problems += annotated.problems
    shapes = annotated.by_label()
    chosen = [shapes[label] for label in shapes if len(shapes) == 1 or normalise(label) == action]
    return Shapes.union(chosen) if chosen else None


def _filed(folder: Path | None) -> Iterator[tuple[str, str, tuple[str, ...], Path]]:
    """Each picture under <action>/<object>/ or straight under <action>/: action, object, the rest of its path, file."""
    for action in subfolders(folder) if folder else ():
        for path in filter(is_photo, walk(action)):
            below = path.relative_to(action).parts[:-1]
            yield normalise(action.name), normalise(below[0]) if below else "", (*below[1:], path.stem), path
