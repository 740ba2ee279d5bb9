"""Image files, with their pixels where napari shows them."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import imageio.v3 as iio
import numpy as np
import tifffile

from topotrace.curves.calibration import PIXELS, Calibration
from topotrace.curves.plane import Plane
from topotrace.curves.raster import Window
from topotrace.curves.trace import as_labels
from topotrace.errors import FileError
from topotrace.imaging.colour import over_black
from topotrace.imaging.fingerprint import fingerprint
from topotrace.imaging.normalised import MAX_PIXELS, NormalisedImage
from topotrace.imaging.source import WHOLE, ImageSource
from topotrace.io import tiff
from topotrace.io.files import PathLike, reading

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".ppm", ".pgm", ".pbm", ".zarr")
MAX_LAZY_PIXELS = 10**11
MAX_ARRAY_VALUES = 10 * MAX_PIXELS
_MOST_UNNAMED_CHANNELS = 8  # an unnamed axis this short could be channels


class ImageFile(ImageSource):
    """The image of one file.

    Its `data` is (planes…, H, W, channels), and may be read only when it is indexed. With `alpha`,
    the last of those channels is the opacity, which `read` applies and leaves out.
    """

    def __init__(
        self,
        name: str,
        data: Any,
        axes: str,
        calibration: Calibration = PIXELS,
        *,
        rgb: bool = False,
        alpha: bool = False,
        channel_names: Sequence[str] = (),
    ) -> None:
        self.data = data
        self.alpha = alpha
        self._name = name
        self._axes = axes
        self._calibration = calibration
        count = data.shape[-1] - 1 if alpha else data.shape[-1]
        self._rgb = rgb and count == 3
        if len(channel_names) != count:
            channel_names = ("red", "green", "blue") if self._rgb else [""] * count
        self._channels = tuple(name or f"channel {n}" for n, name in enumerate(channel_names, 1))

    @classmethod
    def of_array(cls, name: str, array: np.ndarray) -> "ImageFile":
        """Return the source of an array of one channel, such as `read_array` gives."""
        return cls(name, array[..., None], "YX".rjust(array.ndim, "Q"))

    @property
    def name(self) -> str:
        return self._name

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.data.shape[:-1])

    @property
    def axes(self) -> str:
        return self._axes

    @property
    def channels(self) -> tuple[str, ...]:
        return self._channels

    @property
    def rgb(self) -> bool:
        return self._rgb

    @property
    def scale(self) -> tuple[float, ...]:
        return (1.0,) * (len(self.shape) - 2) + self._calibration.spacing

    @property
    def units(self) -> tuple[str, ...]:
        return ("pixel",) * (len(self.shape) - 2) + (self._calibration.unit,) * 2

    def planes(self) -> list[Plane]:
        """List the planes that span Y and X, in the file's order."""
        return [Plane.at(position) for position in np.ndindex(self.shape[:-2])]

    def read(self, plane: Plane, window: Window = WHOLE) -> np.ndarray:
        part = self.data[plane.indexer(window)]
        # dask's threads would each hold a chunk, beside workers that already use every core.
        pixels = (
            part.compute(scheduler="synchronous") if hasattr(part, "dask") else np.asarray(part)
        )
        return over_black(pixels) if self.alpha else pixels

    def calibration(self, plane: Plane) -> Calibration:
        """Return the size of the plane's pixels. It is known only along Y and X."""
        return self._calibration if plane.spans_last_axes else PIXELS

    def fingerprint(self) -> str:
        return fingerprint(self.data)


class _Stored(NamedTuple):
    """An array as its file holds it."""

    data: Any
    axes: str  # as tifffile names them: S is a pixel's samples, and Q or I is unknown
    calibration: Calibration = PIXELS
    rgb: bool = False
    alpha: bool = False
    channel_names: Sequence[str] = ()


def open_image(path: PathLike, axes: str | None = None) -> ImageFile:
    """Open a file. `axes` names each of its axes, as in CYX or ZYX, where the file does not say."""
    with reading(path) as source:
        stored = _stored(source, as_colours=True)
        if math.prod(stored.data.shape) > MAX_LAZY_PIXELS:
            raise FileError(f"{path} has more than the limit of {MAX_LAZY_PIXELS:,} pixels.")
        if axes:
            stored = _with_axes(source, stored, axes.upper())
        else:
            _require_clear_axes(source, stored)
        named = stored.axes
        channels = [index for index, axis in enumerate(named) if axis in "CS"]
        others = [index for index, axis in enumerate(named) if axis not in "CSYX"]
        data = stored.data.transpose([*others, named.index("Y"), named.index("X"), *channels])
        return ImageFile(
            source.name,
            data.reshape(*data.shape[: len(others) + 2], -1),
            "".join(named[index] if named[index] in "TZ" else "Q" for index in others) + "YX",
            stored.calibration,
            rgb=stored.rgb,
            alpha=stored.alpha,
            channel_names=stored.channel_names,
        )


def read_image(path: PathLike, axes: str | None = None) -> NormalisedImage:
    """Read a file of one plane, as colour only if the file says so."""
    image = open_image(path, axes)
    if len(image.shape) > 2:
        raise FileError(f"{path} is a stack of shape {image.shape}; one plane is needed here.")
    return NormalisedImage(image.read(Plane()), image.rgb)


def read_array(path: PathLike) -> np.ndarray:
    """Read the numbers that a file stores, such as a palette's indices. Grey RGB counts as grey."""
    with reading(path) as source:
        stored = _stored(source, as_colours=False)
        if math.prod(stored.data.shape) > MAX_ARRAY_VALUES:
            raise FileError(f"{path} has more than the limit of {MAX_ARRAY_VALUES:,} values.")
        data = np.asarray(stored.data)
        if not stored.axes.endswith("S"):
            return data
        is_grey_with_alpha = data.shape[-1] == 2
        if not is_grey_with_alpha and (data[..., :3] != data[..., :1]).any():
            raise FileError(f"{path} is in colour; labels and probabilities have one channel.")
        return data[..., 0]


def read_labels(path: PathLike) -> np.ndarray:
    """Read a mask or a label image."""
    with reading(path) as source:
        if source.suffix.lower() in (".jpg", ".jpeg"):
            raise FileError(f"{path}: JPEG does not keep labels exactly; save them as PNG or TIFF.")
        return as_labels(read_array(source))


def image_files(folder: Path) -> list[Path]:
    """List the images directly in a folder, but for hidden ones."""
    with reading(folder):
        files = [path for path in folder.iterdir() if not path.name.startswith(".")]
    return sorted(path for path in files if path.suffix.lower() in SUFFIXES)


def _stored(path: Path, *, as_colours: bool) -> _Stored:
    """Open a file by its suffix. With `as_colours`, a palette is applied."""
    match path.suffix.lower():
        case ".zarr":
            return _stored_zarr(path)
        case ".tif" | ".tiff":
            return _stored_tiff(path, as_colours)
    return _stored_picture(path, as_colours)


def _stored_zarr(path: Path) -> _Stored:
    import dask.array

    data = dask.array.from_zarr(str(path))
    return _Stored(data, "YX".rjust(data.ndim, "Q"))


def _stored_tiff(path: Path, as_colours: bool) -> _Stored:
    with tifffile.TiffFile(path) as file:
        data = tiff.read_pixels(file, as_colours)
        axes = tiff.axes_of(file, as_colours)
        has_room_for_alpha = axes.endswith("S") and data.shape[-1] in (2, 4)
        return _Stored(
            data,
            axes,
            tiff.calibration_of(file),
            rgb=tiff.is_colour(file),
            alpha=has_room_for_alpha and any(file.series[0].keyframe.extrasamples),
            channel_names=tiff.channel_names_of(file),
        )


def _stored_picture(path: Path, as_colours: bool) -> _Stored:
    file: Any
    with iio.imopen(path, "r", plugin="pillow") as file:
        if math.prod(file.properties(index=0).shape[:2]) > MAX_PIXELS:
            raise FileError(f"{path} has more than {MAX_PIXELS:,} pixels; save it as a tiled TIFF.")
        conversions = {"CMYK": "RGB"} if as_colours else {"P": "P"}
        mode = file.metadata(index=0, exclude_applied=False)["mode"]
        data = file.read(index=0, mode=conversions.get(mode))
    if data.ndim == 2:
        return _Stored(data, "YX")
    return _Stored(data, "YXS", rgb=data.shape[2] >= 3, alpha=data.shape[2] in (2, 4))


def _with_axes(path: Path, stored: _Stored, axes: str) -> _Stored:
    """Put the user's axes in place of the file's. Their S is colour, and their C is channels."""
    shape = stored.data.shape
    if len(axes) != len(shape) or axes.count("Y") != 1 or axes.count("X") != 1:
        raise FileError(f"{path} has shape {shape}, which --axes {axes} does not fit.")
    is_picture = axes.endswith("C") and (stored.rgb or stored.data.dtype == np.uint8)
    return stored._replace(axes=axes, rgb="S" in axes or is_picture, alpha=False)


def _require_clear_axes(path: Path, stored: _Stored) -> None:
    shape = stored.data.shape
    sizes = zip(shape, stored.axes, strict=True)
    doubtful = [size for size, axis in sizes if axis in "QI" and size > 1]
    if doubtful and stored.axes.endswith("X"):  # the last two are then Y and X only by custom
        doubtful += shape[-2:]
    if doubtful and min(doubtful) <= _MOST_UNNAMED_CHANNELS:
        raise FileError(
            f"{path} has shape {shape} and does not say which axes are channels and which are "
            "slices. Name them with --axes, such as CYX, YXC or ZYX."
        )
