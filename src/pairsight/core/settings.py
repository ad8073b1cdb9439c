"""The run keys that every task shares."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import Field, PositiveInt, model_validator

from pairsight.backbones.catalog import get_backbone
from pairsight.backbones.settings import WeightSettings
from pairsight.data.settings import DatasetSettings
from pairsight.files import Json
from pairsight.settings import Added, Decay, ImageSize, Named, Rate, Settings, Share


class OptimizerSettings(Named):
    name: Literal[
        "sgd", "momentum", "rmsprop", "adam", "adamw", "muon", "adadelta", "adagrad", "ftrl"
    ] = "momentum"
    """`sgd`, `momentum`, `rmsprop`, `adam`, `adamw`, `muon`, `adadelta`, `adagrad` or `ftrl`."""
    momentum: Decay = 0.9
    """For `momentum`, `rmsprop` and `muon`; beta 1 of `adam` and `adamw`."""
    decay: Decay | None = None
    """Of the squared gradients: 0.9 for `rmsprop`, 0.95 for `adadelta`, 0.999 for `adam`."""
    epsilon: float | None = Field(None, gt=0)
    """1.0 for `rmsprop`, 1e-6 for `adadelta`, 1e-8 for `adam`."""
    initial_accumulator: float = Field(0.1, gt=0)
    """For `adagrad` and `ftrl`."""
    power: float = Field(-0.5, le=0)
    """For `ftrl`."""
    l1: Rate = 0
    """For `ftrl`."""
    l2: Rate = 0
    """For `ftrl`."""

    def usual_rate(self) -> float:
        return 0.001 if self.name.startswith("adam") else 0.01

    def dense_rate_excess(self) -> float:
        """Muon leaves dense layers to AdamW, at a rate ten times AdamW's usual one."""
        return 10 if self.name == "muon" else 1


class ScheduleSettings(Named):
    name: Literal["fixed", "exponential", "polynomial", "stepped", "cosine"] = "stepped"
    """`fixed`, `exponential`, `polynomial`, `stepped` or `cosine`."""
    warmup: Share = 0
    """The share of all steps over which the rate rises from zero."""
    warmup_steps: int | None = Field(None, ge=0)
    """The same, in steps."""
    factor: float | None = Field(None, gt=0)
    """What each drop multiplies by: 0.1 for `stepped`, 0.94 for `exponential`."""
    milestones: list[Share] = [0.5, 0.75, 0.9]
    """For `stepped`: the shares of all steps at which the rate drops."""
    epochs: float | None = Field(None, gt=0)
    """Between `exponential` drops (2), or the length of `polynomial` (the whole run)."""
    end_learning_rate: Rate = 0
    """Where `polynomial` and `cosine` end."""
    power: float = Field(1, gt=0)
    """For `polynomial`."""


class EvaluationSettings(Settings):
    batch_size: PositiveInt = 32
    """Images per forward pass."""
    datasets: list[str] = []
    """Other datasets to evaluate the model on."""
    examples: int = Field(8, ge=0)
    """Pictures per figure of the report."""


class JobSettings(Settings):
    """Resources and logging. Changing these retrains nothing."""

    gpus: int = Field(4, ge=0)
    """The most GPUs to use on each node."""
    nodes: PositiveInt = 1
    """SLURM nodes to train on."""
    memory_mb: PositiveInt = 32000
    """The memory that training asks of SLURM on each node."""
    minutes: PositiveInt = 240
    """The time that training asks of SLURM. A longer run saves and is submitted again."""
    threads: PositiveInt = 8
    """The most CPU cores to use on each node."""
    encoders: Annotated[int | None, Added(None)] = Field(None, ge=0, le=500)
    """Jobs that encode the images before a fit. By default none on one machine with at most one
    GPU, and otherwise from 2 for 1,000 images to 50 for a million."""
    loaders: Annotated[int | None, Added(None)] = Field(None, ge=0)
    """Processes that decode and augment: by default `threads`. 0 uses the trainer's own threads."""
    steps_per_call: Annotated[PositiveInt | None, Added(None)] = None
    """Steps between returns to Python. By default two seconds' worth, or 1 on a single CPU."""
    cpu_replicas: PositiveInt = 1
    """Without a GPU, split the CPU into this many replicas, to rehearse a run on several GPUs."""
    gpu_memory_fraction: float | None = Field(None, gt=0, le=1)
    """A cap on each GPU's memory. By default memory is taken as it is needed."""
    local_copy: bool = False
    """Copy the shards to the node's temporary folder before training."""
    checkpoint_every: PositiveInt | None = None
    """Steps between checkpoints. By default, one every five minutes."""
    keep_checkpoints: PositiveInt = 2
    """How many of the newest checkpoints stay, beside the best weights."""
    gives_up: Annotated[bool, Added(True)] = True
    """Stop a run whose loss grows tenfold, or that has learnt nothing by half way."""
    log_every: PositiveInt = 10
    """Steps between points of the learning curve."""
    summary_every: int = Field(1000, ge=0)
    """Steps between TensorBoard's images and histograms; 0 for none."""
    profile_steps: tuple[PositiveInt, PositiveInt] | None = None
    """The first and last step of a profiler trace."""

    def useful_gpus(self) -> int:
        """On each node, for training."""
        return self.gpus


class RunSettings(JobSettings):
    """A task subclasses this to add its own keys."""

    outside_training_key: ClassVar[frozenset[str]] = frozenset(
        {*JobSettings.model_fields, "evaluation", "dataset"}
    )
    preset_dependents: ClassVar[dict[str, tuple[str, ...]]] = {
        "backbone": ("endpoint",),
        "optimizer": ("learning_rate",),
        "epochs": ("steps", "min_steps"),
        "steps": ("epochs", "min_steps"),
    }
    """When a run changes a key of its preset, the preset's values for these no longer apply."""
    backbone_scope: ClassVar[str] = "backbone"
    marked_by: ClassVar[str] = ""
    """For one of a task's `kinds`: the key that only its runs have."""
    mining_sections: ClassVar[tuple[str, ...]] = ()
    """The keys whose `run` may name the `mining_run`."""

    dataset: str
    """A name under `datasets`."""
    model: str
    """A preset. Every other key overrides it."""
    backbone: str
    """Such as `inception_v1`, `resnet18` or `small`."""
    endpoint: str | None = None
    """The last layer of the backbone that is used. By default, its top."""
    weights: WeightSettings = WeightSettings()
    """`imagenet`, `none` or a path."""
    image_size: ImageSize
    """Height and width."""
    epochs: float | None = Field(None, gt=0)
    """Passes over the training data."""
    steps: PositiveInt | None = None
    """Instead of `epochs`."""
    min_steps: PositiveInt = 1
    """The fewest steps that `epochs` may come to on a small dataset."""
    batch_size: PositiveInt | None = None
    """Over all devices. By default the task's usual size, or less on a small dataset."""
    accumulate: PositiveInt = 1
    """Batches whose gradients are averaged into one step."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Decides the starting weights, the batches, augmentation and dropout."""
    deterministic: bool = False
    """Use only repeatable kernels, so that a run repeats bit for bit."""
    optimizer: OptimizerSettings = OptimizerSettings()
    learning_rate: float | None = Field(None, gt=0)
    """The preset's; with another optimizer, 0.001 for `adam` and `adamw` and otherwise 0.01."""
    schedule: ScheduleSettings = ScheduleSettings()
    learning_rate_multipliers: dict[str, Rate] = {}
    """Scope to factor, such as `{backbone: 0.1}`. The longest matching scope counts."""
    freeze: list[str] = []
    """Scopes that do not train; their batch norms keep their statistics."""
    weight_decay: Rate = 4e-5
    """Adds this times half the sum of squared kernels to the loss. Decoupled for `adamw` and
    `muon`."""
    clip_norm: float | None = Field(None, gt=0)
    """A cap on the global norm of the gradients."""
    average_decay: Decay | None = None
    """Validate and save a moving average of the weights, with at most this decay."""
    batch_norm_momentum: Decay | None = None
    """By default 0.99, or less for runs under 5,000 steps."""
    freeze_batch_norm: bool = False
    """Keep the backbone's pretrained batch-norm statistics."""
    sync_batch_norm: bool = True
    """Take batch statistics over all devices."""
    precision: Literal["float32", "mixed_float16", "mixed_bfloat16", "auto"] = "float32"
    """`mixed_float16` suits a GPU, and `mixed_bfloat16` a recent GPU or CPU. `auto` is float32,
    except on a CPU that has bfloat16 and is faster with it."""
    xla: bool = False
    """Compile the forward and backward pass. For one GPU; it slows a CPU down."""
    validate_every: int | None = Field(None, ge=0)
    """Steps between validations; 0 for the end only. By default, five in a run."""
    patience: PositiveInt | None = None
    """Stop after this many validations without a new best."""
    final_weights: Literal["last", "best"] | None = None
    """Which weights become the model: `best` if `patience` is set, and otherwise `last`."""
    evaluation: EvaluationSettings = EvaluationSettings()

    @model_validator(mode="after")
    def _one_length(self) -> Self:
        if (self.epochs is None) == (self.steps is None):
            raise ValueError("give either `epochs` or `steps`")
        return self

    def top_endpoint(self) -> str:
        return self.endpoint or get_backbone(self.backbone).default_endpoint

    def check(self) -> None:
        """Raise UserError for a run that cannot work on any data."""
        get_backbone(self.backbone).check(self.top_endpoint(), self.image_size)

    def check_given(self, keys: Collection[str]) -> None:
        """Raise UserError if one of the keys that the user wrote would have no effect."""

    def leaving_open(self, given: Mapping[str, Any]) -> Self:
        """With a record of the keys that the user has left for `Task.adapt` to choose."""
        return self

    def held(self) -> list[str]:
        """The keys that `Task.adapt` could choose, but the user holds at the preset's value."""
        return []

    def check_miner(self, miner: Any) -> None:
        """Raise UserError if the run that `mining_run` names cannot serve."""

    def builds_on_miner(self) -> bool:
        """Whether the model holds that of `mining_run`, and cannot be built before it."""
        return False

    def framing(self) -> tuple[tuple[int, int], float]:
        """Outside training: the network's image size, and the central share of each side."""
        return self.image_size, 1.0

    def finest_view(self) -> tuple[float, float]:
        """The most rows and columns of a whole image that the network can make use of."""
        (height, width), share = self.framing()
        return height / share, width / share

    def training_key(self) -> dict[str, Any]:
        """The settings that decide the trained weights."""
        held = self.held()
        return self.keyed(exclude=self.outside_training_key) | ({"adapts": held} if held else {})

    def corrected_as(self) -> str:
        """A kind of model, by which a correction to its task's training may name it."""
        return ""

    def gradient_run(self) -> "RunSettings | None":
        """The training by gradient steps that is certain to take place."""
        return self

    def direct_runner(self) -> str | None:
        """The `module:Class` of a `DirectRunner` that gives what the network gives."""
        return None

    def direct_scopes(self) -> list[tuple[str, str]]:
        """The backbones of that runner, each with the prefix of its weights' names."""
        return []

    def encodes_first(self) -> bool:
        """Whether `Task.encode` can do much of the training's work, in several jobs at once."""
        return False

    def starting_weights(self) -> dict[str, WeightSettings]:
        """By backbone, for those that do not start at random."""
        return {} if self.weights.source == "none" else {self.backbone: self.weights}

    def with_conventions(self, conventions: Mapping[str, Json]) -> Self:
        """With what the starting weights of each backbone say of how they are run."""
        own = self.weights.completed(conventions.get(self.backbone, {}))
        return self.model_copy(update={"weights": own})

    def mining_run(self) -> str | None:
        """The run whose model mines this run's training list."""
        sections = (getattr(self, key) for key in self.mining_sections)
        return next((section.run for section in sections if section), None)

    def evaluation_runs(self) -> list[str]:
        """Other runs whose models this run's evaluation uses."""
        return []


@dataclass(frozen=True)
class TaskSpec:
    """All that a config needs of a task. Every call reads it, so it imports nothing heavy."""

    name: str
    task: type | str
    """A subclass of `core.task.Task`, or its `module:Class`."""
    dataset_type: type[DatasetSettings]
    run_type: type[RunSettings]
    presets: Mapping[str, Json]
    generators: Mapping[str, str] = field(default_factory=dict)
    """Synthetic dataset name to the `module:function` that draws it into a folder."""
    kinds: tuple[type[RunSettings], ...] = ()
    """Settings classes for kinds of model with keys of their own. Other runs have `run_type`."""

    def run_class(self, values: Mapping[str, Any]) -> type[RunSettings]:
        return next((kind for kind in self.kinds if kind.marked_by in values), self.run_type)

    def run(self, values: Mapping[str, Any]) -> RunSettings:
        """From settings that Pairsight wrote itself."""
        return self.run_class(values).model_validate(values)


Run = TypeVar("Run", bound=RunSettings)
