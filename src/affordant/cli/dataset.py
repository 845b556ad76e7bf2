"""`affordant dataset`."""

from collections import Counter
from pathlib import Path

from affordant.cli.console import print_table, track
from affordant.cli.options import WHOLE_DATASET, AttributeFile, DatasetOptions


def dataset(path: Path, /, *, options: DatasetOptions = WHOLE_DATASET, attributes: AttributeFile = None) -> int:
    """Check a dataset and show its statistics. Exits with 1 if it finds a problem.

    Args:
        path: The dataset's folder.
    """
    from affordant.datasets import by_photo
    from affordant.datasets.check import find_leaks, sort_out_unusable
    from affordant.evaluation.subsets import find_subsets

    (data,) = options.read(path)
    usable, unreadable = sort_out_unusable(data.examples, track)
    counts = [
        (split, view, len(by_photo(examples)), len(examples), sum(bool(each.annotation) for each in examples))
        for split in ("train", "val", "test")
        for view in ("egocentric", "exocentric")
        if (examples := data.select(split, view))
    ]
    print_table("Counts", ("split", "view", "photos", "(photo, action) pairs", "marked pairs"), counts)

    pairs = Counter((example.object, example.action) for example in data.examples)
    objects, actions = (sorted(set(names)) for names in zip(*pairs, strict=True))
    matrix = [(name or "(none)", *(pairs[name, action] or "." for action in actions)) for name in objects]
    print_table("Pairs by object and action", ("", *actions), matrix)

    if tested := [example for example in usable if example.split == "test" and example.annotation]:
        subsets = find_subsets(tested, attributes or data.attribute_file)
        rows = [(subsets.title(name), *row) for name, row in zip(subsets.members, subsets.overlap(), strict=True)]
        print_table("Test pairs that have both attributes", ("", *subsets.members), rows)

    problems = {"Unreadable or empty": unreadable, "Orphans": data.orphans, "In two splits": find_leaks(data.examples)}
    for title, messages in problems.items():
        if messages:
            print_table(f"{title}: {len(messages)}", (), [(message,) for message in messages])
    if not any(problems.values()):
        print("No unreadable file, no orphan, and no photo in two splits.")
    return int(any(problems.values()))
