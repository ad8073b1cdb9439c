"""PixelLink as its authors released it (Deng et al., 2018), for the original script's length."""

from typing import Any

_PIXELLINK = {
    "backbone": "vgg16",
    "endpoint": "conv5_3",
    "context_width": 1024,
    "weights": "none",
    "image_size": [512, 512],
    "steps": 60_000,
    "optimizer": "momentum",
    "learning_rate": 0.01,
    "schedule": {"name": "fixed", "warmup_steps": 100},
    "weight_decay": 1e-4,
    "average_decay": 0.9999,
}

PRESETS: dict[str, dict[str, Any]] = {
    "pixellink_4s": _PIXELLINK | {"stride": 4},
    "pixellink_2s": _PIXELLINK | {"stride": 2},
}
