"""Uploaded videos and clips. Each is on the disk only while it is worked on."""

import asyncio
import re
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from pathlib import Path, PureWindowsPath
from shutil import copyfileobj
from typing import TYPE_CHECKING

from fastapi import HTTPException, Request, UploadFile
from fastapi.concurrency import run_in_threadpool

from affordant.errors import InputError, require_extra
from affordant.files import scratch_folder
from affordant.io.frame_names import in_frame_order
from affordant.io.frames import VIDEO_SUFFIXES
from affordant.parallel import Result
from affordant.runtime.compute import Compute

if TYPE_CHECKING:
    from affordant.interaction.observer import Observer
    from affordant.recognition.untrained import UntrainedRecogniser


class Scratch:
    """A folder for one request's uploads."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.names: dict[Path, str] = {}  # what the user calls each file and folder

    def store(self, field: str, uploads: Sequence[UploadFile], suffix: str, others: Collection[str] = ()) -> list[Path]:
        """In a folder of their own, in order, under safe names that keep the number or time by which frames pair.

        Each gets `suffix`, unless it has one of the `others`.
        """
        (folder := self._folder / field).mkdir()
        given = [PureWindowsPath(upload.filename or "") for upload in uploads]
        stems = ["frame_" + re.sub(r"[^A-Za-z0-9.-]", "_", path.stem[-150:]) for path in given]
        if len({stem.lower() for stem in stems}) < len(stems):  # they have no names of their own, only an order
            stems = [str(number) for number in range(len(stems))]
        names = {}
        for upload, stem, stated in zip(uploads, stems, (path.suffix.lower() for path in given), strict=True):
            with (path := folder / f"{stem}{stated if stated in others else suffix}").open("wb") as file:
                copyfileobj(upload.file, file)
            names[path] = upload.filename or field
        self.names |= names | {folder: field}
        return list(in_frame_order(names))

    def store_video(self, upload: UploadFile) -> Path:
        require_extra("video", f"{upload.filename or 'video'}: reading video", "av")
        return self.store("video", [upload], ".mp4", VIDEO_SUFFIXES)[0]

    def in_users_names(self, message: str) -> str:
        for path, name in (*self.names.items(), (self._folder, "the clip")):
            message = message.replace(str(path), name)
        return message


class Clips:
    """One at a time, and outside the models' pool, since each takes far longer than a photo."""

    def __init__(self, compute: Compute) -> None:
        self._compute, self._turn = compute, asyncio.Lock()

    @cached_property
    def observer(self) -> "Observer":
        require_extra("video", "Finding hands in clips", "scipy")
        from affordant.interaction.observer import Observer

        return Observer(self._compute)

    def untrained_recogniser(self) -> "UntrainedRecogniser":
        observer = self.observer  # first, since it names a missing extra
        from affordant.recognition.untrained import UntrainedRecogniser

        return UntrainedRecogniser(observer)

    async def run(self, request: Request, work: Callable[[Scratch], Result]) -> Result:
        def on_disk() -> Result:
            with scratch_folder() as folder:
                scratch = Scratch(folder)
                try:
                    return work(scratch)
                except InputError as error:
                    raise InputError(scratch.in_users_names(str(error))) from error

        async with self._turn:
            if await request.is_disconnected():  # or clients that give up and ask again would never catch up
                raise HTTPException(408, "the client has left")
            return await run_in_threadpool(on_disk)
