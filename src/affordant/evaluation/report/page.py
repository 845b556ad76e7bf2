"""A self-contained HTML page of tables and pictures. All text is escaped."""

import base64
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.resources import files
from io import BytesIO
from pathlib import Path

from jinja2 import Environment
from PIL import Image

from affordant.errors import UsageError
from affordant.evaluation.report.cases import SHARE_SCORES
from affordant.files import atomic, sha256, write_bytes
from affordant.grounding.metrics import Scores
from affordant.io.tables import write_table

INTERVAL = ("mean", "low", "high")
_MAP_COLUMNS = ("model", "kind", "group", "pairs", *(f"{name}_{part}" for name in Scores._fields for part in INTERVAL))
_SHARE_COLUMNS = tuple(f"{score.key}_{part}" for score in SHARE_SCORES for part in INTERVAL)
PHOTO_COLUMNS = (*_MAP_COLUMNS, *_SHARE_COLUMNS, "action", "object")
_KNOWN_HEADERS = (_MAP_COLUMNS, PHOTO_COLUMNS)  # the first is that of release 0.1.0
CLIP_COLUMNS = ("model", "label", "class", "clips", *INTERVAL)
_OPENING_BYTES = 4096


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
    labels: int = 1  # the first columns, which hold no numbers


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


def check_destination(path: Path) -> None:
    """Refuse unless the page and its table are both new, or an earlier report's."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"--report {path}: the name must end in .html")
    table, page = path.with_suffix(".csv"), _opening(path)
    # The lines before the title are the same in every report, and in no other page.
    if page is not None and not page.startswith(_template().partition("<title>")[0]):
        raise UsageError(f"--report {path}: already exists, and is not an earlier report; choose another name")
    if (scores := _opening(table)) is None:
        return
    stated = re.search(r'<meta name="affordant-scores" content="(\w+)">', page or "")
    if tuple(scores.partition("\r\n")[0].split(",")) not in (*_KNOWN_HEADERS, CLIP_COLUMNS) or (
        stated and stated[1] != sha256(table)
    ):
        raise UsageError(
            f"--report {path}: its scores would overwrite {table}, which is not an earlier report's, or has been "
            "edited since; choose another name"
        )


def write_page(
    path: Path,
    title: str,
    sections: Sequence[Section],
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    conclusion: Sequence[str] = (),
) -> None:
    """Write the page, and the rows beside it with the suffix `.csv`. The page notes that file's digest."""
    check_destination(path)
    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["data_url"] = _data_url
    with atomic(path.with_suffix(".csv")) as table:
        write_table(table, header, rows)
        text = environment.from_string(_template()).render(
            title=title, conclusion=conclusion, sections=sections, scores=sha256(table)
        )
        write_bytes(path, text.encode("utf-8", "backslashreplace"))


def _template() -> str:
    return files(__package__).joinpath("page.html").read_text("utf-8")


def _opening(path: Path) -> str | None:
    """How a file starts. None if there is none, and nothing if it is no readable file."""
    if not os.path.lexists(path):
        return None
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(_OPENING_BYTES).decode("utf-8-sig", "replace")
    return ""


def _data_url(picture: Image.Image) -> str:
    buffer = BytesIO()
    picture.convert("RGB").save(buffer, "WEBP", quality=85, method=2)
    return f"data:image/webp;base64,{base64.b64encode(buffer.getvalue()).decode()}"
