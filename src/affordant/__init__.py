"""Visual affordances: where on an object an action happens."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

# Each name is imported from its module when it is first used. None may share a name with a module of this package.
_MODULES = {
    "Affordance": "structures.affordance",
    "AffordantError": "errors",
    "Camera": "structures.camera",
    "Frame": "structures.frame",
    "Grasp": "structures.grasp",
    "Grasps": "structures.grasp",
    "Gripper": "structures.gripper",
    "Grounding": "structures.grounding",
    "GroundingModel": "workflows.model",
    "Marked": "datasets.marked",
    "Object": "structures.object",
    "Region": "structures.region",
    "Topics": "io.frames",
    "check_dataset": "workflows.dataset",
    "demo": "workflows.demo",
    "evaluate": "workflows.evaluate",
    "export": "workflows.export",
    "grasp": "workflows.grasp",
    "ground": "workflows.ground",
    "label": "workflows.label",
    "load": "workflows.loading",
    "load_grounder": "workflows.loading",
    "load_recogniser": "workflows.loading",
    "prepare": "workflows.prepare",
    "recognize": "workflows.recognize",
    "reproduce": "workflows.reproduce",
    "run_node": "ros2",
    "serve": "web.server",
    "teach": "workflows.teach",
    "train": "workflows.train",
}

__all__ = [
    "Affordance",
    "AffordantError",
    "Camera",
    "Frame",
    "Grasp",
    "Grasps",
    "Gripper",
    "Grounding",
    "GroundingModel",
    "Marked",
    "Object",
    "Region",
    "Topics",
    "check_dataset",
    "demo",
    "evaluate",
    "export",
    "grasp",
    "ground",
    "label",
    "load",
    "load_grounder",
    "load_recogniser",
    "prepare",
    "recognize",
    "reproduce",
    "run_node",
    "serve",
    "teach",
    "train",
]

if TYPE_CHECKING:
    from affordant.datasets.marked import Marked
    from affordant.errors import AffordantError
    from affordant.io.frames import Topics
    from affordant.ros2 import run_node
    from affordant.structures.affordance import Affordance
    from affordant.structures.camera import Camera
    from affordant.structures.frame import Frame
    from affordant.structures.grasp import Grasp, Grasps
    from affordant.structures.gripper import Gripper
    from affordant.structures.grounding import Grounding
    from affordant.structures.object import Object
    from affordant.structures.region import Region
    from affordant.web.server import serve
    from affordant.workflows.dataset import check_dataset
    from affordant.workflows.demo import demo
    from affordant.workflows.evaluate import evaluate
    from affordant.workflows.export import export
    from affordant.workflows.grasp import grasp
    from affordant.workflows.ground import ground
    from affordant.workflows.label import label
    from affordant.workflows.loading import load, load_grounder, load_recogniser
    from affordant.workflows.model import GroundingModel
    from affordant.workflows.prepare import prepare
    from affordant.workflows.recognize import recognize
    from affordant.workflows.reproduce import reproduce
    from affordant.workflows.teach import teach
    from affordant.workflows.train import train
else:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_MODULES})
