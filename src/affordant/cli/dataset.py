"""`affordant dataset`."""

from pathlib import Path

import affordant
from affordant.cli.console import print_table, track
from affordant.cli.options import WHOLE_DATASET, AttributeFile, DatasetOptions


def dataset(path: Path, /, *, options: DatasetOptions = WHOLE_DATASET, attributes: AttributeFile = None) -> int:
    """Check a dataset and show its statistics. Exits with 1 if it finds a problem.

    Args:
        path: The dataset's folder.
    """
    found = affordant.check_dataset(path, attributes=attributes, track=track, **options.arguments)
    print_table("Counts", ("split", "view", "photos", "(photo, action) pairs", "marked pairs"), found.counts)

    objects, actions = (sorted(set(names)) for names in zip(*found.pairs, strict=True))
    matrix = [(name or "(none)", *(found.pairs[name, action] or "." for action in actions)) for name in objects]
    print_table("Pairs by object and action", ("", *actions), matrix)

    if subsets := found.subsets:
        rows = [(subsets.title(name), *row) for name, row in zip(subsets.members, subsets.overlap(), strict=True)]
        print_table("Test pairs that have both attributes", ("", *subsets.members), rows)

    problems = {"Unreadable or empty": found.unreadable, "Orphans": found.orphans, "In two splits": found.leaks}
    for title, messages in problems.items():
        if messages:
            print_table(f"{title}: {len(messages)}", (), [(message,) for message in messages])
    if not found.errors:
        print("No unreadable file, no orphan, and no photo in two splits.")
    return int(bool(found.errors))
