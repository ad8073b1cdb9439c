"""Model names as data: a feature map, a matcher and a training recipe."""

from typing import Any

Preset = dict[str, Any]

V1_MID = {"backbone": "inception_v1", "endpoint": "Mixed_4f"}
V1_TOP = {"backbone": "inception_v1", "endpoint": "Mixed_5c"}
V4 = {"backbone": "inception_v4", "endpoint": "Mixed_7d"}
IRV2 = {"backbone": "inception_resnet_v2", "endpoint": "PreAuxLogits"}
NAS = {"backbone": "nasnet_large", "endpoint": "Cell_17"}

ORIGINAL_BATCH, ORIGINAL_RATE = 200, 0.01
ADAPTABLE = ("freeze", "sampler", "subtracts", "dropout", "optimizer", "learning_rate", "schedule")

# 2.5e-7 times the sum over one device's 50 pairs, restated per pair.
GATE_PENALTY = 1.25e-5


def _original(feature: Preset, name: str, width: int, **options: Any) -> Preset:
    return feature | {
        "matcher": {"name": name, **options},
        "width": width,
        "image_size": [224, 112],
        "optimizer": {"name": "momentum"},
        "learning_rate": ORIGINAL_RATE,
        "schedule": {"name": "stepped"},
        "adapts": list(ADAPTABLE),
        "epochs": 10,
        "min_steps": 200,
    }


def _modern(name: str) -> Preset:
    return {
        "backbone": "resnet50",
        "matcher": {"name": name},
        "image_size": [256, 128],
        "sampler": "identities",
        "augment": {"shift": 0.04, "erase": 0.5},
        "optimizer": {"name": "adam"},
        "learning_rate": 0.003,
        "schedule": {"name": "cosine", "warmup": 0.1},
        "weight_decay": 5e-4,
        "epochs": 60,
        "min_steps": 200,
    }


# The gradient recipe counts only where `steps` is raised, or `auto` tries it.
FITTED: Preset = {
    "backbone": "resnet18",
    "matcher": {"name": "metric"},
    "fit": {},
    "patches": 128,
    "image_size": [224, 112],
    "last_stride": 2,
    "steps": 0,
    "sampler": "identities",
    "augment": {"shift": 0.04, "erase": 0.5},
    "optimizer": {"name": "adam"},
    "learning_rate": 0.001,
    "schedule": {"name": "cosine", "warmup": 0.1},
    "weight_decay": 5e-4,
    "evaluation": {"batch_size": 32},
}

COSINE_HEAD = {"name": "metric", "cosine_scale": 12, "cosine_margin": 0, "label_smoothing": 0}
_ANY_BACKBONE: Preset = {
    "losses": {"cosine_margin": 1, "circle": 0.125},
    "augment": {"shift": 0.04},
    "schedule": {"name": "polynomial", "warmup": 0.1},
}
FINETUNING: Preset = _ANY_BACKBONE | {
    "matcher": COSINE_HEAD | {"channels": 1024, "cosine_scale": 16, "cosine_margin": 0.15},
    "optimizer": {"name": "muon"},
    "learning_rate": 0.02,
}
"""What suits any convolutional backbone."""

_FINETUNED_ANY: Preset = _ANY_BACKBONE | {
    "fit": {"keeps": None, "holds_out": True, "most_images": 4000},
    "last_stride": 2,
    "sampler": "identities",
    "validate_every": 0,
    "precision": "auto",
}

FINETUNED: Preset = {
    **_FINETUNED_ANY,
    **FINETUNING,
    "backbone": "resnet18",
    "endpoint": "layer3",
    "freeze": ["backbone/stem"],
    "image_size": [128, 64],
    "grow": [0.5, 0.75, 1],
    "fit": _FINETUNED_ANY["fit"] | {"mirror": True},
    "weight_decay": 5e-4,
    "epochs": 11,
    "min_steps": 300,
}

# Only the last four blocks train, at 6e-5.
FINETUNED_DINOV2: Preset = _FINETUNED_ANY | {
    "backbone": "dinov2_small",
    "freeze": ["backbone/tokens", *(f"backbone/block{index}" for index in range(1, 9))],
    "image_size": [224, 112],
    "matcher": COSINE_HEAD,
    "optimizer": {"name": "adamw"},
    "learning_rate": 0.002,
    "learning_rate_multipliers": {"backbone": 0.03},
    "weight_decay": 0.05,
    "batch_size": 32,
    "epochs": 4,
    "min_steps": 100,
    "evaluation": {"batch_size": 32},
}

# Its backbone and size are those of its base.
RESCORER: Preset = {
    "backbone": "resnet18",
    "weights": "none",
    "image_size": [128, 64],
    "matcher": {"name": "cells", "hardest_positives": 3, "hardest_negatives": 12},
    "width": 128,
    "optimizer": {"name": "adamw"},
    "learning_rate": 0.003,
    "schedule": {"name": "polynomial", "warmup": 0.05},
    "weight_decay": 0.05,
    "epochs": 8,
    "min_steps": 200,
    "validate_every": 0,
}

PRESETS: dict[str, Preset] = {
    "auto": FITTED
    | {"backbone": ["resnet18", "dinov2_small"], "fit": {"colours": None}, "effort": "quick"},
    "fitted": FITTED,
    "correspondence": FITTED | {"local": {}},
    "finetuned": FINETUNED,
    "finetuned_dinov2": FINETUNED_DINOV2,
    "embedding": _modern("metric"),
    "hybrid": _modern("hybrid"),
    "rescorer": RESCORER,
    "DCSL": _original(IRV2, "concat", 1024),
    "DCSL_inception_v1": _original(V1_TOP, "concat", 1024),
    "DCSL_inception_v4": _original(V4, "concat", 2048, readout="wide"),
    "DCSL_NAS": _original(NAS, "concat", 1024),
    "CoAttention": _original(
        V1_TOP, "stacked", 1024, projection="dense", output_projection=True, readout="mean"
    ),
    "MultiLayerMultiHeadCoAttention": _original(V1_TOP, "stacked", 1024),
    "MultiHeadCoAttention": _original(V1_TOP, "four_way", 1024),
    "MultiHeadCoAttention_inv4": _original(V4, "four_way", 1024) | {"attention_width": 1536},
    "MultiHeadAttentionBaseModel": _original(V1_MID, "align", 256),
    "MultiHeadAttentionBaseModel_fixed": _original(V1_MID, "align", 256, tied=True),
    "MultiHeadAttentionBaseModel_res": _original(V1_MID, "align", 256, tied=True, residual=True),
    "MultiHeadAttentionBaseModel_set_share_softmax": _original(
        V1_MID, "align", 256, tied=True, shared=True
    ),
    "AttentionBaseModel": _original(V1_MID, "gated", 256, gate_penalty=GATE_PENALTY),
    "CoAttentionBaseModel": _original(
        V1_MID, "gated", 256, gate="joint", gate_penalty=GATE_PENALTY
    ),
    "ParallelAttentionBaseModel_v2": _original(V1_MID, "gated", 256, branches=8, merge="chain"),
    "CoAttentionBaseModel_v2": _original(V1_MID, "gated", 256, gate="guided", branches=8),
    "ContrastiveModel": _original(V1_TOP, "embedding", 256),
}
