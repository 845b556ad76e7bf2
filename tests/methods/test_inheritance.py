import pytest

torch = pytest.importorskip("torch")
from safetensors.torch import load_file

from affordant.datasets.kinds import Kind, Kinds
from affordant.methods.scenes.heads import Decoder
from affordant.methods.scenes.inheritance import inherited
from affordant.runtime.folder import HEADS_FILE, ModelConfig, locate, read_config


def test_known_names_and_actions_keep_their_outputs_under_another_table_of_kinds():
    config, heads = read_config(locate("accurate"), ModelConfig), load_file(locate("accurate") / HEADS_FILE)
    kinds = Kinds((Kind("valve", (), {"spin": ("body",)}), Kind("knife", (), {"cut_with": ("blade",)})))
    torch.manual_seed(0)
    image, hidden, fine = torch.rand(1, 56, 56, 3), torch.randn(1, 4, 4, 128), torch.randn(1, 8, 8, 32)

    def outputs(weights, names, actions):
        decoder = Decoder(128, 32, 14, names, actions)
        decoder.load_state_dict({k.removeprefix("decoder."): v for k, v in weights.items() if k.startswith("decoder.")})
        judged = decoder(hidden, torch.tensor([[[0.1, 0.2, 0.8, 0.9]]]))
        return judged.boxes, judged.names, judged.offers, decoder.maps(image, fine, judged.tokens, judged.windows)

    boxes, names, offers, maps = outputs(heads, len(config.objects.names), len(config.labels))
    knife, actions = list(config.objects.names).index("knife"), list(map(config.labels.index, ("cut_with", "hold")))
    expected = boxes, names[..., [-1, knife, -1]], offers[..., actions], maps[:, [0, *(1 + each for each in actions)]]
    torch.testing.assert_close(outputs(inherited(heads, config, kinds), 2, 2), expected, atol=1e-4, rtol=1e-4)
