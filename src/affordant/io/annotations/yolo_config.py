"""What a YOLO dataset says of itself: its YAML file, under any name, and its lists of classes."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from affordant.errors import InputError
from affordant.files import read_text
from affordant.io.splits import SPLIT_WORDS, Split

_USUAL_STEMS = ("data", "dataset")
_NOTHING = ("", "~", "null", "Null", "NULL", "None")
_LIMIT = 2**20


@dataclass(frozen=True)
class YoloConfig:
    file: Path = field(compare=False)
    names: dict[int, str]
    pose: tuple[int, int] | None  # keypoints, and numbers for each
    base: str  # `path`, which the splits are relative to
    splits: dict[Split, list[str]]  # folders, or text files that list photos


def is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def is_class_list(path: Path) -> bool:
    return path.name.lower() in ("classes.txt", "_darknet.labels") or path.suffix.lower() == ".names"


def read_class_list(path: Path) -> dict[int, str]:
    return dict(enumerate(line.strip() for line in read_text(path, _LIMIT).splitlines() if line.strip()))


def choose_config(files: list[Path]) -> YoloConfig | None:
    """The dataset's description among one folder's YAML files."""
    for stem in _USUAL_STEMS:
        for path in files:
            if path.stem.lower() == stem and (config := read_config(path)):
                return config
    configs = [config for path in files if (config := read_config(path))]
    if any(config != configs[0] for config in configs):
        names = " and ".join(config.file.name for config in configs)
        raise InputError(f"{files[0].parent}: {names} describe the dataset differently; name the right one data.yaml")
    return configs[0] if configs else None


def read_config(path: Path) -> YoloConfig | None:
    """None for other YAML."""
    text = ""
    try:
        text = read_text(path, _LIMIT)
        document = yaml.load(text, yaml.BaseLoader)  # all is text: `off` is a name, and a date is not checked
    except (InputError, yaml.YAMLError, ValueError, OverflowError, RecursionError) as error:
        if re.search(r"^names\s*:", text, re.MULTILINE) or (not text and path.stem.lower() in _USUAL_STEMS):
            cause = str(error) if text else "it must be UTF-8 text of under 1 MB"
            raise InputError(f"{path}: not valid YAML: {cause}") from error
        return None
    if not isinstance(document, dict) or not (
        {"names", "kpt_shape"} & set(document) or {"nc", "train"} <= set(document)
    ):
        return None
    splits: dict[Split, list[str]] = {}
    for key in ("train", "val", "valid", "validation", "test"):
        if entries := _texts(path, document, key):
            splits.setdefault(SPLIT_WORDS[key], []).extend(entries)
    base = next(iter(_texts(path, document, "path")), "")
    return YoloConfig(path, _names(path, document), _pose(path, document), base, splits)


def _texts(path: Path, document: dict[str, Any], key: str) -> list[str]:
    value = document.get(key, [])
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(each, str) and "\0" not in each for each in values):
        raise InputError(f"{path}: expected a value or a flat list under `{key}`")
    return [each for each in values if each not in _NOTHING]


def _names(path: Path, document: dict[str, Any]) -> dict[int, str]:
    listed = document.get("names") or []
    by_index = {str(index): name for index, name in enumerate(listed)} if isinstance(listed, list) else listed
    if not isinstance(by_index, dict) or not all(
        re.fullmatch(r"[0-9]{1,9}", index) and isinstance(name, str) and name.strip()
        for index, name in by_index.items()
    ):
        raise InputError(f"{path}: expected `names`, a list of the classes or a map from their numbers to them")
    return {int(index): name for index, name in by_index.items()}


def _pose(path: Path, document: dict[str, Any]) -> tuple[int, int] | None:
    match _texts(path, document, "kpt_shape"):
        case []:
            return None
        case [count, "2" | "3" as width] if re.fullmatch(r"[0-9]{1,6}", count):
            return int(count), int(width)
    raise InputError(f"{path}: expected `kpt_shape: [keypoints, 2 or 3]`")
