"""JSON and XML files that may or may not be annotations."""

import re
from pathlib import Path
from typing import Annotated, Any, TypeAlias, TypeVar
from xml.etree import ElementTree

import msgspec

from affordant.errors import InputError
from affordant.files import read_bytes, read_text

Label: TypeAlias = Annotated[str, msgspec.Meta(pattern=r"\S")]

_Record = TypeVar("_Record")
_TELLING_KEYS = re.compile(rb'"(shapes|shape_type|imagePath|images|file_name|image_id|category_id)"\s*:')


def read_json(path: Path, is_expected: bool = False) -> Any:
    """None for a file that can't be parsed, unless it should be annotations or starts like them: that one raises."""
    try:
        return msgspec.json.decode(read_text(path))
    except (msgspec.DecodeError, RecursionError) as error:
        if is_expected or _starts_like_annotations(path):
            raise InputError(f"{path}: not a valid LabelMe or COCO file: {error}") from error
    except InputError:
        if is_expected or _starts_like_annotations(path):
            raise
    return None


def read_xml(path: Path) -> ElementTree.Element:
    """An empty element for a file that can't be parsed, unless it looks like annotations: that one raises."""
    content = read_bytes(path)
    try:
        return ElementTree.fromstring(content)
    except (ElementTree.ParseError, ValueError, LookupError) as error:  # the last two are for its encoding
        if re.search(b"<annotations?>|<bndbox>", content):
            raise InputError(f"{path}: not a valid Pascal VOC or CVAT file: {error}") from error
        return ElementTree.Element("")


def _starts_like_annotations(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            start = file.read(2**20)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    keys = set(_TELLING_KEYS.findall(start.replace(b"\0", b"")))  # UTF-16 has a zero beside each letter
    return len(keys) > 1 or b"shapes" in keys


def convert(value: Any, kind: type[_Record], name: str | Path, what: str) -> _Record:
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{name}: not a valid {what}: {error}") from error
