"""Writes the probes beside this file. Needs torch and timm, which Pairsight does not install."""

from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image

HERE = Path(__file__).parent
# timm's module at the end of each stride.
MODELS = {
    "inception_v3.tv_in1k": "Conv2d_2b_3x3 Conv2d_4a_3x3 Mixed_5d Mixed_6e Mixed_7c",
    "inception_v4.tf_in1k": "features.2 features.4 features.9 features.17 features.21",
    "inception_resnet_v2.tf_in1k": "conv2d_2b conv2d_4a mixed_5b repeat_1 conv2d_7b",
}


def run(name, pixels):
    """The maps at each stride, channels last, and then the logits."""
    model, maps = timm.create_model(name, pretrained=True).eval(), []
    for module in MODELS[name].split():
        model.get_submodule(module).register_forward_hook(
            lambda _, __, output: maps.append(output.permute(0, 2, 3, 1).numpy().copy())
        )
    scaled = (pixels / 255 - model.pretrained_cfg["mean"]) / model.pretrained_cfg["std"]
    with torch.no_grad():
        logits = model(torch.from_numpy(scaled).float().permute(0, 3, 1, 2))
    return maps, logits.numpy()


if __name__ == "__main__":
    for name in MODELS:
        maps, logits = run(name, np.asarray(Image.open(HERE / "daisy.png"))[None])
        probes = [np.stack([m[0].mean((0, 1)), m[0, 0, 0], m[0, -1, -1]]) for m in maps]
        np.savez_compressed(HERE / f"{name.partition('.')[0]}.npz", *probes, logits=logits[0])
