"""SigLIP (Zhai et al., 2023): words and the patches of a photo, as unit vectors in one space."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
import transformers
from torch.nn import functional

from affordant.runtime.backbones import repository_folder
from affordant.runtime.torch_cpu import has_native_bfloat16
from affordant.structures.arrays import Floats, Pixels

SIZE = 224
_TEXT_LENGTH = 64  # it was trained on texts padded to this, and reads the last token


class Siglip:
    """Each tower is loaded when it is first used."""

    def words(self, texts: Sequence[str]) -> Floats:
        tokenizer, tower = self._text
        vectors = []
        for start in range(0, len(texts), 32):
            batch = list(texts[start : start + 32])
            tokens = tokenizer(
                batch, padding="max_length", truncation=True, max_length=_TEXT_LENGTH, return_tensors="pt"
            )
            with torch.inference_mode():
                vectors.append(functional.normalize(tower(input_ids=tokens.input_ids).pooler_output).numpy())
        return np.concatenate(vectors)

    def patches(self, pixels: Pixels) -> Floats:
        """What the model would say if its pooling attended to one patch alone: 196 x 768."""
        tower = self._vision
        head, width = tower.head, tower.config.hidden_size
        with torch.inference_mode():
            image = torch.tensor(pixels).permute(2, 0, 1)[None] / 127.5 - 1
            tokens = tower(pixel_values=image.to(tower.dtype)).last_hidden_state[0]
            attention = head.attention
            pooled = attention.out_proj(
                functional.linear(tokens, attention.in_proj_weight[-width:], attention.in_proj_bias[-width:])
            )
            return functional.normalize((pooled + head.mlp(head.layernorm(pooled))).float()).numpy()

    @cached_property
    def _text(self) -> tuple[Any, Any]:
        tower = _load(transformers.SiglipTextModel, torch.float32)
        return transformers.SiglipTokenizer.from_pretrained(repository_folder("siglip")), tower

    @cached_property
    def _vision(self) -> Any:
        return _load(transformers.SiglipVisionModel, torch.bfloat16 if has_native_bfloat16() else torch.float32)


def _load(kind: Any, dtype: torch.dtype) -> Any:
    transformers.logging.set_verbosity_error()  # it would list the other tower's weights as unused
    transformers.logging.disable_progress_bar()
    return kind.from_pretrained(repository_folder("siglip"), dtype=dtype, use_safetensors=True).eval()
