"""`affordant.grasp`."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from importlib import import_module

from PIL import Image

from affordant.errors import AffordantError, UsageError
from affordant.io.depth import Unit
from affordant.io.frames import ANY_TOPICS, Topics
from affordant.parallel import share_cores
from affordant.progress import Track, silent
from affordant.structures.choice import Choice
from affordant.structures.grasp import DEFAULT_COUNT
from affordant.structures.gripper import FRANKA, Gripper
from affordant.structures.grounding import Grounding
from affordant.structures.pose import PoseSource
from affordant.structures.records import GraspLine, NoGraspLine
from affordant.workflows.arguments import CameraSource, Names, PathLike, Paths
from affordant.workflows.batch.grasp_job import GraspJob
from affordant.workflows.batch.inputs import Inputs, output_folder
from affordant.workflows.batch.photos import UnitLog, run_photos
from affordant.workflows.batch.recordings import run_recordings
from affordant.workflows.loading import load_grounder
from affordant.workflows.outcome import Outcome
from affordant.workflows.planning import Planner, explained

log = logging.getLogger(__name__)

_REASONS_NAMED = 3


@dataclass
class Grasping(Outcome):
    """A photo or a recording with no grasp at all is among the `errors`, with the reason.

    Attributes:
        records: One for each grasp, and for each chosen object that has none, as `affordant grasp --json` prints them.
            What was passed to `on_frame` is not kept here.
    """

    records: list[GraspLine | NoGraspLine] = field(default_factory=list, repr=False)


def grasp(
    inputs: Paths,
    action: str = "hold",
    *,
    model: PathLike = "accurate",
    objects: Names = None,
    at: str | Sequence[float] | None = None,
    depth: PathLike | None = None,
    camera: CameraSource = None,
    depth_unit: Unit | None = None,
    camera_pose: PoseSource | None = None,
    frame: str | None = None,
    gripper: Gripper | str = FRANKA,
    approach: str | Sequence[float] | None = None,
    count: int = DEFAULT_COUNT,
    out: PathLike | None = None,
    follow: bool | None = None,
    topics: Topics = ANY_TOPICS,
    threads: int | None = None,
    device: str = "cpu",
    on_frame: Callable[[list[GraspLine | NoGraspLine]], object] | None = None,
    track: Track = silent,
) -> Grasping:
    """Plan grasps in RGB-D frames, folders of them, a video with depth, or bags. In a program, use `.grasps()`.

    The inputs, their depth, camera and pose, and the choice of objects are as for `ground`.

    Args:
        action: Take hold of the part where this happens.
        objects: By default, every object that offers the action.
        gripper: A `Gripper`, or a preset's name and sizes as in "robotiq-2f-85, max_width=0.07".
        approach: The direction in which the gripper should rather come in, in the frame of the results.
        count: At most this many grasps for each object.
        out: Write each photo with the gripper on it and its cloud here, or a recording's video.
        on_frame: Called with each photo's or frame's records, in order.
    """
    planner, choice = Planner.parse(gripper, approach, count), Choice.parse(objects, at)
    given, folder = Inputs(inputs, depth, topics=topics), output_folder(out)
    if not (depth or given.are_bags):
        raise UsageError("a grasp needs depth: give --depth and --camera, or only bags")
    sensor = given.sensor(camera, depth_unit, camera_pose, frame)
    workers, each_gets = share_cores(threads, 1 if follow else len(given.first))
    with ThreadPoolExecutor(1) as pool:  # loading is mostly outside Python, which is free for the first photo's imports
        pool.submit(Image.preinit)
        pool.map(import_module, ("affordant.grasping.planner", "numpy.random", "numpy.ma"))
        grounder = load_grounder(model, threads=each_gets, device=device)
    choice.check(grounder.predictor.synonyms)
    planner = planner.of_action(grounder, action)
    job = GraspJob(
        model=grounder,
        actions=[planner.action],
        choice=choice,
        sensor=sensor,
        out=folder,
        follow=follow,
        planner=planner,
    )
    outcome = Grasping()
    show = on_frame or outcome.records.extend

    if given.first:
        log_unit, written = UnitLog(), 0
        with closing(run_photos(job, given, workers)) as results:
            for done in track(results, "Planning") if len(given.first) > 1 else results:
                if isinstance(done.result, AffordantError):
                    outcome.fail(done.result)
                    continue
                records, unit = done.result
                log_unit(unit)
                show(records)
                written += 1
                if not records[0]["pose"]:
                    outcome.fail(_no_grasp(records[0]["image"], Counter(map(explained, records))))
        if folder and written:
            log.info("Wrote the pictures and clouds of %d %s to %s", written, "photo" + "s" * (written > 1), out)

    reasons, grasped = defaultdict[str, Counter[str]](Counter), set[str]()

    def show_frame(result: Grounding) -> None:
        show(records := job.plan_frame(result).records())
        if records[0]["pose"]:
            grasped.add(result.photo.name)
        elif len(reasons[result.photo.name]) < 1000:  # they hold measurements, so each may be new
            reasons[result.photo.name].update(map(explained, records))

    run_recordings(job, given, outcome, show_frame, track)
    outcome.fail(*(_no_grasp(name, counts) for name, counts in reasons.items() if name not in grasped))
    return outcome


def _no_grasp(name: str, reasons: Counter[str]) -> str:
    commonest = "; ".join(reason for reason, _ in reasons.most_common(_REASONS_NAMED))
    return f"{name}: no grasp: {commonest}" + "; ..." * (len(reasons) > _REASONS_NAMED)
