"""The pretrained backbones that models may name, and how their weights reach this machine."""

import logging
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from affordant.errors import ModelError
from affordant.files import cache_folder, sha256

log = logging.getLogger(__name__)

_WEIGHTS_FILE = "model.safetensors"


@dataclass(frozen=True)
class Backbone:
    repository: str
    revision: str
    sha256: str
    megabytes: int
    other_files: tuple[str, ...] = ("config.json",)  # that `transformers` needs


BACKBONES = {
    "dinov2-small": Backbone(
        "timm/vit_small_patch14_reg4_dinov2.lvd142m",
        "c04b5193082a8d5b0c4856c7937384a48136c5de",
        "dca70548ecd7b03ffba6172c4db403014511b5ee6073f9fca72ba9e6e602a25d",
        88,
    ),
    "dinov2-base": Backbone(
        "timm/vit_base_patch14_reg4_dinov2.lvd142m",
        "3b06466a5548c52b8b98822e1390987695fcbf82",
        "c24ecfb4a1d8ca79193f6b9efcffc461872a09ddac43a0931357e4802931a006",
        346,
    ),
    "resnet50": Backbone(
        "timm/resnet50.tv_in1k",
        "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa",
        "5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888",
        102,
    ),
    "resnet18": Backbone(
        "timm/resnet18.tv_in1k",
        "bbd144b3e5565108aad885f145491d11bc6ce807",
        "694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81",
        47,
    ),
    "vgg16": Backbone(
        "timm/vgg16.tv_in1k",
        "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
        553,
    ),
    "deit-small": Backbone(
        "timm/deit_small_patch16_224.fb_in1k",
        "91327a9c99f98fe6b524cd4d397b7226b80e1365",
        "1e747b4a8d0df2cfbd3c450e8c97685d867448ab0c2ddbfb34b6885f5cb23e5b",
        88,
    ),
    "dino-small": Backbone(
        "timm/vit_small_patch16_224.dino",
        "10e440b8a34dfd657a90f2fcaa988c6b6a2f0da4",
        "8d4795b8e4e327c6d841e15a2e3e6d88c45346256a43f8cdae8c26d92c806f7a",
        87,
    ),
    "siglip": Backbone(
        "google/siglip-base-patch16-224",
        "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
        "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
        813,
        ("config.json", "tokenizer_config.json", "spiece.model"),
    ),
    "detr": Backbone(
        "facebook/detr-resnet-50",
        "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
        "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
        167,
    ),
    "sam": Backbone(
        "facebook/sam2.1-hiera-small",
        "ee5bba1d82bb8749febdf90f45e84b687142ba03",
        "0a4067b11ce1e23d5229203f11c718a823060d15a4b23fa2372a7d4b77cbbc60",
        184,
    ),
}


def weights_path(name: str) -> Path:
    """The backbone's safetensors file, checked against its hash. The network is the last resort."""
    backbone = BACKBONES[name]
    placed_by_hand = cache_folder() / "backbones" / f"{name}.safetensors"
    return _checked(placed_by_hand if placed_by_hand.is_file() else _from_hub(backbone, placed_by_hand), name)


def _checked(path: Path, name: str) -> Path:
    backbone = BACKBONES[name]
    if sha256(path) != backbone.sha256:
        raise ModelError(
            f"{path.resolve()}: not the recorded {name} weights (SHA-256 {backbone.sha256}). "
            "Delete the file, and it will be fetched again."
        )
    return path


@cache
def repository_folder(name: str) -> Path:
    """For a model that `transformers` loads: its checked weights, with its configuration and tokeniser."""
    backbone, by_hand = BACKBONES[name], cache_folder() / "backbones" / name
    files = (_WEIGHTS_FILE, *backbone.other_files)
    is_by_hand = all((by_hand / file).is_file() for file in files)
    paths = [by_hand / file if is_by_hand else _from_hub(backbone, by_hand / file, file) for file in files]
    return _checked(paths[0], name).parent


def _from_hub(backbone: Backbone, placed_by_hand: Path, file: str = _WEIGHTS_FILE) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download

    def fetch(local_files_only: bool) -> Path:
        return Path(
            hf_hub_download(backbone.repository, file, revision=backbone.revision, local_files_only=local_files_only)
        )

    with suppress(OSError):  # not there; if the Hub's cache folder can't be used, the fetch says so
        return fetch(local_files_only=True)
    if file == _WEIGHTS_FILE:
        log.info("Fetching %s (%d MB). This happens once.", backbone.repository, backbone.megabytes)
    try:
        return fetch(local_files_only=False)
    except Exception as error:  # the hub client passes on the errors of whichever HTTP library it uses
        raise ModelError(
            f"The backbone is not cached and could not be fetched ({_cause(error)}). Download\n"
            f"  https://huggingface.co/{backbone.repository}/resolve/{backbone.revision}/{file}\n"
            f"on any machine, and save it here as\n  {placed_by_hand}"
        ) from error


def _cause(error: Exception) -> str:
    is_local = isinstance(error, OSError) and error.filename
    return f"{error}; HF_HOME must name a folder that can be written" if is_local else type(error).__name__
