"""What a model file holds. Each part is tagged with its `kind`, and arrays are stored by name."""

from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PlainSerializer,
    PlainValidator,
    PositiveFloat,
    PositiveInt,
    SerializationInfo,
    ValidationInfo,
    model_validator,
)

from topotrace.evidence.classifier import PixelClassifier
from topotrace.evidence.densities import BINS
from topotrace.evidence.encoder_network import EncoderNetwork
from topotrace.evidence.generalist.fine_tuned import FineTunedNetwork, starting_weights
from topotrace.evidence.network import UNet
from topotrace.evidence.network_layers import LEVELS, STRIDE, layer_shapes
from topotrace.evidence.network_view import NetworkView
from topotrace.evidence.patch_head import HEAD_SHAPES
from topotrace.evidence.value_densities import ValueDensities
from topotrace.imaging.layout import MAX_CHANNELS
from topotrace.models.familiarity import Familiarity, count_statistics
from topotrace.models.model import Model
from topotrace.models.object_topology import ObjectTopology
from topotrace.models.report import HeldOutScore, LearnerName, Measure, TrainingReport
from topotrace.models.shapes import ElasticShapes
from topotrace.pretrained.encoders import DINO, Encoder
from topotrace.shape.statistics import ShapePrior


@dataclass
class ArrayNames:
    """The arrays of a model that is being written. Equal arrays are stored once."""

    prefix: str
    arrays: dict[str, np.ndarray] = field(default_factory=dict)

    def add(self, array: np.ndarray) -> str:
        for name, known in self.arrays.items():
            if known.dtype == array.dtype and np.array_equal(known, array):
                return name
        name = f"{self.prefix}.{len(self.arrays)}"
        self.arrays[name] = array
        return name


def _look_up_array(value: Any, info: ValidationInfo) -> np.ndarray:
    """When a file is read, the context holds its arrays and the value is a name."""
    array = value if info.context is None else info.context.get(str(value))
    if array is None or array.dtype.kind not in "iufc" or not np.isfinite(array).all():
        raise ValueError("its array is missing or damaged")
    return array


def _name_array(array: np.ndarray, info: SerializationInfo) -> str:
    assert isinstance(info.context, ArrayNames)
    return info.context.add(array)


Array = Annotated[np.ndarray, PlainValidator(_look_up_array), PlainSerializer(_name_array)]


def _look_up_half_array(value: Any, info: ValidationInfo) -> np.ndarray:
    array = _look_up_array(value, info)
    if info.context is not None and array.dtype != np.float16:
        raise ValueError("its array does not hold 16-bit numbers")
    return array.astype(np.float32, copy=False)


def _name_half_array(array: np.ndarray, info: SerializationInfo) -> str:
    return _name_array(array.astype(np.float16), info)


# It is float16 in a file, and float32 in memory.
HalfArray = Annotated[
    np.ndarray, PlainValidator(_look_up_half_array), PlainSerializer(_name_half_array)
]


class PartRecord(BaseModel):
    """The stored form of the class `builds`, whose arguments are its fields other than `kind`."""

    model_config = ConfigDict(
        from_attributes=True, extra="forbid", allow_inf_nan=False, defer_build=True
    )
    builds: ClassVar[type]

    def build(self) -> Any:
        arguments = {
            name: value.build() if isinstance(value, PartRecord) else value
            for name, value in self
            if name != "kind"
        }
        return self.builds(**arguments)


class DensitiesRecord(PartRecord):
    builds = ValueDensities
    kind: Literal["densities"]
    axis: Array
    densities: Array

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        if self.axis.ndim != 1 or self.densities.shape != (2, BINS):
            raise ValueError("its arrays have the wrong shapes")
        return self


class ClassifierRecord(PartRecord):
    builds = PixelClassifier
    kind: Literal["classifier"]
    features: tuple[str, ...]
    layers: tuple[Array, ...] = Field(min_length=1)
    direction: Array | None = None

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        inputs = len(self.features)
        for layer in self.layers:
            if layer.ndim != 2 or len(layer) != inputs + 1:
                raise ValueError("its layers do not fit its features")
            inputs = layer.shape[1]
        return self


class NetworkViewRecord(PartRecord):
    builds = NetworkView
    spreads: Array
    spacing: float = Field(ge=0.5)
    side: int | None = Field(gt=0, le=1024, multiple_of=STRIDE)
    upright: bool

    @model_validator(mode="after")
    def _check_spreads(self) -> Self:
        if self.spreads.ndim != 1 or self.spreads.dtype.kind != "f" or (self.spreads <= 0).any():
            raise ValueError("its spreads are not a list of positive numbers")
        return self


class UNetRecord(PartRecord):
    builds = UNet
    kind: Literal["unet"]
    view: NetworkViewRecord
    layers: tuple[Array, ...] = Field(min_length=2 * LEVELS)

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        if any(layer.ndim != 2 or layer.dtype != np.float32 for layer in self.layers):
            raise ValueError("its layers are not matrices of 32-bit numbers")
        widths = [layer.shape[1] for layer in self.layers[: 2 * LEVELS : 2]]
        expected = layer_shapes(self.view.build().plane_count, widths)
        if 0 in widths or [layer.shape for layer in self.layers] != expected:
            raise ValueError("its layers do not fit each other")
        return self


class FineTunedRecord(PartRecord):
    builds = FineTunedNetwork
    kind: Literal["fine_tuned"]
    weights: dict[str, HalfArray]
    radius: PositiveFloat
    spacing: float = Field(ge=0.5)
    side: int | None = Field(gt=0, le=1024)
    upright: bool
    size_range: tuple[PositiveFloat, PositiveFloat] = (1.0, 1.0)

    def check_shapes(self, channels: int) -> None:
        """Raise an error unless the layers are those of a network for so many channels."""
        expected = starting_weights(channels, whole_picture=self.side is not None)
        shapes = {name: layer.shape for name, layer in self.weights.items()}
        if shapes != {name: layer.shape for name, layer in expected.items()}:
            raise ValueError("its network's layers do not fit each other or its channels")


class EncoderRecord(PartRecord):
    """Only the known encoder passes, so a file cannot have anything else downloaded."""

    repository: str
    revision: str

    @model_validator(mode="after")
    def _check_known(self) -> Self:
        if (self.repository, self.revision) != (DINO.repository, DINO.revision):
            raise ValueError(
                f"it needs revision {self.revision} of {self.repository}, which this version of "
                "TopoTrace does not run. Use the version that trained it, or train it again"
            )
        return self

    def build(self) -> Encoder:
        return DINO


class EncoderNetworkRecord(PartRecord):
    builds = EncoderNetwork
    kind: Literal["pretrained"]
    encoder: EncoderRecord
    head: tuple[Array, ...]
    head_share: float = Field(ge=0, le=1)
    network: UNetRecord | FineTunedRecord = Field(discriminator="kind")

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        shapes = tuple(layer.shape for layer in self.head)
        if shapes != HEAD_SHAPES or any(layer.dtype != np.float32 for layer in self.head):
            raise ValueError("its head does not fit its encoder")
        return self


class ShapePriorRecord(PartRecord):
    builds = ShapePrior
    mean: Array
    modes: Array
    variances: Array
    examples: Array
    spread: float


class ElasticRecord(PartRecord):
    builds = ElasticShapes
    kind: Literal["elastic"]
    outline: ShapePriorRecord
    hole: ShapePriorRecord | None


class HeldOutRecord(PartRecord):
    builds = HeldOutScore
    measure: Measure
    score: float = Field(ge=0, le=1)
    objects: NonNegativeInt
    images: NonNegativeInt
    seen_score: float = Field(ge=0, le=1)
    is_earlier: bool = False


class ReportRecord(PartRecord):
    builds = TrainingReport
    learner: LearnerName
    held_out: HeldOutRecord | None
    stopped: bool


class FamiliarityRecord(PartRecord):
    builds = Familiarity
    means: Array
    deviations: Array


class TopologyRecord(PartRecord):
    builds = ObjectTopology
    kind: Literal["counts"]
    holes: NonNegativeInt | None
    pieces: PositiveInt
    gap: NonNegativeFloat
    count: PositiveInt | None


class ModelRecord(PartRecord):
    builds = Model
    channels: int = Field(gt=0, le=MAX_CHANNELS)
    rgb: bool
    images: PositiveInt
    objects: PositiveInt
    thickness: PositiveFloat
    frame: PositiveFloat
    value_densities: DensitiesRecord
    appearance: (
        DensitiesRecord | ClassifierRecord | UNetRecord | FineTunedRecord | EncoderNetworkRecord
    ) = Field(discriminator="kind")
    shape: ElasticRecord | None
    topology: TopologyRecord | None = None
    strength: NonNegativeFloat | None = None
    report: ReportRecord | None = None
    familiarity: FamiliarityRecord | None = None
    channel_names: tuple[str, ...]
    pixel_size: PositiveFloat | None = None
    learnt_from: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _check_network(self) -> Self:
        source = self.appearance
        network = source.network if isinstance(source, EncoderNetworkRecord) else source
        if isinstance(network, FineTunedRecord):
            network.check_shapes(self.channels)
        return self

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if len(self.channel_names) not in (0, self.channels):
            raise ValueError("its channels' names do not fit its channels")
        return self

    @model_validator(mode="after")
    def _check_familiarity(self) -> Self:
        if known := self.familiarity:
            shape = (count_statistics(self.channels, self.rgb),)
            if not known.means.shape == known.deviations.shape == shape:
                raise ValueError("its statistics of the examples do not fit its channels")
            if known.deviations.min() <= 0:
                raise ValueError("the deviations of its examples are not positive")
        return self
