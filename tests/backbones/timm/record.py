"""Writes the probes beside this file. Needs torch and timm, which Pairsight does not install."""

from pathlib import Path

import numpy as np
import timm
import torch

for name in ("resnet18", "resnet50"):
    model = timm.create_model(f"{name}.a1_in1k", pretrained=True).eval()
    pixels = np.random.RandomState(0).uniform(0, 255, (1, 128, 75, 3)).astype("float32")
    scaled = (pixels / 255 - model.pretrained_cfg["mean"]) / model.pretrained_cfg["std"]
    x = torch.from_numpy(scaled).float().permute(0, 3, 1, 2)
    with torch.no_grad():
        maps = model.forward_intermediates(x, intermediates_only=True)
        probes = {"logits": model(x)[0].numpy()}
    for endpoint, one in zip(("stem", "layer1", "layer2", "layer3", "layer4"), maps, strict=True):
        probes[endpoint] = np.stack([one[0].mean((1, 2)), one[0, :, 0, 0], one[0, :, -1, -1]])
    np.savez_compressed(Path(__file__).with_name(f"{name}.npz"), **probes)
