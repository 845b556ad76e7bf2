"""Measures the activation ranges that an int8 encoder is balanced with, on training photos.

    python benchmarks/measure_ranges.py BACKBONE DATASET...

Only needed for a new backbone. The shipped ones are dinov2-small, dinov2-base and siglip.
"""

import sys

import numpy as np
from safetensors.numpy import load_file, save

from affordant.datasets import read_dataset
from affordant.files import write_bytes
from affordant.io.images import read_photo
from affordant.runtime import siglip_encoder
from affordant.runtime.backbones import weights_path
from affordant.runtime.backends.onnx_runtime import Session
from affordant.runtime.encoder import BLOCKS, RANGES_FOLDER
from affordant.runtime.siglip_graph import SiglipGraph, read_tower
from affordant.runtime.vit_graph import VitGraph

PHOTOS, SIZE = 48, 280


def main(backbone: str, *datasets: str) -> None:
    paths = [example.photo for dataset in datasets for example in read_dataset(dataset).select("train")]
    if backbone == "siglip":
        graph, size = SiglipGraph(read_tower(weights_path(backbone)), "float32", portable=False), siglip_encoder.SIZE
    else:
        graph, size = VitGraph(load_file(weights_path(backbone)), [BLOCKS], "float32", portable=False), SIZE
    session = Session(graph.model(with_layer_inputs=True).SerializeToString(), backbone)
    ranges = dict.fromkeys(graph.layer_inputs, np.float16(0))
    for index in np.random.default_rng(0).choice(len(paths), PHOTOS, replace=False):
        outputs = session.run(image=read_photo(paths[index]).resized((size, size))[None])
        for layer in graph.layer_inputs:
            ranges[layer] = np.maximum(ranges[layer], np.abs(outputs[layer]).max(axis=(0, 1)), dtype=np.float16)
    write_bytes(RANGES_FOLDER / f"{backbone}.safetensors", save(ranges))


if __name__ == "__main__":
    main(*sys.argv[1:])
