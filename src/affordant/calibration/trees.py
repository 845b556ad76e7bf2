"""Finds the cameras in a document, however it nests or prefixes their keys."""

import re
from collections.abc import Iterator
from typing import Any

from affordant.calibration.fields import DISTORTION_KEYS, KNOWN_KEYS, MATRIX_KEYS, Fields, focal_key
from affordant.calibration.units import UNIT_KEYS
from affordant.calibration.values import numbers_of, plain, words

_STEREO_TAGS = frozenset(("0", "1", "2", "3", "l", "r", "left", "right"))
_TAGS = _STEREO_TAGS | {"camera", "cam", "color", "colour", "rgb", "depth", "d", "ir"}
# Sections that hold a part of the camera beside them.
_PARTS = frozenset((*KNOWN_KEYS, "projectionparameters", "lens"))
# Sections that describe the camera beside them, unless they are a camera of their own.
_SHARED = ("camera", "cam", "image", "color", "colour", "rgb")


def find_cameras(node: Any, path: str = "", above: Fields | None = None) -> Iterator[tuple[str, Fields]]:
    """Each camera's name and its fields, with those that it inherits, such as a size that is stated once."""
    if isinstance(node, list):
        node = dict(enumerate(node)) if node and isinstance(node[0], dict) else {}
    if not isinstance(node, dict):
        return
    fields, sections, spellings = _split(node)
    inherited = dict(above or {})
    cameras = {name: each for name, each in sections.items() if _holds_camera(each)}
    for name, section in sections.items():
        if name not in cameras and isinstance(section, dict):
            inherited |= _lent(plain(name), section)
    inherited |= fields
    if key := focal_key(fields):
        yield path or spellings.get(key, key), inherited
        cameras = {name: each for name, each in cameras.items() if name in _STEREO_TAGS}
        inherited = dict(above or {})
    for name, section in cameras.items():
        shown = spellings.get(name, name)
        yield from find_cameras(section, f"{path}.{shown}" if path else shown, inherited)


def _split(node: dict[Any, Any]) -> tuple[dict[str, Any], dict[str, Any], dict[str, str]]:
    """A mapping's own fields; its sections, with `Camera.fx`, `K1` and `fx_rgb` sorted into theirs; and their names."""
    fields: dict[str, Any] = {}
    sections: dict[str, Any] = {}
    spellings: dict[str, str] = {}
    for given, value in node.items():
        key, (prefix, _, rest) = plain(given), str(given).partition(".")
        is_section = isinstance(value, dict | list) and numbers_of(value) is None
        if re.fullmatch(r"p\d", key) and len(numbers_of(value) or ()) > 1:
            continue  # a rectified pair's projection matrix, and no coefficient
        if rest and not is_section:
            sections[prefix] = _with(sections.get(prefix), rest, value)
        elif is_section and isinstance(value, dict) and key in _PARTS and not _holds_several(value):
            part = _split(value)[0]
            if key in DISTORTION_KEYS:
                renamed = {"model": "distortionmodel", "type": "distortionmodel", "coefficients": "coeffs"}
                part = {renamed.get(name, name if name in KNOWN_KEYS else key + name): part[name] for name in part}
            fields |= part
        elif not is_section and (tagged := _tagged(given, value)):
            tag, name = tagged
            sections[tag] = _with(sections.get(tag), name, value)
            if focal_key({name: value}):
                spellings[tag] = str(given)
        else:
            fields[key], spellings[key] = value, str(given)
            if is_section:
                sections[str(given)] = value
    return fields, sections, spellings


def _with(section: Any, key: str, value: Any) -> dict[str, Any]:
    section = section if isinstance(section, dict) else {}
    section[key] = value
    return section


def _tagged(key: object, value: Any) -> tuple[str, str] | None:
    """Which camera a key such as `K2`, `left_mtx` or `fx_rgb` is of, and the key without that."""
    parts, is_list = words(key), len(numbers_of(value) or ()) > 1
    if len(parts) < 2 or (plain(key) in KNOWN_KEYS and not (is_list and parts[0] == "k" and parts[1].isdigit())):
        return None
    for tag, name in ((parts[-1], "".join(parts[:-1])), (parts[0], "".join(parts[1:]))):
        tag = tag.lstrip("0") or "0"
        if tag in _TAGS and name in KNOWN_KEYS and (is_list or name not in (*MATRIX_KEYS, *DISTORTION_KEYS)):
            return tag, name
    return None


def _lent(name: str, section: dict[Any, Any]) -> dict[str, Any]:
    """What a section that is no camera says of the cameras beside it."""
    fields = _split(section)[0]
    if name in _SHARED:
        return fields
    lent = {key: fields[own] for own in fields for key in (own, name + own) if key in UNIT_KEYS}
    if name not in ("depth", "d", "ir"):  # it is not clear whose these are, and so they are refused
        lent |= {f"{name} distortion": fields[own] for own in fields if own in (*DISTORTION_KEYS, "k1")}
    return lent


def _holds_camera(node: Any) -> bool:
    if isinstance(node, list):
        return any(isinstance(each, dict) and _holds_camera(each) for each in node)
    fields, sections, _ = _split(node)
    return bool(focal_key(fields)) or any(map(_holds_camera, sections.values()))


def _holds_several(part: dict[Any, Any]) -> bool:
    """As in `intrinsics: {color: ..., depth: ...}`."""
    return any(isinstance(each, dict) and "data" not in each for each in part.values())
