"""CSV files as spreadsheets save them."""

import csv
from collections import Counter
from collections.abc import Iterable, Sequence
from io import StringIO
from pathlib import Path

from affordant.errors import InputError
from affordant.files import read_text, write_bytes

_DELIMITERS = ",;\t|"


def read_table(path: Path, *required: str) -> list[dict[str, str]]:
    """Rows by lower-case column name. The header is the first row that has all `required` columns.

    Title rows above it and empty rows are passed over, and cells are stripped.
    """
    text = read_text(path)
    for delimiter in _DELIMITERS:
        reader = csv.reader(StringIO(text), delimiter=delimiter, skipinitialspace=True)
        header: list[str] = []
        rows = []
        try:
            for raw in reader:
                cells = [cell.strip() for cell in raw]
                if not header:
                    names = [cell.lower() for cell in cells]
                    header = _numbered(path, names, required) if set(required) <= set(names) else []
                elif any(cells[len(header) :]):
                    raise InputError(f"{path}, line {reader.line_num}: more cells than the header has columns")
                elif any(cells):
                    cells += [""] * (len(header) - len(cells))
                    rows.append({name: cell for name, cell in zip(header, cells, strict=False) if name})
        except csv.Error as error:
            raise InputError(f"{path}, line {reader.line_num}: {error}") from error
        if header:
            return rows
    raise InputError(f"{path}: expected a header row with the columns {', '.join(required)}")


def _numbered(path: Path, names: list[str], required: Sequence[str]) -> list[str]:
    """A second column of remarks becomes `remarks 2`, and does not replace the first."""
    seen: Counter[str] = Counter()
    header = []
    for name in names:
        seen[name] += 1
        if seen[name] > 1 and name in required:
            raise InputError(f"{path}: two columns are called {name}")
        header.append(f"{name} {seen[name]}" if name and seen[name] > 1 else name)
    return header


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    buffer = StringIO()
    csv.writer(buffer).writerows([_as_text(cell) for cell in row] for row in (header, *rows))
    write_bytes(path, buffer.getvalue().encode("utf-8-sig", "backslashreplace"))


def _as_text(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running a label as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
