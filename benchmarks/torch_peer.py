"""PyTorch's side of `encoding.py`, for a Python that has torch, transformers and torchreid.

For each line `BACKBONE HEIGHT WIDTH` it prints the images a second of its best layout and batch.
"""

import sys
import time
from functools import cache

import torch

IMAGES = 96


@cache
def network(name: str) -> torch.nn.Module:
    if name == "resnet18":
        from torchreid.models.resnet import resnet18

        return resnet18(1, pretrained=False).eval()
    from transformers import Dinov2Model

    return Dinov2Model.from_pretrained("facebook/dinov2-small").eval()


def rate(name: str, size: list[int], layout: torch.memory_format, batch: int) -> float:
    model = network(name).to(memory_format=layout)
    images, start = torch.rand(batch, 3, *size).to(memory_format=layout), time.perf_counter()
    for _ in range(IMAGES // batch):
        model(images)
    return IMAGES / (time.perf_counter() - start)


if __name__ == "__main__":
    best = {}
    with torch.inference_mode():
        for name, *sides in map(str.split, sys.stdin):
            size, layouts = list(map(int, sides)), (torch.contiguous_format, torch.channels_last)
            ways = [(layout, batch) for layout in layouts for batch in (8, 32)]
            if name not in best:
                best[name] = max(ways[:1] + ways, key=lambda way: rate(name, size, *way))
            print(rate(name, size, *best[name]), flush=True)
