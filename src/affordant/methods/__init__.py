"""What can be trained. The tables hold import strings, so that listing the methods needs no PyTorch."""

import pkgutil
from typing import TYPE_CHECKING, Generic, TypeVar

from affordant.errors import UsageError
from affordant.methods.outside import is_outside, load_outside

if TYPE_CHECKING:
    from affordant.methods.base.grounding import GroundingMethod
    from affordant.methods.base.recognition import RecognitionMethod

_Method = TypeVar("_Method")


class Registry(dict[str, str], Generic[_Method]):
    """Methods' names, and where their classes are. A method outside the package is named `module:Class`."""

    def __init__(self, base: str, methods: dict[str, str]) -> None:
        super().__init__(methods)
        self._base = base

    def find(self, name: str) -> type[_Method]:
        if name in self:
            return pkgutil.resolve_name(self[name])
        if not is_outside(name):
            raise UsageError(f"unknown method {name!r}; known: {', '.join(self)}; or give your own as module:Class")
        if not self.takes(name):
            raise UsageError(f"--method {name}: not a subclass of {self._base.replace(':', '.')}")
        return load_outside(name)

    def takes(self, name: str) -> bool:
        """Whether the method is of this table's kind. An outside one is imported to tell."""
        return issubclass(load_outside(name), pkgutil.resolve_name(self._base)) if is_outside(name) else name in self


def method_name(typed: str) -> str:
    return typed if is_outside(typed) else typed.lower().replace("_", "-")


_GROUNDING, _RECOGNITION = "affordant.methods.grounding_paper", "affordant.methods.recognition_paper"

FOR_PHOTOS: Registry["GroundingMethod"] = Registry(
    "affordant.methods.base.grounding:GroundingMethod",
    {
        "supervised": "affordant.methods.supervised:Supervised",
        "watch": "affordant.methods.watch:Watch",
        "cross-view-ag-plus": f"{_GROUNDING}.cross_view.ag_plus:CrossViewAGPlus",
        "cross-view-ag": f"{_GROUNDING}.cross_view.ag:CrossViewAG",
        "locate": f"{_GROUNDING}.baselines.locate:LOCATE",
        "hotspots": f"{_GROUNDING}.baselines.hotspots:Hotspots",
        "eil": f"{_GROUNDING}.baselines.eil:EIL",
        "spa": f"{_GROUNDING}.baselines.spa:SPA",
        "ts-cam": f"{_GROUNDING}.baselines.ts_cam:TSCAM",
        "bas": f"{_GROUNDING}.baselines.bas:BAS",
        "deepgaze-ii": f"{_GROUNDING}.baselines.deepgaze_ii:DeepGazeII",
        "egogaze": f"{_GROUNDING}.baselines.egogaze:EgoGaze",
    },
)

FOR_CLIPS: Registry["RecognitionMethod"] = Registry(
    "affordant.methods.base.recognition:RecognitionMethod",
    {
        "sensorimotor": "affordant.methods.sensorimotor:Sensorimotor",
        "appearance-cnn": f"{_RECOGNITION}.single_stream:AppearanceCNN",
        "affordance-cnn": f"{_RECOGNITION}.single_stream:AffordanceCNN",
        "affordance-cnn-lstm": f"{_RECOGNITION}.single_stream:AffordanceCNNLSTM",
        "gtm-ls": f"{_RECOGNITION}.gtm:LateFusion",
        "gtm-ssl": f"{_RECOGNITION}.gtm:SlowSingleLevel",
        "gtm-sml": f"{_RECOGNITION}.gtm:SlowMultiLevel",
        "gst-ls": f"{_RECOGNITION}.gst:LateSynchronous",
        "gst-la": f"{_RECOGNITION}.gst:LateAsynchronous",
        "gst-ssl": f"{_RECOGNITION}.gst:SlowFusion",
        "product-rule": f"{_RECOGNITION}.classical:ProductRule",
        "svm": f"{_RECOGNITION}.classical:SupportVectors",
        "naive-bayes": f"{_RECOGNITION}.classical:NaiveBayes",
    },
)

FOR_SCENES = "scenes"  # it learns from objects and their parts, and so has a workflow of its own
