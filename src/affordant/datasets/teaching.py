"""Examples to teach with, from a folder in any dataset layout."""

import os
from collections.abc import Mapping
from dataclasses import replace

from affordant.datasets import read_dataset
from affordant.datasets.marked import Marked
from affordant.errors import DatasetError


def read_examples(
    folder: str | os.PathLike[str], labels: Mapping[str, str] | None = None, names: bool = False
) -> tuple[list[Marked], list[str]]:
    """A folder's marked photos, and a message for each annotation that is wrong or has no photo.

    Photos that the folder files as validation or test are left out, unless it has no others. That is logged.
    With `names`, the labels are those of objects rather than actions.
    """
    dataset = read_dataset(folder, labels)
    marked = [each for each in dataset.examples if each.annotation]
    if not marked:
        raise DatasetError("\n".join([f"{dataset.root}: no photo has a click, box or mask", *dataset.orphans[:5]]))
    chosen = [each for each in marked if each.split == "train" or not each.split_is_stated] or marked
    taught = {(each.photo, each.action) for each in chosen}
    dataset.report_left_out([each for each in marked if (each.photo, each.action) not in taught], "teaching")
    examples = [Marked(each.photo, each.action, stored=each.annotation) for each in chosen]
    return [replace(each, action="", name=each.action) if names else each for each in examples], list(dataset.orphans)
