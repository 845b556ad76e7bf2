"""What the OpenAPI document says of requests and answers."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import BaseModel, Field, FiniteFloat

from affordant.grounding.few_shot.teach import MAX_NAME_LENGTH
from affordant.structures.records import PhotoRecord

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]
Kind = Literal["depth", "camera", "other"]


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
        409: "A model can't be loaded, or a file can't be written.",
        412: "A saved model has that name.",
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
    action: str | None = Field(None, description="This and `interactions` are from the shipped model only.")
    interactions: list[dict[str, Any]] | None = None


class Model(BaseModel):
    name: str
    version: str
    actions: list[str]
    objects: list[str] = Field(description="The names that it gives objects; none if it knows no objects.")
    recognises: dict[str, list[str]] = Field(description="The recognition model's labels, if there is one.")


class NewMark(BaseModel):
    photo: str
    action: Name
    points: list[tuple[FiniteFloat, FiniteFloat]] = Field(
        min_length=1, max_length=2, description="A click, or two corners of a box."
    )
    negative: bool = False


class Relabel(BaseModel):
    action: str
    to: Name | None = Field(description="Null deletes its marks.")


class Save(BaseModel):
    name: Name
    model: str | None = Field(None, description="The model to start from.")
    overwrite: bool = False


class Teaching(BaseModel):
    photos: list[dict[str, Any]]
    actions: list[str] = Field(description="Those that have marks.")
    problems: list[str] = Field(description="Those that are no one photo's.")


class Found(BaseModel):
    heat: dict[str, Any] | None = None
    score: float | None = None
    present: bool | None = None
    problem: str | None = None


class Added(BaseModel):
    photos: list[str]


class Saved(BaseModel):
    name: str
    folder: str
    command: str
    taught: list[dict[str, Any]]
    left_out: list[str]


class Dropped(BaseModel):
    path: str = Field(max_length=4096, description="Within the drop. It is never opened.")
    kind: Literal["photo", "depth", "camera", "text"]


class Drop(BaseModel):
    files: list[Dropped] = Field(max_length=2000)


class Frame(BaseModel):
    photo: str
    depth: str | None
    camera: str | None
