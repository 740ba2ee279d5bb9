"""Image files, with their pixels where napari shows them."""

import math
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from topotrace.curves.calibration import Step
from topotrace.curves.plane import Plane
from topotrace.errors import FileError
from topotrace.imaging.arrays import ArraySource, in_memory
from topotrace.imaging.channels import ChannelView
from topotrace.imaging.colour import over_black
from topotrace.imaging.layout import MAX_PIXELS
from topotrace.imaging.normalised import NormalisedImage
from topotrace.imaging.preprocessing import AUTOMATIC, with_calibration
from topotrace.imaging.source import AxisTransform, PatientSpace
from topotrace.io import readers
from topotrace.io.files import PathLike, reading
from topotrace.io.readers.stored import UPRIGHT, Series, Stored, lazily
from topotrace.io.sources import once_each, visible_entries

SUFFIXES = readers.SUFFIXES  # match them with `endswith`, since ".nii.gz" is among them
MAX_LAZY_PIXELS = 10**11
MAX_ARRAY_VALUES = 10 * MAX_PIXELS
_MAX_UNNAMED_CHANNELS = 8  # an unnamed axis this short could be channels
_LONGEST_SERIES_NAME = 60  # characters, so that a file's name stays within every system's limit


class ImageFile(ArraySource):
    """One image of a file. `series` tells it from the file's others, and is None if it has none.

    Its `data` always ends in channels, and `levels` are that and the coarser copies of a pyramid.
    `orientation` is a photo's EXIF tag, which is not applied.
    """

    def __init__(
        self,
        name: str,
        data: Any,
        axes: str,
        steps: Sequence[Step] = (),
        *,
        rgb: bool = False,
        alpha: bool = False,
        channel_names: Sequence[str] = (),
        coarser: Sequence[Any] = (),
        path: Path | None = None,
        series: str | None = None,
        orientation: int = UPRIGHT,
        significant_bits: int | None = None,
        inverted: bool = False,
        patient_space: PatientSpace | None = None,
        transforms: Mapping[str, AxisTransform] | None = None,
    ) -> None:
        super().__init__(name, data, axes, steps, rgb=rgb, alpha=alpha, channel_names=channel_names)
        self.levels = [data, *coarser]
        self.path = path
        self.series = series
        self.orientation = orientation
        self._significant_bits = significant_bits
        self._inverted = inverted
        self._patient_space = patient_space
        self._transforms = transforms or {}

    @classmethod
    def of_array(cls, name: str, array: np.ndarray) -> "ImageFile":
        """Return the source of an array of one channel, such as `read_array` gives."""
        return cls(name, array[..., None], "YX".rjust(array.ndim, "Q"))

    @property
    def inverted(self) -> bool:
        return self._inverted

    @property
    def patient_space(self) -> PatientSpace | None:
        return self._patient_space

    @property
    def transforms(self) -> Mapping[str, AxisTransform]:
        return self._transforms

    @property
    def significant_bits(self) -> int | None:
        return self._significant_bits

    def squeezed(self) -> "ImageFile":
        """Return the same pixels without the axes that have a single plane."""
        kept = [axis >= len(self.shape) - 2 or size > 1 for axis, size in enumerate(self.shape)]
        twin = self.described("".join(compress(self.axes, kept)), list(compress(self.steps, kept)))
        index = tuple(slice(None) if is_kept else 0 for is_kept in kept)
        twin.levels = [level[index] for level in self.levels]
        twin.data = twin.levels[0]
        return twin

    def voxel_size(self) -> tuple[float, float, float] | None:
        """Return a volume's steps along Z, Y and X in the unit of X, if the file gives them."""
        if self.axes == "ZYX" and set(self.units) == {"pixel"} and set(self.scale) != {1}:
            return self.scale[0], self.scale[1], self.scale[2]
        if self.axes != "ZYX" or not all(step.is_length for step in self.steps):
            return None
        depth, height, width = (step.size_in(self.units[-1]) for step in self.steps)
        return depth, height, width

    def read_all(self) -> np.ndarray:
        """Return every plane, as (planes…, rows, columns, channels)."""
        pixels = in_memory(self.data)
        return over_black(pixels) if self.alpha else pixels


def series_names(path: PathLike) -> list[str | None]:
    """Name each image of a file without reading its pixels. A lone one has None for a name."""
    with reading(path) as source, readers.open_series(source) as found:
        return list(_named(found))


def open_images(path: PathLike, axes: str | None = None) -> list[ImageFile]:
    """Open every series, scene and position of a file. `axes` is as for `open_image`.

    Those whose files are missing are named in a warning.
    """
    with reading(path) as source, readers.open_series(source) as found:
        images = []
        for name, each in _named(found).items():
            try:
                images.append(_image(source, name, each.load(), axes))
            except FileError as error:
                if not (each.is_missing and images):
                    raise
                warnings.warn(str(error), stacklevel=2)
        return images


def open_image(path: PathLike, axes: str | None = None, series: str | None = None) -> ImageFile:
    """Open a file's only image, or the one that `series` names.

    `axes` names each of its axes, as in CYX or ZYX, where the file does not say.
    """
    with reading(path) as source, readers.open_series(source) as found:
        return _image(source, series, _chosen(source, found, series).load(), axes)


def format_2_names(path: PathLike) -> dict[str | None, str | None]:
    """Map the names of a file's images to those that results of format 2 may have for them."""
    with reading(path) as source, readers.open_format_2_series(source) as earlier:
        if len(earlier) < 2:
            return {}
        by_label = {each.label: name for name, each in reversed(_named(earlier).items())}
        with readers.open_series(source) as found:
            return {name: by_label.get(each.label) for name, each in _named(found).items()}


def open_format_2_image(path: PathLike, axes: str | None, series: str | None) -> ImageFile | None:
    """Open a series with the planes of format 2, or return None if `open_image` serves."""
    with reading(path) as source, readers.open_format_2_series(source) as earlier:
        found = _named(earlier).get(series)
        return _image(source, series, found.load(), axes) if found else None


def open_format_2_images(path: PathLike) -> list[ImageFile]:
    """Open the very pixels that projects of format 2 know, if this kind is read otherwise now."""
    with reading(path) as source, readers.open_format_2_series(source) as earlier:
        return [
            _image(source, name, (each.load_unscaled or each.load)(), None)
            for name, each in _named(earlier).items()
        ]


def read_image(
    path: PathLike, axes: str | None = None, channels: Sequence[str] = ()
) -> NormalisedImage:
    """Read some or all channels of a file of one plane, as colour only if the file says so."""
    image = open_image(path, axes).squeezed()
    if len(image.shape) > 2:
        raise FileError(f"{path} is a stack of shape {image.shape}; one plane is needed here.")
    with reading(path):
        view = ChannelView(image, chosen=channels)
    settings = with_calibration(AUTOMATIC, view.calibration(Plane()))
    return NormalisedImage(view.read(Plane()), view.rgb, settings)


def read_stored(path: PathLike) -> Stored:
    """Read a file's only array into memory, with a palette's indices in place of its colours."""
    with reading(path) as source, readers.open_series(source) as found:
        stored = _chosen(source, found, None).load()
        if math.prod(stored.data.shape) > MAX_ARRAY_VALUES:
            raise FileError(f"{path} has more than the limit of {MAX_ARRAY_VALUES:,} values.")
        data, axes = in_memory(stored.data), stored.axes
        if "S" in axes:
            data, axes = np.moveaxis(data, axes.index("S"), -1), axes.replace("S", "") + "S"
        return replace(stored, data=data, axes=axes, coarser=())


def read_array(path: PathLike) -> np.ndarray:
    """Read the numbers that a file stores, such as a palette's indices. Grey RGB counts as grey."""
    return _grey(path, read_stored(path)).data


def open_array(path: PathLike, read: Callable[[PathLike], np.ndarray] = read_array) -> ImageFile:
    """Open what `read` gives as an image of one channel, with the file's axes and steps."""
    values, stored = read(path), read_stored(path)
    sizes = values.shape
    named = stored.axes.removesuffix("S")
    kept = [index for index, axis in enumerate(named) if axis in "YX" or sizes[index] > 1]
    axes = "".join(named[index] if named[index] in "TZYX" else "N" for index in kept)
    plain = Stored(values.reshape([sizes[index] for index in kept]), axes, stored.steps)
    plain = replace(plain, transforms=stored.transforms)
    return _image(Path(path), None, plain, None)


def image_files(folder: Path) -> list[Path]:
    """List the images directly in a folder, once each, but for hidden ones."""
    return once_each(filter(readers.is_image, visible_entries(folder)))


def _grey(path: PathLike, stored: Stored) -> Stored:
    data = stored.data
    if not stored.axes.endswith("S"):
        return stored
    is_grey_with_alpha = data.shape[-1] == 2
    if not is_grey_with_alpha and (data[..., :3] != data[..., :1]).any():
        raise FileError(f"{path} is in colour; labels and probabilities have one channel.")
    return replace(stored, data=data[..., 0], axes=stored.axes[:-1])


def _named(found: Sequence[Series]) -> dict[str | None, Series]:
    """Give series names that can be part of a file's, and that differ even without their case."""
    if len(found) > 1 and found[-1].is_missing:
        return _named(found[:-1]) | {"(missing)": found[-1]}
    if len(found) == 1:
        return {None: found[0]}
    plain = (re.sub(r"[^\w-]+", "_", series.label or "") for series in found)
    names = [name[-_LONGEST_SERIES_NAME:].strip("_") for name in plain]
    if len({name.casefold() for name in names if name}) < len(names):
        names = [f"series{number}_{name}".rstrip("_") for number, name in enumerate(names, 1)]
    return dict(zip(names, found, strict=True))


def _chosen(path: Path, found: Sequence[Series], name: str | None) -> Series:
    named = _named(found)
    if name in named:
        return named[name]
    if len(found) == 1 and name == found[0].label:  # as results call it, if it was one of several
        return found[0]
    if name is not None:
        raise FileError(f"{path} has no series {name}.")
    raise FileError(
        f"{path} holds {len(found)} images (series, scenes or positions), and one is needed here. "
        "Save the one that you want as a file of its own."
    )


def _image(path: Path, series: str | None, stored: Stored, axes: str | None) -> ImageFile:
    """Lay a stored array out as planes, rows, columns and channels."""
    if math.prod(stored.data.shape) > MAX_LAZY_PIXELS:
        raise FileError(f"{path} has more than the limit of {MAX_LAZY_PIXELS:,} pixels.")
    if stored.palette is not None:
        stored = _in_colours(stored, stored.palette)
    if axes:
        stored = _with_axes(path, stored, axes.upper())
    else:
        _require_clear_axes(path, stored)
    named = stored.axes
    if "Y" not in named or "X" not in named:
        raise FileError(f"{path} has shape {stored.data.shape}, without rows and columns.")
    channels = [index for index, axis in enumerate(named) if axis in "CS"]
    others = [index for index, axis in enumerate(named) if axis not in "CSYX"]

    def laid_out(level: Any) -> Any:
        level = level.transpose([*others, named.index("Y"), named.index("X"), *channels])
        if len(channels) > 1:  # merging them would copy an array that is mapped from disk
            level = lazily(level)
        return level.reshape(*level.shape[: len(others) + 2], -1)

    channel_names = _channel_names(stored)
    stored = stored.changed(laid_out)
    letters = "".join(named[index] if named[index] in "TZ" else "Q" for index in others)
    return ImageFile(
        path.name if series is None else f"{path.name} {series}",
        stored.data,
        letters + "YX",
        _steps(stored, letters),
        rgb=stored.rgb,
        alpha=stored.alpha,
        channel_names=channel_names,
        coarser=stored.coarser,
        path=path,
        series=series,
        orientation=stored.orientation,
        significant_bits=stored.significant_bits,
        inverted=stored.inverted,
        patient_space=stored.patient_space,
        transforms=stored.transforms,
    )


def _channel_names(stored: Stored) -> Sequence[str]:
    """Where several channels are each in colour, name the red, green and blue of each."""
    names = stored.channel_names
    sizes = [n for n, axis in zip(stored.data.shape, stored.axes, strict=True) if axis in "CS"]
    if not (stored.rgb and len(names) > 1 and sizes == [len(names), 3]):
        return names
    return [name and f"{name} {colour}" for name in names for colour in ("red", "green", "blue")]


def _steps(stored: Stored, letters: str) -> list[Step]:
    """Return the steps along these axes, Y and X. Those without a unit are in pixels' widths."""
    steps = {axis: step for axis, step in stored.steps.items() if step and step.unit != "pixel"}
    width = stored.steps.get("X")
    if width and width.unit == "pixel":
        for axis in "ZYX":
            if (step := stored.steps.get(axis)) and step.unit == "pixel":
                steps[axis] = Step(step.size / width.size)
    return [*(steps.get(axis, Step()) for axis in letters), *_pixel_size(steps)]


def _pixel_size(steps: dict[str, Step]) -> tuple[Step, Step]:
    """Return the steps along Y and X in one unit, as areas need. A lone width means a square."""
    width = steps.get("X", Step())
    height = steps.get("Y", width)
    if not (width.is_length and height.is_length) and {width.unit, height.unit} != {"pixel"}:
        return Step(), Step()
    return Step(height.size_in(width.unit), width.unit), width


def _in_colours(stored: Stored, palette: np.ndarray) -> Stored:
    def look_up(level: Any) -> Any:
        indices = lazily(level)
        if not hasattr(indices, "dask"):
            return palette.take(indices, axis=0)
        chunks = (*indices.chunks, palette.shape[1:])
        return indices.map_blocks(
            palette.take, axis=0, new_axis=indices.ndim, chunks=chunks, dtype=palette.dtype
        )

    return stored.changed(look_up, axes=stored.axes + "S", rgb=True, alpha=palette.shape[1] == 4)


def _with_axes(path: Path, stored: Stored, axes: str) -> Stored:
    """Put the user's axes in place of the file's. Their S is colour, and their C is channels."""
    shape = stored.data.shape
    if len(axes) != len(shape) or axes.count("Y") != 1 or axes.count("X") != 1:
        raise FileError(f"{path} has shape {shape}, which --axes {axes} does not fit.")
    if axes[-3:].replace("T", "Z") != stored.axes[-3:]:  # labels would be on another grid
        stored = replace(stored, patient_space=None)
    is_picture = axes.endswith("C") and (stored.rgb or stored.data.dtype == np.uint8)
    return replace(stored, axes=axes, rgb="S" in axes or is_picture, alpha=False)


def _require_clear_axes(path: Path, stored: Stored) -> None:
    shape = stored.data.shape
    sizes = zip(shape, stored.axes, strict=True)
    doubtful = [size for size, axis in sizes if axis in "QI" and size > 1]
    if doubtful and stored.axes.endswith("X"):  # the last two are then Y and X only by custom
        doubtful += shape[-2:]
    if doubtful and min(doubtful) <= _MAX_UNNAMED_CHANNELS:
        raise FileError(
            f"{path} has shape {shape} and does not say which axes are channels and which are "
            "slices. Name them with --axes, such as CYX, YXC or ZYX."
        )
