"""A camera file's bytes as a tree of keys, or as bare numbers. One reader for each syntax."""

import re
from collections.abc import Callable
from io import BytesIO
from typing import Any

import msgspec
import numpy as np

from affordant.calibration.values import numbers_in

MAX_FILE_BYTES = 2**23  # BOP lists a camera for each of thousands of frames
_MAX_YAML_BYTES = 2**20  # which takes seconds to parse
# The names of each model's parameters. A lone focal length is f.
_COLMAP_MODELS = {
    "SIMPLE_PINHOLE": "f cx cy",
    "PINHOLE": "fx fy cx cy",
    "SIMPLE_RADIAL": "f cx cy k1",
    "RADIAL": "f cx cy k1 k2",
    "OPENCV": "fx fy cx cy k1 k2 p1 p2",
    "FULL_OPENCV": "fx fy cx cy k1 k2 p1 p2 k3 k4 k5 k6",
    "OPENCV_FISHEYE": "fx fy cx cy k1 k2 k3 k4",
}


def parse_document(content: str | bytes) -> Any:
    if len(content) > MAX_FILE_BYTES:
        raise ValueError(f"larger than the limit of {MAX_FILE_BYTES >> 20} MB")
    if isinstance(content, bytes):
        if content.startswith(np.lib.format.MAGIC_PREFIX):
            return _array(content)
        if content.startswith(b"PK"):
            return _arrays(content)
        try:
            content = content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise ValueError("not UTF-8 text, nor a .npy or .npz file") from error
    text = "\n".join(content.removeprefix("\ufeff").strip().splitlines())
    if numbers := numbers_in(text):
        return numbers
    first = next((line for line in map(str.strip, text.splitlines()) if line and line[0] not in "#;"), "")
    return next(read for opening, read in _SYNTAXES if re.match(opening, first))(text)


def _array(content: bytes) -> Any:
    try:
        return np.load(BytesIO(content), allow_pickle=False).tolist() if _is_small(content) else None
    except Exception as error:  # a damaged header raises whatever Python's own parser does
        raise ValueError("not a whole .npy file of numbers") from error


def _is_small(array: bytes) -> bool:
    """The header may claim any shape, and even an empty one of a billion rows costs memory as lists."""
    file = BytesIO(array)
    major, _ = np.lib.format.read_magic(file)
    header = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
    shape, _, dtype = header(file)
    return not dtype.hasobject and np.prod(np.maximum(shape, 1), dtype=float) * max(dtype.itemsize, 1) < 2**16


def _arrays(content: bytes) -> dict[str, Any]:
    from zipfile import ZipFile  # each parser is imported when it is needed, since every command imports this module

    try:
        with ZipFile(BytesIO(content)) as archive:
            members = {each.filename: archive.open(each).read(2**17) for each in archive.infolist()[:200]}
    except Exception as error:  # each kind of compression raises its own
        raise ValueError("not a whole .npz file") from error
    return {name.removesuffix(".npy"): _array(member) for name, member in members.items()}


def _xml(text: str) -> Any:
    from xml.etree import ElementTree

    def tree(element: ElementTree.Element) -> Any:
        return {child.tag: tree(child) for child in element} if len(element) else (element.text or "").strip(' \n"')

    if "<!DOCTYPE" in text:  # its entities can expand to gigabytes
        raise ValueError("XML with a DOCTYPE is not supported")
    try:
        return tree(ElementTree.fromstring(text))
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"damaged XML: {error}") from error


def _ini(text: str) -> dict[str, Any]:
    import configparser

    if not re.search(r"^[^#;\n=]+=", text, re.MULTILINE):
        return _ros_ini(text)
    parser = configparser.RawConfigParser(inline_comment_prefixes=("#",))
    try:
        parser.read_string(f"[ ]\n{text}")
    except configparser.Error as error:
        raise ValueError(f"damaged INI: {error.message}") from error
    sections: dict[str, Any] = {name: dict(parser[name]) for name in parser.sections()}
    return sections.pop(" ") | sections


def _ros_ini(text: str) -> dict[str, Any]:
    """A key has a line to itself, and its numbers follow. `[image]` holds the size of the camera after it."""
    cameras: dict[str, Any] = {}
    size: dict[str, list[str]] = {}
    section, values = size, list[str]()
    for line in filter(None, (re.sub("[#;].*", "", line).strip() for line in text.splitlines())):
        if line.startswith("["):
            section = size if line == "[image]" else cameras.setdefault(line.strip("[]"), dict(size))
        elif numbers_in(line):
            values += line.split()
        else:
            values = section[line] = []
    return cameras


def _colmap(text: str) -> dict[str, Any]:
    cameras = {}
    for line in filter(None, (line.partition("#")[0].split() for line in text.splitlines())):
        number, model, width, height, *parameters = line
        if len(names := _COLMAP_MODELS.get(model, "").split()) != len(parameters) or not names:
            raise ValueError(f"COLMAP's model {model} with {len(parameters)} parameters is not supported")
        own = dict(zip(names, map(float, parameters), strict=True))
        own |= {"fx": own["f"], "fy": own["f"]} if "f" in own else {}
        own |= {"cx": own["cx"] - 0.5, "cy": own["cy"] - 0.5}  # its first pixel's centre is at 0.5
        cameras[number] = own | {"width": width, "height": height, "fisheye": model == "OPENCV_FISHEYE"}
    return cameras


def _yaml(text: str) -> Any:
    import yaml

    class Loader(yaml.BaseLoader):
        """Every value stays text and tags are ignored, which lets OpenCV's !!opencv-matrix through."""

        def compose_node(self, parent: Any, index: Any) -> Any:
            if self.check_event(yaml.AliasEvent):  # a few nested aliases can expand to gigabytes
                raise ValueError("YAML aliases are not supported")
            return super().compose_node(parent, index)

    if len(text) > _MAX_YAML_BYTES:
        raise ValueError(f"larger than the limit of {_MAX_YAML_BYTES >> 20} MB")
    # OpenCV's dialect has its own first line, needs no space after a colon, and lets tabs trail.
    text = re.sub(r"^%YAML.*|(?<![ \t])[ \t]+$", "", text, flags=re.MULTILINE)
    text = re.sub(r"^( *[\w.]+):[ \t]*", r"\1: ", text, flags=re.MULTILINE)
    try:
        return next(yaml.load_all(text, Loader), None)  # `ros2 topic echo` ends each message with ---
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from error


# Each syntax by how its first line starts. YAML would take JSON too, but not the tabs that Open3D indents with.
_SYNTAXES: tuple[tuple[str, Callable[[str], Any]], ...] = (
    (r"\{|\[\s*(\{|$)", msgspec.json.decode),
    (r"<", _xml),
    (r"\[[^][]+\]$|[\w.]+ *=", _ini),
    (r"\d+ [A-Z_]+ \d+ \d+ ", _colmap),
    (r"", _yaml),
)
