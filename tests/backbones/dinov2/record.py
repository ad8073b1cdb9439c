"""Writes the probes beside this file. Needs torch and transformers, which Pairsight lacks."""

import tempfile
from pathlib import Path

import fill
import numpy as np
import torch
from safetensors.numpy import save_file
from transformers import Dinov2Config, Dinov2Model

models = {"small": Dinov2Model.from_pretrained("facebook/dinov2-small")}
for name, channels in fill.CHANNELS.items():
    shape = {"hidden_size": channels, "num_attention_heads": channels // 64, "image_size": 518}
    with tempfile.TemporaryDirectory() as folder:
        Dinov2Config(num_hidden_layers=fill.BLOCKS, **shape).save_pretrained(folder)
        save_file(fill.weights(channels), f"{folder}/model.safetensors", {"format": "pt"})
        models[name] = Dinov2Model.from_pretrained(folder)

probes = {}
for name, model in models.items():
    for size in fill.SIZES:
        scaled = (fill.images(size) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
        with torch.no_grad():
            x = torch.tensor(scaled).float().permute(0, 3, 1, 2)
            states = model.eval()(x, output_hidden_states=True).hidden_states
            for block in (len(states) // 2, len(states) - 1):
                tokens = model.layernorm(states[block])[0, 1:].numpy()
                # The second patch tells rows from columns.
                probe = np.stack([tokens.mean(0), tokens[1], tokens[-1]])
                probes[f"{name} {size[0]} block{block}"] = probe
np.savez_compressed(Path(__file__).with_name("probes.npz"), **probes)
