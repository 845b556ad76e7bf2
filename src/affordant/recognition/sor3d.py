"""SOR3D as its authors prepared it: one root of appearance pictures, and one of summed flow.

Each is `<split>/<class>/<recording>/`. The appearance root holds other frames too, one with the flow's name.
"""

from pathlib import Path

from affordant.errors import DatasetError
from affordant.files import children, find_child, is_litter, subfolders
from affordant.io.images import open_image_file

APPEARANCE_FILE, FLOW_FILE = "003.png", "001.png"
BOTH_ROOTS = "give the folder that holds both of its roots, named `appearance` and `affordance`"


def find_roots(source: Path) -> dict[str, Path]:
    """The root of "appearance" and, if it is known, of "flow". Empty if `source` is not prepared SOR3D."""
    if _holds(source, APPEARANCE_FILE):
        # Both pictures and nothing else, in every recording, are the two roots copied into one.
        is_merged = source.resolve().name.casefold() != "appearance" and all(
            {path.name for path in children(folder) if path.suffix == ".png"} == {APPEARANCE_FILE, FLOW_FILE}
            for folder in _recordings(source, APPEARANCE_FILE)
        )
        return {"appearance": source} | ({"flow": source} if is_merged else {})
    if _holds(source, FLOW_FILE):
        raise DatasetError(f"{source}: looks like prepared SOR3D's affordance root alone; {BOTH_ROOTS}")
    inner = subfolders(source)
    appearance = [root for root in inner if _holds(root, APPEARANCE_FILE)]
    if not appearance:
        return {}
    named = find_child(source, "appearance"), find_child(source, "affordance")
    if named[0] in appearance and named[1]:
        return {"appearance": named[0], "flow": named[1]}
    flow = [root for root in inner if root not in appearance and _holds(root, FLOW_FILE)]
    if len(appearance) > 1 or len(flow) > 1 or appearance[0] == named[1]:
        raise DatasetError(f"{source}: can't tell prepared SOR3D's appearance root from its other one; {BOTH_ROOTS}")
    return {"appearance": appearance[0]} | ({"flow": flow[0]} if flow else {})


def find_recordings(roots: dict[str, Path]) -> tuple[dict[Path, dict[str, Path]], list[str]]:
    """Each recording's pictures by stream, under its relative path; and a message for each that lacks one."""
    files = {stream: {"appearance": APPEARANCE_FILE, "flow": FLOW_FILE}[stream] for stream in roots}
    found = {each.relative_to(root) for stream, root in roots.items() for each in _recordings(root, files[stream])}
    whole, failures = {}, []
    for relative in sorted(found):
        pictures = {stream: root / relative / files[stream] for stream, root in roots.items()}
        if missing := [path for path in pictures.values() if not path.is_file()]:
            failures.append(f"{missing[0]}: no such file, though the other root has that recording")
        else:
            whole[relative] = pictures
    if not whole:
        raise DatasetError(f"{roots['appearance']} and {roots['flow']} have no recording in common")
    return whole, failures


def _recordings(root: Path, name: str) -> list[Path]:
    found = root.glob(f"*/*/*/{name}")
    return [path.parent for path in found if not any(map(is_litter, path.relative_to(root).parents[:-1]))]


def _holds(root: Path, name: str) -> bool:
    """A raw clip's frame can have the same name, but its clip has a depth folder, or it is 16-bit depth itself."""
    folder = min(_recordings(root, name), default=None)
    if folder is None or find_child(folder.parent, "depth") or find_child(folder, "depth"):
        return False
    with open_image_file(folder / name) as image:
        return not image.mode.startswith("I")
