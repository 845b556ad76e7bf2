"""What every annotation format is read into: photos, each with its instances."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from affordant.io.annotations.shapes import Extent, Position, Shapes
from affordant.io.splits import Split
from affordant.structures.arrays import Floats, Size


@dataclass(frozen=True)
class Instance:
    """One annotated object or part. Coordinates are fractions of the upright photo's width and height."""

    label: str  # as the file spells it
    shapes: Shapes  # its outlines or mask if it has any, and else its box or clicks
    box: Extent  # as the file states it, or else round its shapes; within the photo
    keypoints: tuple[Position, ...] | None = None  # those of a pose that are labelled; None if it is no pose
    is_crowd: bool = False  # many objects as one
    is_difficult: bool = False  # its file asks that missing it not be counted
    belongs_to: str = ""  # COCO's supercategory, or the object round a VOC part

    @classmethod
    def of_group(cls, label: str, parts: list[Shapes]) -> "Instance":
        """A box among its outlines only encloses them."""
        outlines = [each for each in parts if each.polygons or each.bitmaps]
        return cls(label, Shapes.union(outlines or parts), Shapes.union(parts).extent())

    @property
    def has_outline(self) -> bool:
        return bool(self.shapes.polygons or self.shapes.bitmaps)

    def render(self, size: Size) -> Floats:
        """This instance alone, as height x width from 0 to 1."""
        return self.shapes.render(size)


@dataclass(frozen=True)
class AnnotatedPhoto:
    path: Path
    instances: tuple[Instance, ...] = ()
    negatives: tuple[Instance, ...] = ()  # what is not the part that their label names
    stated_split: Split | None = None  # by a list, a folder or a file
    problems: tuple[str, ...] = ()  # a message for each annotation that was left out

    @property
    def split(self) -> Split:
        return self.stated_split or split_by_name(self.path)

    def by_label(self, posed: Collection[str] = ()) -> dict[str, Shapes]:
        """The union of each label's instances. A pose counts by its keypoints, which its box only encloses.

        Args:
            posed: Labels that have keypoints elsewhere, so that a pose with none shows nothing of the part.
        """
        parts = defaultdict(list)
        for each in self.instances:
            if each.keypoints:
                parts[each.label].append(Shapes(points=each.keypoints, drawn_on=each.shapes.drawn_on))
            elif each.keypoints is None or each.label not in posed:
                parts[each.label].append(each.shapes)
        for each in self.negatives:
            parts[each.label].append(Shapes(avoid=(each.shapes,)))
        return {label: Shapes.union(shapes) for label, shapes in parts.items()}


@dataclass
class AnnotatedPhotos:
    """What a file or a folder holds."""

    photos: list[AnnotatedPhoto] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)  # also those that are declared and never used
    problems: list[str] = field(default_factory=list)  # all of them, the photos' own too

    def add(self, photo: AnnotatedPhoto) -> None:
        self.photos.append(photo)
        self.problems += photo.problems

    def select(self, split: Split) -> list[AnnotatedPhoto]:
        """Each photo of a split, also those with no instance."""
        return [photo for photo in self.photos if photo.split == split]


def split_by_name(photo: Path) -> Split:
    """For a dataset that states no splits: names that end in 0 or 1 validate, and in 2, 3 or 4 test."""
    last = photo.stem[-1]
    return "val" if last in "01" else "test" if last in "234" else "train"
