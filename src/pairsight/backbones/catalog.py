"""What is known about each backbone without building it. Imports no TensorFlow."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from pairsight.errors import UserError, suggest

PYRAMID_STRIDES = (2, 4, 8, 16, 32)


@dataclass(frozen=True)
class Scaling:
    """A network sees (pixel - mean) / std, for RGB pixels in 0..255."""

    mean: tuple[float, float, float] = (127.5, 127.5, 127.5)
    std: tuple[float, float, float] = (127.5, 127.5, 127.5)


@dataclass(frozen=True)
class Source:
    """Where pretrained weights are published."""

    location: str
    """A URL, or `hf:<owner>/<model>[@<revision>]/<file>` on Hugging Face."""
    checksum: str | None = None
    """`sha256:<hex>` or `md5:<hex>`."""

    @property
    def file_name(self) -> str:
        return self.location.rpartition("/")[2]

    @property
    def on_hub(self) -> bool:
        return self.location.startswith("hf:")

    @property
    def model(self) -> str:
        return self.location.removeprefix("hf:").rpartition("/")[0].partition("@")[0]

    @property
    def revision(self) -> str | None:
        return self.location.rpartition("/")[0].partition("@")[2] or None

    @property
    def address(self) -> str:
        """Where a person finds the file."""
        return f"{self.file_name} of {self.model} on Hugging Face" if self.on_hub else self.location


@dataclass(frozen=True)
class Backbone:
    name: str
    builder: str | Callable[..., Any]
    """`builder(images, norm, last_stride)`, or its `module:function`.

    It takes scaled images and yields (endpoint, map) in network order, or returns them as a dict.
    A generator is not run beyond the last endpoint that is asked for.
    """
    endpoints: dict[str, int]
    """Name to stride, in network order."""
    min_size: int = 1
    """The shortest image side at which every endpoint exists."""
    pyramid: tuple[str, ...] = ()
    """Endpoints at strides 2 to 32, finest first. By default the last one at each stride."""
    weights: Source | None = None
    scaling: Scaling = Scaling()
    min_sizes: dict[str, int] = field(default_factory=dict)
    """Shortest sides for the endpoints that need less than `min_size`."""
    any_size: bool = True
    """Whether it can be built without knowing the image size."""
    has_last_stride: bool = False
    """Whether the builder honours `last_stride=1`."""
    slim_scope: str | None = None
    """The root scope of its TF-slim checkpoints, if it reads them."""
    pooling: Literal["gem", "mean"] = "gem"
    """How a grid becomes a vector. GeM drops negative values, so signed features need `mean`."""
    patch: int = 1
    """What an image's sides must be multiples of."""
    converter: str | Callable[..., Any] | None = None
    """From the arrays of a published safetensors file to this backbone's names and layouts, or the
    `module:function` of that. By default, timm's ResNet names are recognised."""
    rate_factor: float | None = None
    """What a preset's learning rate is multiplied by for its pretrained layers."""
    archive: Source | None = None
    """TF-slim's own release, which `weights` may be a port of."""
    graph: str | None = None
    """The `module:function` that writes it as ONNX, as those in `graphs/` do."""

    def __post_init__(self) -> None:
        if not self.endpoints:
            raise UserError(f"Backbone '{self.name}' has no endpoints. Give at least one.")
        if not self.pyramid:
            last = {stride: name for name, stride in self.endpoints.items()}
            levels = tuple(last[stride] for stride in PYRAMID_STRIDES if stride in last)
            object.__setattr__(self, "pyramid", levels)

    @property
    def default_endpoint(self) -> str:
        return next(reversed(self.endpoints))

    def stride(self, endpoint: str, last_stride: int = 2) -> int:
        stride = self.endpoints[endpoint]
        return stride * last_stride // 2 if stride == max(self.endpoints.values()) else stride

    def check(
        self, endpoint: str, image_size: tuple[int | None, int | None], last_stride: int = 2
    ) -> None:
        """Raise a UserError unless `endpoint` can be built for images of this size."""
        if endpoint not in self.endpoints:
            raise UserError(
                f"{self.name} has no endpoint '{endpoint}'. {suggest(endpoint, self.endpoints)}"
            )
        if last_stride not in ((1, 2) if self.has_last_stride else (2,)):
            remedy = "Use 1 or 2." if self.has_last_stride else "Use 2, or choose a ResNet."
            raise UserError(f"{self.name} cannot have last_stride {last_stride}. {remedy}")
        if None in image_size and not self.any_size:
            raise UserError(
                f"{self.name} needs a fixed image size. Set one, or choose another backbone."
            )
        if any(side and side % self.patch for side in image_size):
            raise UserError(
                f"{self.name} cuts images into patches of {self.patch} pixels, but image_size is "
                f"{image_size[0]}x{image_size[1]}. Give multiples of {self.patch}."
            )
        side = min((side for side in image_size if side is not None), default=self.min_size)
        needs = {name: self.min_sizes.get(name, self.min_size) for name in self.endpoints}
        if side < needs[endpoint]:
            fitting = [name for name, need in needs.items() if need <= side]
            earlier = f", or use endpoint {fitting[-1]}" if fitting else ""
            raise UserError(
                f"{self.name} needs images of at least {needs[endpoint]}x{needs[endpoint]} to "
                f"reach {endpoint}, but image_size is {image_size[0]}x{image_size[1]}. "
                f"Enlarge image_size{earlier}."
            )


_NETS = "pairsight.backbones.nets"
_SLIM = "https://storage.googleapis.com/download.tensorflow.org/models"
_KERAS = "https://storage.googleapis.com/tensorflow/keras-applications"
_IMAGENET = Scaling((123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
_PORTS = {
    "inception_v3": Source(
        "hf:timm/inception_v3.tv_in1k/model.safetensors",
        "sha256:9c452c63a67fd03a38a78c401ba12d4be0e926df63c93403de3a29f6df20fefb",
    ),
    "inception_v4": Source(
        "hf:timm/inception_v4.tf_in1k/model.safetensors",
        "sha256:a756a086851c8d5a8de135ec15c76b90ea56cb5aef450e3299107e659e725bb1",
    ),
    "inception_resnet_v2": Source(
        "hf:timm/inception_resnet_v2.tf_in1k/model.safetensors",
        "sha256:dbea26b13a5fc8351919fed6a94222c0577ce324b2765fd081a798f837ca9d72",
    ),
}


def _mixed(stage: int, letters: str) -> str:
    return " ".join(f"Mixed_{stage}{letter}" for letter in letters)


def _cells(first: int) -> str:
    return " ".join(f"Cell_{index}" for index in range(first, first + 6))


def _strides(*stages: str, first: int = 2) -> dict[str, int]:
    """Each stage lists its endpoints and has twice the stride of the one before."""
    return {name: first << index for index, stage in enumerate(stages) for name in stage.split()}


def _inception(
    version: str, scope: str, date: str, sha256: str | None, *stages: str, unpadded: str = ""
) -> Backbone:
    """`unpadded` lists the stride-1 VALID 3x3 endpoints of a net that also reduces unpadded."""
    name, endpoints = f"inception_{version}", _strides(*stages)
    sizes, side, before = {}, 1, 1
    for endpoint, stride in endpoints.items():
        if unpadded and (stride != before or endpoint in unpadded.split()):
            side += 2 * before
        sizes[endpoint], before = side, stride
    archive = Source(f"{_SLIM}/{name}_{date}.tar.gz", sha256 and f"sha256:{sha256}")
    return Backbone(
        name,
        f"{_NETS}.{name}:build",
        endpoints,
        min_size=side,
        min_sizes=sizes,
        weights=_PORTS.get(name, archive),
        slim_scope=scope,
        archive=archive,
    )


def _resnet(depth: int, sha256: str) -> Backbone:
    return Backbone(
        f"resnet{depth}",
        f"{_NETS}.resnet:resnet{depth}",
        _strides("stem", "layer1", "layer2", "layer3", "layer4"),
        weights=Source(f"hf:timm/resnet{depth}.a1_in1k/model.safetensors", f"sha256:{sha256}"),
        scaling=_IMAGENET,
        has_last_stride=True,
        graph="pairsight.backbones.graphs.resnet:grids",
    )


def _dinov2(size: str, depth: int, sha256: str) -> Backbone:
    return Backbone(
        f"dinov2_{size}",
        f"{_NETS}.dinov2:{size}",
        {f"block{index}": 14 for index in range(1, depth + 1)},
        min_size=14,
        weights=Source(f"hf:facebook/dinov2-{size}/model.safetensors", f"sha256:{sha256}"),
        scaling=_IMAGENET,
        any_size=False,
        pooling="mean",
        patch=14,
        converter="pairsight.backbones.readers:from_dinov2",
        rate_factor=0.01,
        graph="pairsight.backbones.graphs.dinov2:grids",
    )


_V1_STEM = ("Conv2d_1a_7x7", "MaxPool_2a_3x3 Conv2d_2b_1x1 Conv2d_2c_3x3")
_V3_STEM = (
    "Conv2d_1a_3x3 Conv2d_2a_3x3 Conv2d_2b_3x3",
    "MaxPool_3a_3x3 Conv2d_3b_1x1 Conv2d_4a_3x3",
)
_BUILT_IN = (
    _inception(
        "v1",
        "InceptionV1",
        "2016_08_28",
        "7a620c430fcaba8f8f716241f5148c4c47c035cce4e49ef02cfbe6cd1adf96a6",
        *_V1_STEM,
        f"MaxPool_3a_3x3 {_mixed(3, 'bc')}",
        f"MaxPool_4a_3x3 {_mixed(4, 'bcdef')}",
        f"MaxPool_5a_2x2 {_mixed(5, 'bc')}",
    ),
    _inception(
        "v2",
        "InceptionV2",
        "2016_08_28",
        "3b9d269984402003d8330affc4e1463c0b4cfd536339ad12446a48d72477480a",
        *_V1_STEM,
        f"MaxPool_3a_3x3 {_mixed(3, 'bc')}",
        _mixed(4, "abcde"),
        _mixed(5, "abc"),
    ),
    _inception(
        "v3",
        "InceptionV3",
        "2016_08_28",
        None,
        *_V3_STEM,
        f"MaxPool_5a_3x3 {_mixed(5, 'bcd')}",
        _mixed(6, "abcde"),
        _mixed(7, "abc"),
        unpadded="Conv2d_2a_3x3 Conv2d_4a_3x3",
    ),
    _inception(
        "v4",
        "InceptionV4",
        "2016_09_09",
        "272a2b24f68b2e51f3081479df075dd62b019ccda630e998fb7f6cf314c0f304",
        _V3_STEM[0],
        "Mixed_3a Mixed_4a",
        _mixed(5, "abcde"),
        _mixed(6, "abcdefgh"),
        _mixed(7, "abcd"),
        unpadded="Conv2d_2a_3x3 Mixed_4a",
    ),
    _inception(
        "resnet_v2",
        "InceptionResnetV2",
        "2016_08_30",
        None,
        *_V3_STEM,
        "MaxPool_5a_3x3 Mixed_5b",
        "Mixed_6a PreAuxLogits",
        "Mixed_7a Conv2d_7b_1x1",
        unpadded="Conv2d_2a_3x3 Conv2d_4a_3x3",
    ),
    Backbone(
        "nasnet_large",
        f"{_NETS}.nasnet:build",
        _strides(
            "Conv0",
            "Stem_0",
            f"Stem_1 {_cells(0)}",
            f"Reduction_Cell_0 {_cells(6)}",
            f"Reduction_Cell_1 {_cells(12)}",
        ),
        min_size=3,
        weights=Source(
            f"{_KERAS}/nasnet/NASNet-large-no-top.h5", "md5:d81d89dc07e6e56530c4e77faddd61b5"
        ),
        any_size=False,
    ),
    Backbone(
        "vgg16",
        f"{_NETS}.plain:vgg16",
        _strides(
            "conv1_1 conv1_2",
            "pool1 conv2_1 conv2_2",
            "pool2 conv3_1 conv3_2 conv3_3",
            "pool3 conv4_1 conv4_2 conv4_3",
            "pool4 conv5_1 conv5_2 conv5_3",
            "pool5",
            first=1,
        ),
        weights=Source(
            f"{_KERAS}/vgg16/vgg16_weights_tf_dim_ordering_tf_kernels_notop.h5",
            "md5:6d6bbae143d832006294945121d1f1fc",
        ),
        scaling=Scaling((123.68, 116.779, 103.939), (1.0, 1.0, 1.0)),
        slim_scope="vgg_16",
    ),
    _resnet(18, "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"),
    _resnet(50, "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb"),
    _dinov2("small", 12, "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"),
    _dinov2("base", 12, "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841"),
    _dinov2("large", 24, "399fba97a95f22c36834418bc69373364a99af3a1153da1c0fb31db567c92e23"),
    Backbone(
        "small",
        f"{_NETS}.plain:small",
        _strides("stage1", "stage2", "stage3", "stage4", "stage5"),
        has_last_stride=True,
    ),
)
_BACKBONES = {backbone.name: backbone for backbone in _BUILT_IN}


def backbone_names() -> list[str]:
    return list(_BACKBONES)


def get_backbone(name: str) -> Backbone:
    if name not in _BACKBONES:
        raise UserError(f"There is no backbone '{name}'. {suggest(name, _BACKBONES)}")
    return _BACKBONES[name]


def register_backbone(backbone: Backbone) -> None:
    """Add a user's backbone, or replace one that was added before."""
    if any(backbone.name == built_in.name for built_in in _BUILT_IN):
        raise UserError(f"'{backbone.name}' is a built-in backbone. Give yours another name.")
    _BACKBONES[backbone.name] = backbone
