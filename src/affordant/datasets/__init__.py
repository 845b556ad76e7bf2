"""Grounding datasets, whatever their layout, as one list of examples."""

import os
from collections.abc import Mapping
from pathlib import Path

from affordant.datasets.agd20k import TestSet, read_agd20k
from affordant.datasets.examples import Dataset, Example, by_photo, hold_out, spread
from affordant.datasets.flat import read_annotated, read_saliency, read_yolo
from affordant.errors import DatasetError
from affordant.files import children

__all__ = ["Dataset", "Example", "TestSet", "by_photo", "hold_out", "read_dataset", "spread"]

_EXPECTED = """Expected one of:
  AGD20K    [Seen/]{trainset,valset,testset}/{egocentric,exocentric,GT}/<action>/<object>/
  YOLO      images/ and labels/, with classes.txt or data.yaml
  saliency  images/ and maps/, with matching names
  photos with LabelMe or COCO .json files"""


def read_dataset(
    path: str | os.PathLike[str], labels: Mapping[str, str] | None = None, test_set: TestSet = "combined"
) -> Dataset:
    """Read a dataset folder.

    Args:
        labels: Maps the classes of YOLO, LabelMe or COCO marks to actions, and leaves other classes out.
        test_set: Which of AGD20K's test sets to use.
    """
    root = Path(path)
    if not root.is_dir():
        raise DatasetError(
            f"{root}: " + ("a file; give the folder that holds it" if root.exists() else "no such folder")
        )
    dataset = (
        read_agd20k(root, test_set)
        or read_yolo(root, labels or {})
        or read_saliency(root)
        or read_annotated(root, labels or {})
    )
    if dataset and dataset.orphans and not dataset.examples:
        raise DatasetError("\n".join([f"{root}: no labelled photo can be used.", *dataset.orphans[:20]]))
    if dataset is None or not dataset.examples:
        found = ", ".join(child.name for child in children(root)[:12]) or "nothing"
        raise DatasetError(f"{root}: no labelled photos. Found: {found}. {_EXPECTED}")
    return dataset
