"""`affordant.check_dataset`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from affordant.datasets import TestSet, by_photo
from affordant.datasets.check import find_leaks, sort_out_unusable
from affordant.evaluation.subsets import Subsets, find_subsets
from affordant.progress import Track, silent
from affordant.workflows.arguments import Names, PathLike, optional_path, read_datasets


class Count(NamedTuple):
    split: str
    view: str
    photos: int
    pairs: int
    marked_pairs: int


@dataclass(frozen=True)
class DatasetCheck:
    """
    Attributes:
        counts: For each split and view, its photos, its (photo, action) pairs, and those that are marked.
        pairs: How many pairs each (object, action) has.
        subsets: The test pairs that have each attribute. None without marked test photos.
        unreadable: A message for each file that can't be read, and each empty mask.
        orphans: A message for each mark that is wrong or has no photo.
        leaks: A message for each photo that is in two splits.
    """

    counts: list[Count]
    pairs: Counter[tuple[str, str]]
    subsets: Subsets | None
    unreadable: list[str]
    orphans: list[str]
    leaks: list[str]

    @property
    def errors(self) -> list[str]:
        """All that is wrong with the dataset."""
        return [*self.unreadable, *self.orphans, *self.leaks]


def check_dataset(
    dataset: PathLike,
    *,
    attributes: PathLike | None = None,
    labels: Mapping[str, str] | None = None,
    hold_out_objects: Names = None,
    test_set: TestSet = "combined",
    track: Track = silent,
) -> DatasetCheck:
    """Read every photo and mark of a dataset, count them, and find what is wrong.

    Args:
        attributes: A CSV of each photo's attributes. By default, the dataset's attributes.csv.
        labels: Reads marks of these classes as these actions, and leaves other classes out.
        hold_out_objects: Objects to keep out of training and validation, and to test on alone.
        test_set: Which of AGD20K's test sets to use.
    """
    (data,) = read_datasets([dataset], labels, hold_out_objects, test_set)
    usable, unreadable = sort_out_unusable(data.examples, track)
    counts = [
        Count(split, view, len(by_photo(examples)), len(examples), sum(bool(each.annotation) for each in examples))
        for split in ("train", "val", "test")
        for view in ("egocentric", "exocentric")
        if (examples := data.select(split, view))
    ]
    pairs = Counter((example.object, example.action) for example in data.examples)
    tested = [example for example in usable if example.split == "test" and example.annotation]
    subsets = find_subsets(tested, optional_path(attributes) or data.attribute_file, data.examples) if tested else None
    return DatasetCheck(counts, pairs, subsets, unreadable, list(data.orphans), find_leaks(data.examples))
