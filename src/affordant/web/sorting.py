"""Tells what the files of one drop are, and which colour, depth and camera files belong together."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from fastapi import APIRouter, UploadFile

from affordant.calibration import MAX_FILE_BYTES
from affordant.errors import InputError, MissingExtraError
from affordant.io.cameras import parse_camera
from affordant.io.depth_formats import open_depth
from affordant.io.frame_names import Key, name_key
from affordant.io.pairing import pair_frames
from affordant.web import schemas
from affordant.web.schemas import Dropped, Frame
from affordant.web.service import Service


def routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1/page", tags=["page"], responses=schemas.PROBLEMS)

    @router.post("/kind")
    async def kind(file: UploadFile) -> schemas.Kind:
        """By its content, since a name doesn't tell a PNG of depth from a photo."""
        return await service.run(lambda: _kind_of(file.file.read()))

    @router.post("/frames")
    def frames(dropped: schemas.Drop) -> list[Frame]:
        return sort_into_frames(dropped.files)

    return router


def _kind_of(content: bytes) -> schemas.Kind:
    with suppress(InputError, MissingExtraError), open_depth(content, "depth"):
        return "depth"
    with suppress(InputError):
        parse_camera(content[: MAX_FILE_BYTES + 1], "camera")
        return "camera"
    return "other"


def sort_into_frames(files: Sequence[Dropped]) -> list[Frame]:
    """A frame for each photo, in their order. It gets no depth or camera file unless just one can be meant."""
    depth = _depth_of_photos(files)
    cameras = [each.path for each in files if each.kind == "camera"]
    if depth and not cameras:  # one of these may be meant as one, and its card then says what is wrong with it
        cameras = [each.path for each in files if each.kind == "text"]
    return [
        Frame(photo=each.path, depth=depth.get(each.path), camera=_camera_of(each.path, cameras))
        for each in files
        if each.kind == "photo"
    ]


def _depth_of_photos(files: Sequence[Dropped]) -> dict[str, str]:
    """Folders such as `color` and `depth` count as one."""
    folders: defaultdict[tuple[Key, ...], dict[str, dict[Path, str]]] = defaultdict(lambda: defaultdict(dict))
    for each in files:
        folder = tuple(filter(None, map(name_key, PurePosixPath(each.path).parent.parts)))
        folders[folder][each.kind][Path(each.path)] = each.path
    found: dict[str, str] = {}
    for kinds in folders.values():
        photos, depth = kinds["photo"], kinds["depth"]
        with suppress(InputError):  # the page names the files that were not used
            is_one = len(photos) == len(depth) == 1
            pairs = zip(photos, depth, strict=True) if is_one else pair_frames(list(photos), list(depth), "")
            found |= {photos[photo]: depth[own] for photo, own in pairs}
    return found


def _camera_of(photo: str, cameras: Sequence[str]) -> str | None:
    """In the nearest folder, at or above the photo's, that has any: the only one, or that of the photo's name."""
    path = PurePosixPath(photo)
    for folder in path.parents:
        if near := [each for each in cameras if PurePosixPath(each).parent == folder]:
            own = [each for each in near if name_key(PurePosixPath(each).stem) == name_key(path.stem)]
            return (own or near)[0] if len(own or near) == 1 else None
    return None
