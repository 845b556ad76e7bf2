"""A video's contacts, as photos with marks."""

from io import BytesIO
from pathlib import Path, PureWindowsPath

from affordant.demonstrations import Demonstration, find_demonstrations
from affordant.interaction.observer import Observer
from affordant.web.workspace.examples import Examples
from affordant.web.workspace.marks import Edit


def add_contacts(examples: Examples, video: Path, name: str, action: str, observer: Observer) -> list[str]:
    """Gives the photos' ids. A frame that has marks for the action already keeps them, since they may be corrected."""
    by_frame: dict[int, list[Demonstration]] = {}
    for each in find_demonstrations(video, observer=observer):
        by_frame.setdefault(each.frame, []).append(each)
    ids = []
    for frame, contacts in by_frame.items():
        contacts[0].photo.save(buffer := BytesIO(), "JPEG", quality=95)
        example = examples.add(buffer.getvalue(), f"{PureWindowsPath(name).name}, frame {frame}.jpg", _origin(contacts))
        if not any(mark.action == action for mark in example.marks):
            shapes = [shape.shape() for each in contacts for shape in each.shapes(action, contacts)]
            examples.edit(Edit(example.id, None, each, len(example.marks) + at) for at, each in enumerate(shapes))
        ids.append(example.id)
    return ids


def _origin(contacts: list[Demonstration]) -> str:
    taken = (f"the {each.object or 'thing'} at {each.start or 0:.1f} s" for each in contacts)
    return f"A hand takes {' and '.join(taken)}"
