"""Finds what is wrong with a dataset."""

from collections.abc import Sequence

from affordant.datasets.examples import Example, by_photo
from affordant.errors import InputError, MissingExtraError
from affordant.io.images import read_photo
from affordant.progress import Track, silent


def sort_out_unusable(examples: Sequence[Example], track: Track = silent) -> tuple[list[Example], list[str]]:
    """The examples whose photo and annotation can be read, and a message for each file that can't."""
    usable, problems = [], []
    for group in track(groups := by_photo(examples), "Checking photos", len(groups)):
        size = None
        for example in group:
            try:
                size = size or read_photo(example.photo, min_side=1).size
                if example.annotation and not example.annotation.render(size).any():
                    raise InputError(f"{example.files[-1]}: the mask of {example.action} is empty")
            except (InputError, MissingExtraError) as error:
                problems.append(str(error))
            else:
                usable.append(example)
    return usable, list(dict.fromkeys(problems))


def find_leaks(examples: Sequence[Example]) -> list[str]:
    """A message for each photo that sits in more than one split, under whatever names."""
    leaks = []
    for group in by_photo(examples):
        places = {example.split: example.photo for example in group}
        if len(places) > 1:
            leaks.append(" is also ".join(f"{photo} ({split})" for split, photo in places.items()))
    return leaks
