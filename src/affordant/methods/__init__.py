"""What can be trained. The tables hold import strings, so that listing the methods needs no PyTorch."""

import pkgutil
from typing import TYPE_CHECKING, Generic, TypeVar

from affordant.errors import UsageError

if TYPE_CHECKING:
    from affordant.methods.base.grounding import GroundingMethod
    from affordant.methods.base.recognition import RecognitionMethod

_Method = TypeVar("_Method")


class Registry(dict[str, str], Generic[_Method]):
    """Methods' names, and where their classes are."""

    def find(self, name: str) -> type[_Method]:
        if name not in self:
            raise UsageError(f"unknown method {name!r}; known: {', '.join(self)}")
        return pkgutil.resolve_name(self[name])


_GROUNDING, _RECOGNITION = "affordant.methods.grounding_paper", "affordant.methods.recognition_paper"

FOR_PHOTOS: Registry["GroundingMethod"] = Registry(
    {
        "supervised": "affordant.methods.supervised:Supervised",
        "watch": "affordant.methods.watch:Watch",
        "cross-view-ag-plus": f"{_GROUNDING}.cross_view.ag_plus:CrossViewAGPlus",
        "cross-view-ag": f"{_GROUNDING}.cross_view.ag:CrossViewAG",
        "hotspots": f"{_GROUNDING}.baselines.hotspots:Hotspots",
        "eil": f"{_GROUNDING}.baselines.eil:EIL",
        "spa": f"{_GROUNDING}.baselines.spa:SPA",
        "ts-cam": f"{_GROUNDING}.baselines.ts_cam:TSCAM",
        "bas": f"{_GROUNDING}.baselines.bas:BAS",
        "deepgaze-ii": f"{_GROUNDING}.baselines.deepgaze_ii:DeepGazeII",
        "egogaze": f"{_GROUNDING}.baselines.egogaze:EgoGaze",
    }
)

FOR_CLIPS: Registry["RecognitionMethod"] = Registry(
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
    }
)

FOR_SCENES = "scenes"  # it learns from objects and their parts, and so has a workflow of its own
