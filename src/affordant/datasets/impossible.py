"""Which objects can't offer which actions: the negatives behind `score` and `present`.

A missing mask is no negative (a knife marked only for cut_with can still be held), so negatives need a table.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from affordant.datasets import Example
from affordant.io.tables import read_table
from affordant.structures.names import listed_names, normalise

Impossible: TypeAlias = dict[str, set[str]]

DEFAULT_TABLE = Path(__file__).with_name("impossible.csv")


def read_impossible(path: Path | None = None) -> Impossible:
    """Object -> actions, from a CSV with the columns `object` and `cannot`. Semicolons separate actions."""
    table: Impossible = {}
    for row in read_table(path or DEFAULT_TABLE, "object", "cannot"):
        table.setdefault(normalise(row["object"]), set()).update(listed_names(row["cannot"]))
    return table


def refused_actions(impossible: Impossible, photo: Sequence[Example]) -> set[str]:
    """The actions that none of one photo's objects can offer. The photo's own labels outrank the table."""
    refused = set.intersection(*(impossible.get(example.object, set()) for example in photo))
    return refused - {example.action for example in photo}
