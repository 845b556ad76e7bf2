"""The pretrained backbones' architectures with a few random weights, for tests that need only their structure."""

from types import SimpleNamespace


def tiny(name):
    import timm
    from torchvision.models import vgg

    if name == "vgg16":
        return SimpleNamespace(features=vgg.make_layers([each if each == "M" else 8 for each in vgg.cfgs["D"]]))
    if name == "resnet50":
        return timm.create_model("resnet18", layers=(1, 1, 1, 1), channels=(8, 8, 8, 16), zero_init_last=False)
    return timm.create_model("vit_small_patch16_224", depth=2, embed_dim=24)


def use_tiny_backbones(monkeypatch):
    monkeypatch.setattr("affordant.methods.grounding_paper.backbones.pretrained", tiny)
