"""Grounding datasets, whatever their layout, as one list of examples."""

import os
from collections.abc import Mapping
from pathlib import Path

from affordant.datasets.actions import by_action
from affordant.datasets.agd20k import TestSet, read_agd20k
from affordant.datasets.examples import Dataset, Example, by_photo, check_folder, hold_out, spread
from affordant.datasets.instances import gather_instances, read_instances
from affordant.datasets.saliency import read_saliency
from affordant.errors import DatasetError
from affordant.files import children, walk

__all__ = ["Dataset", "Example", "TestSet", "by_photo", "hold_out", "read_dataset", "read_instances", "spread"]

_EXPECTED = """Expected one of:
  AGD20K    [Seen/]{trainset,valset,testset}/{egocentric,exocentric,GT}/<action>/<object>/
  YOLO      images/ and labels/, with classes.txt or a .yaml file that has `names`
  saliency  images/ and maps/, with matching names
  photos with LabelMe or COCO .json files, or CVAT or Pascal VOC .xml files"""


def read_dataset(
    path: str | os.PathLike[str], labels: Mapping[str, str] | None = None, test_set: TestSet = "combined"
) -> Dataset:
    """Read a dataset folder.

    Args:
        labels: Maps the classes of annotation files to actions, and leaves other classes out.
        test_set: Which of AGD20K's test sets to use.
    """
    root = check_folder(path)
    dataset = read_agd20k(root, test_set) or _read_flat(root, labels or {})
    if dataset.orphans and not dataset.examples:
        raise DatasetError("\n".join([f"{root}: no labelled photo can be used.", *dataset.orphans[:20]]))
    if not dataset.examples:
        found = ", ".join(child.name for child in children(root)[:12]) or "nothing"
        raise DatasetError(f"{root}: no labelled photos. Found: {found}. {_EXPECTED}")
    return dataset


def _read_flat(root: Path, labels: Mapping[str, str]) -> Dataset:
    """Layouts in which files, not folders, name the action."""
    files = list(walk(root))
    found, is_yolo = gather_instances(root, files)
    saliency = read_saliency(root, files)
    if saliency and (not found.photos or (saliency.examples and not is_yolo)):
        return saliency
    return by_action(root, found, labels, is_yolo)
