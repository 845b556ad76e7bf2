"""What the OpenAPI document says of requests and answers."""

from typing import Annotated, Any, NotRequired

from pydantic import BaseModel, Field, FiniteFloat

from affordant.grounding.few_shot.teach import MAX_NAME_LENGTH
from affordant.structures.records import PhotoRecord

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]


class Problem(BaseModel):
    detail: str = Field(description="The cause, in words.")


PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": meaning}
    for status, meaning in {
        400: "The body can't be parsed.",
        401: "The token is missing or wrong.",
        403: "A foreign Host or Origin.",
        404: "No such photo.",
        408: "The upload stalled.",
        409: "The server has no model for this, or a file can't be written.",
        413: "The upload is too large.",
        422: "A file or field can't be used.",
        503: "The queue is full; see Retry-After.",
    }.items()
}
JPEG: dict[int | str, dict[str, Any]] = {200: {"content": {"image/jpeg": {}}}}


class Record(PhotoRecord):
    """One action in one photo. Points are (x, y), in pixels of the upright photo."""

    heatmap: NotRequired[Annotated[str, Field(description="A grey PNG in base64, if asked for and it is present.")]]


class Recognised(BaseModel):
    clip: str
    uncertain: bool
    object: str | None = None
    object_probabilities: dict[str, float] | None = None
    affordance: str | None = None
    affordance_probabilities: dict[str, float] | None = None


class Model(BaseModel):
    name: str
    version: str
    actions: list[str]
    objects: list[str] = Field(description="The names that it gives objects; none if it knows no objects.")
    recognises: dict[str, list[str]] = Field(description="The recognition model's labels, if there is one.")


class Click(BaseModel):
    x: FiniteFloat
    y: FiniteFloat
    negative: bool = False


class ForAction(BaseModel):
    action: Name


class NewClick(Click, ForAction):
    photo: str


class Save(BaseModel):
    name: Name
    overwrite: bool = False


class Example(BaseModel):
    id: str
    name: str
    size: tuple[int, int]
    clicks: list[Click]
    heatmap: str | None
    score: float | None


class Teaching(BaseModel):
    photos: list[Example]
    actions: list[str] = Field(description="Those that have marks, the latest first.")
    problems: list[str]


class Saved(BaseModel):
    folder: str
    taught: list[dict[str, Any]]
