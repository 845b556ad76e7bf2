"""The models behind the server, and the threads that they run on."""

import asyncio
import json
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from io import BytesIO
from typing import TYPE_CHECKING, Any

from fastapi import Response
from PIL import Image

from affordant.grounding.predictor import Predictor
from affordant.parallel import Result, share_cores
from affordant.structures.arrays import fit_within
from affordant.structures.photo import Photo
from affordant.workflows.model import GroundingModel

if TYPE_CHECKING:
    from affordant.recognition.runtime import RecognitionModel

PREVIEW_SIDE = 1280


class Service:
    def __init__(self, model: GroundingModel, recogniser: "RecognitionModel | None" = None) -> None:
        self.model, self.recogniser, self._busy = model, recogniser, 0
        compute = model.predictor.compute
        workers, threads = share_cores(compute.threads)
        # One photo alone is quickest split over all cores; many are quickest side by side.
        is_split = workers > 1 and compute.device == "cpu"
        self._narrow = (
            GroundingModel(Predictor(model.predictor.bundle, replace(compute, threads=threads))) if is_split else model
        )
        self._pool = ThreadPoolExecutor(workers)

    @property
    def grounder(self) -> GroundingModel:
        return self._narrow if self._busy > 1 else self.model

    async def run(self, work: Callable[[], Result]) -> Result:
        self._busy += 1
        try:
            return await asyncio.wrap_future(self._pool.submit(work))
        finally:
            self._busy -= 1


def as_json(document: Any, notes: Mapping[str, str | None] | None = None) -> Response:
    """As the command line prints it. The routes' models only describe it."""
    return Response(json.dumps(document), headers=as_headers(notes or {}), media_type="application/json")


def as_headers(notes: Mapping[str, str | None]) -> dict[str, str]:
    """Those that have a text, which may hold a user's words."""
    return {name: text.encode("unicode_escape").decode().strip() for name, text in notes.items() if text}


def preview(photo: Photo) -> Response:
    """The page draws this and not the user's file, so that it shows just what the model saw, in any format."""
    buffer = BytesIO()
    Image.fromarray(photo.resized(fit_within(photo.size, PREVIEW_SIDE))).save(buffer, "JPEG", quality=90)
    return Response(buffer.getvalue(), media_type="image/jpeg", headers={"Photo-Size": "{},{}".format(*photo.size)})
