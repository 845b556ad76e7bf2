"""A self-contained HTML page of tables and pictures. All text is escaped."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from io import BytesIO
from pathlib import Path

from jinja2 import Environment
from PIL import Image

from affordant.files import write_bytes


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""  # shown smaller, such as an interval
    best: bool = False


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]


@dataclass(frozen=True)
class Strip:
    """A row of pictures, each with its label."""

    caption: str
    pictures: Sequence[tuple[str, Image.Image]]


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    tables: Sequence[Table] = field(default_factory=tuple)
    strips: Sequence[Strip] = field(default_factory=tuple)
    notes: Sequence[str] = field(default_factory=tuple)


def write_page(path: Path, title: str, sections: Sequence[Section]) -> None:
    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["data_url"] = _data_url
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    write_bytes(path, template.render(title=title, sections=sections).encode("utf-8", "backslashreplace"))


def _data_url(picture: Image.Image) -> str:
    buffer = BytesIO()
    picture.convert("RGB").save(buffer, "WEBP", quality=85, method=2)
    return f"data:image/webp;base64,{base64.b64encode(buffer.getvalue()).decode()}"
