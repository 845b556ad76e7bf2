"""The route that plans grasps."""

from typing import Annotated

from fastapi import APIRouter, Form, Response, UploadFile

from affordant.structures.grasp import DEFAULT_COUNT
from affordant.structures.records import GraspLine, NoGraspLine
from affordant.web import fields, schemas
from affordant.web.service import Service, as_json
from affordant.web.workspace.models import Models
from affordant.workflows.planning import Planner


def routes(service: Service, models: Models) -> APIRouter:
    router = APIRouter(prefix="/v1", responses=schemas.PROBLEMS)

    @router.post("/grasp", response_model=list[GraspLine | NoGraspLine])
    async def grasp(
        image: UploadFile,
        depth: UploadFile,
        camera: Annotated[UploadFile | str, fields.CAMERA],
        depth_unit: fields.UnitField = None,
        camera_pose: fields.PoseField = None,
        object: fields.ObjectsField = None,
        at: fields.PixelField = None,
        action: Annotated[str, Form(description="Take hold of the part where this happens.")] = "hold",
        gripper: Annotated[str, Form(description="A preset, sizes, or both: robotiq-2f-85,max_width=0.07.")] = "franka",
        approach: Annotated[str | None, Form(description="The direction x,y,z to rather come in along.")] = None,
        count: Annotated[int, Form(ge=1, description="At most this many grasps for each object.")] = DEFAULT_COUNT,
        model: fields.ModelField = None,
    ) -> Response:
        """The records of `affordant grasp --json`, best first. One whose `pose` is null says why there is no grasp."""

        def work() -> Response:
            grounder = models.get(model)
            choice = fields.read_choice(grounder, object, at)
            planner = Planner.parse(gripper, approach or None, count).of_action(grounder, action)
            frame = fields.SentFrame(grounder, image, depth, camera, depth_unit, camera_pose)
            result = frame.ground(planner.action)
            return as_json(planner(result, choice.apply(result)).records(), frame.notes)

        return await service.run(work)

    return router
