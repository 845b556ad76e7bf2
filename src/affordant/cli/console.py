"""Tables, messages and progress. Users' text is always shown as plain text."""

import json
import logging
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any, TextIO

from affordant.errors import UsageError
from affordant.progress import Item

_results: list[TextIO] = []  # the real stdout, while sys.stdout is diverted
_QUIET_SECONDS = 1.0  # a job shorter than this shows no progress
_LOG_SECONDS = 10.0  # between progress lines, when stderr is not a terminal


def printable(text: str) -> str:
    """Control characters in a file name or label must not reach the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: ascii(match[0])[1:-1], text)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def only_results_on_stdout() -> Iterator[None]:
    """For libraries that print their news, as Ray does of a lost worker."""
    _results.append(sys.stdout)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        _results.pop()


def _write(text: str) -> None:
    """In one piece, so that Ctrl-C can't come between a line and its end."""
    stream = _results[0] if _results else sys.stdout
    stream.write(text)
    stream.flush()


def print_json(*records: Any) -> None:
    _write("".join(f"{json.dumps(record)}\n" for record in records))


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Columns as wide as their contents: a narrow terminal or a pipe never cuts a figure short."""
    table = [[printable(str(cell)) for cell in row] for row in (header, *rows) if row]
    widths = [max(map(_cells, column)) for column in zip(*table, strict=True)]
    lines = [printable(title)]
    for row in table:
        padded = (cell + " " * (width - _cells(cell)) for cell, width in zip(row, widths, strict=True))
        lines.append("  " + "  ".join(padded).rstrip())
    _write("\n".join(lines) + "\n\n")


def _cells(text: str) -> int:
    """Its width on a terminal."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len  # slow to import

    return cell_len(text)


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    progress = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )
    task = progress.add_task(printable(description), total=total)
    on_terminal = sys.stderr.isatty()
    due = time.monotonic() + (_QUIET_SECONDS if on_terminal else _LOG_SECONDS)
    try:
        for done, item in enumerate(items, start=1):
            yield item
            progress.advance(task)
            if time.monotonic() > due and on_terminal:
                progress.start()
            elif time.monotonic() > due:
                say(f"{description}: {done}" + (f"/{total}" if total else ""))
                due = time.monotonic() + _LOG_SECONDS
    finally:
        if progress.live.is_started:
            progress.stop()


@contextmanager
def showing_messages() -> Iterator[None]:
    """The library's log goes to stderr, and not to the handlers that other libraries add to the root."""
    log = logging.getLogger("affordant")
    level, handlers, propagate = log.level, log.handlers, log.propagate
    log.setLevel(logging.INFO)
    log.handlers, log.propagate = [_MessageHandler()], False
    try:
        yield
    finally:
        log.setLevel(level)
        log.handlers, log.propagate = handlers, propagate


class _MessageHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say("error: " * (record.levelno >= logging.ERROR) + record.getMessage())


def parse_pairs(pairs: Iterable[str] | None, option: str) -> dict[str, str]:
    parsed = {}
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not (equals and name.strip() and value.strip()):
            raise UsageError(f"{option} takes NAME=VALUE, not {pair!r}")
        parsed[name.strip()] = value.strip()
    return parsed
