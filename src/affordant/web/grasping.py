"""The route that plans grasps."""

from typing import Annotated

from fastapi import APIRouter, File, Form, Response, UploadFile

from affordant.structures.choice import Choice
from affordant.structures.grasp import DEFAULT_COUNT
from affordant.structures.records import GraspLine, NoGraspLine
from affordant.web import schemas
from affordant.web.api import read_camera
from affordant.web.poses import PoseField, noting, read_pose_field
from affordant.web.service import Service, as_json
from affordant.web.workspace.models import Models
from affordant.workflows.planning import Planner


def routes(service: Service, models: Models) -> APIRouter:
    router = APIRouter(prefix="/v1", responses=schemas.PROBLEMS)

    @router.post("/grasp", response_model=list[GraspLine | NoGraspLine])
    async def grasp(
        image: UploadFile,
        depth: UploadFile,
        camera: Annotated[UploadFile | str, File(description="A camera file, or its text, such as fx,fy,cx,cy.")],
        depth_unit: Annotated[str | None, Form(description="Such as mm, m or 0.125mm.")] = None,
        camera_pose: PoseField = None,
        object: Annotated[list[str] | None, Form(description="Only objects of this name. Repeat it for more.")] = None,
        at: Annotated[str | None, Form(description="Only the object under the pixel x,y.")] = None,
        action: Annotated[str, Form(description="Take hold of the part where this happens.")] = "hold",
        gripper: Annotated[str, Form(description="A preset, sizes, or both: robotiq-2f-85,max_width=0.07.")] = "franka",
        approach: Annotated[str | None, Form(description="The direction x,y,z to rather come in along.")] = None,
        count: Annotated[int, Form(ge=1, description="At most this many grasps for each object.")] = DEFAULT_COUNT,
        model: schemas.ModelField = None,
    ) -> Response:
        """The records of `affordant grasp --json`, best first. One whose `pose` is null says why there is no grasp."""

        def work() -> Response:
            grounder = models.get(model) if model else service.grounder
            choice = Choice.parse(filter(None, object or ()), at or None)
            choice.check(grounder.predictor.synonyms)
            planner = Planner.parse(gripper, approach or None, count).of_action(grounder, action)
            pose = read_pose_field(camera_pose)
            result = grounder.ground(
                grounder.predictor.read(image.file.read(), image.filename or "image"),
                planner.action,
                depth=depth.file.read(),
                camera=read_camera(camera),
                depth_unit=depth_unit,
                camera_pose=pose,
            )
            return noting(pose, as_json(planner(result, choice.apply(result)).records()))

        return await service.run(work)

    return router
