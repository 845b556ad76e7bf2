"""SigLIP's picture tower as a graph, against `transformers`."""

import numpy as np
import pytest

from affordant.runtime.backends.onnx_runtime import Session
from affordant.runtime.siglip_graph import SiglipGraph, read_tower

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")


@pytest.mark.parametrize("portable", [False, True])
def test_the_graph_gives_the_vectors_of_transformers(tmp_path, portable):
    from safetensors.torch import save_file

    sizes = {"hidden_size": 128, "intermediate_size": 96, "num_attention_heads": 2, "num_hidden_layers": 2}
    tower = transformers.SiglipVisionModel(transformers.SiglipVisionConfig(**sizes, image_size=48)).eval()
    torch.manual_seed(0)
    for weight in tower.parameters():  # its own start has biases of zero and gains of one
        weight.data += 0.1 * torch.randn_like(weight)
    stored = {"vision_model." + name.removeprefix("vision_model."): each for name, each in tower.state_dict().items()}
    save_file(stored, tmp_path / "tower.safetensors")
    images = np.random.default_rng(0).integers(0, 256, (2, 48, 48, 3), np.uint8)
    with torch.inference_mode():
        pooled = tower(pixel_values=torch.tensor(images).permute(0, 3, 1, 2) / 127.5 - 1).pooler_output
    graph = SiglipGraph(read_tower(tmp_path / "tower.safetensors"), "float32", portable).model()
    vectors = Session(graph.SerializeToString(), "tower").run(image=images)["vectors"]
    np.testing.assert_allclose(vectors, torch.nn.functional.normalize(pooled), atol=1e-3)
