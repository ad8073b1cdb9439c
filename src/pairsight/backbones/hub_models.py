"""What a model on Hugging Face says of itself: its architecture, and how it scales pixels."""

import json

from pairsight.backbones import hub
from pairsight.backbones.catalog import Source, backbone_names, get_backbone
from pairsight.errors import UserError
from pairsight.files import Json

_RESNET = {
    "model_type": "resnet",
    "hidden_act": "relu",
    "downsample_in_first_stage": False,
    "downsample_in_bottleneck": False,
}
_DINOV2 = {"model_type": "dinov2", "hidden_act": "gelu", "use_swiglu_ffn": False}
_TRANSFORMERS: list[tuple[str, Json]] = [
    ("resnet18", _RESNET | {"depths": [2, 2, 2, 2], "layer_type": "basic"}),
    ("resnet50", _RESNET | {"depths": [3, 4, 6, 3], "layer_type": "bottleneck"}),
    ("resnet50", {"model_type": "detr", "backbone": "resnet50", "dilation": False}),
    ("dinov2_small", _DINOV2 | {"hidden_size": 384, "num_hidden_layers": 12}),
    ("dinov2_base", _DINOV2 | {"hidden_size": 768, "num_hidden_layers": 12}),
    ("dinov2_large", _DINOV2 | {"hidden_size": 1024, "num_hidden_layers": 24}),
]


def _read(model: str, name: str) -> Json:
    file = hub.download(Source(f"{model}/{name}"))
    try:
        return dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError) as error:
        raise UserError(f"{file} is damaged ({error}). Delete it, and run again.") from None


def _architecture(config: Json) -> str:
    """timm names it. transformers describes it, and leaves out a switch that is off."""
    for name, facts in _TRANSFORMERS:
        if all(config.get(key, False) == value for key, value in facts.items()):
            return name
    return str(config.get("architecture") or f"{config.get('model_type', 'network')} of its own")


def check_model(model: str, backbone: str) -> Json:
    """Its `mean` and `std`. Shapes prove little: a ResNet-34 holds each layer of a ResNet-18."""
    config = _read(model, "config.json")
    sources = {name: get_backbone(name).weights for name in backbone_names()}
    known = [name for name, source in sources.items() if source and source.on_hub]
    found = _architecture(config)
    if found not in known:
        raise UserError(
            f"{model} is a {found}, which Pairsight cannot start from. Choose a model that is one "
            f"of: {', '.join(known)}."
        )
    if found != backbone:
        raise UserError(f"{model} is a {found}, not a {backbone}. Set `backbone: {found}`.")
    if "architecture" in config:
        own = config.get("pretrained_cfg", config)
        return {key: own[key] for key in ("mean", "std") if key in own}
    own = _read(model, "preprocessor_config.json")
    if not own.get("do_normalize", True):
        return {"mean": [0, 0, 0], "std": [1, 1, 1]}
    return {key: own[f"image_{key}"] for key in ("mean", "std") if f"image_{key}" in own}
