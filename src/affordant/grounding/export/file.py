"""Joins the stages, and writes the file."""

import json
from pathlib import Path

from onnx import helper

from affordant.errors import ModelError, UsageError
from affordant.files import write_bytes
from affordant.grounding.export.objects import OBJECT_OUTPUTS, joining_graph, look_graph
from affordant.grounding.export.resizing import resize_graph
from affordant.grounding.export.results import results_graph
from affordant.grounding.predictor import Predictor
from affordant.runtime.encoder import build_graph
from affordant.runtime.folder import DECODER_FILE, DETECTOR_FILE, MAX_GRAPH_BYTES, NETWORK_FILE
from affordant.runtime.graphs import chain, from_bytes, prune
from affordant.structures.grounding import KNOWS_NO_OBJECTS

OUTPUTS = ("points", "scores", "present", "maps")  # callers unpack these by position


def export(model: Predictor, path: Path, objects: bool = False) -> None:
    """int8 uses ONNX Runtime's own operators. The float precisions use only standard ones, for any runtime."""
    config, side = model.config, model.config.preprocessing.size
    if objects and not config.objects:
        raise UsageError(f"{model.name}: {KNOWS_NO_OBJECTS}")
    graphs = {}
    if config.encoder:
        precision = model.compute.arithmetic
        graphs["encoder"] = build_graph(
            config.encoder, precision, model.bundle.tuned_encoder, portable=precision != "int8"
        )
    if config.objects:
        graphs |= {"detector": model.bundle.file(DETECTOR_FILE), "decoder": model.bundle.file(DECODER_FILE)}
    graphs["network"] = model.bundle.file(NETWORK_FILE)
    check_fits(model.name, sum(map(len, graphs.values())))
    stages = {name: from_bytes(graph, model.name) for name, graph in graphs.items()}
    labels = ["any"] if config.action_blind else list(config.labels)
    described = {"actions": labels, "zero_shot": list(config.zero_shot)}
    if config.objects:
        first, *second = config.objects.looks
        if second:  # the same weights serve both looks
            glance = {f"glance {name}": stages[name] for name in ("encoder", "detector")}
            stages = glance | {"second look": look_graph(second[0], first)} | stages
        stages = {"look": look_graph(first)} | stages | {"results": joining_graph(config)}
        described["names"] = list(config.objects.names)
    else:
        stages = {"resize": resize_graph(side, side)} | stages | {"results": results_graph(config, labels)}
    whole = chain(stages, OUTPUTS + OBJECT_OUTPUTS * objects)
    prune(whole.graph)
    helper.set_model_props(whole, {name: json.dumps(values) for name, values in described.items()})
    write_bytes(path, whole.SerializeToString())


def check_fits(name: str, size: int) -> None:
    if size > MAX_GRAPH_BYTES:
        raise ModelError(f"{name}: too large for one ONNX file: {size / 1e9:.1f} GB, and the format ends at 2 GB")
