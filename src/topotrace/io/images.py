"""Image files, with their pixels where napari shows them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import imageio.v3 as iio
import numpy as np
import tifffile

from topotrace.curves.calibration import PIXELS, Calibration
from topotrace.curves.raster import Window
from topotrace.curves.trace import as_labels
from topotrace.errors import FileError
from topotrace.imaging.colour import over_black
from topotrace.imaging.normalised import MAX_PIXELS
from topotrace.io.files import PathLike, reading
from topotrace.io.tiff import tiff_axes, tiff_calibration, tiff_pixels

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".ppm", ".pgm", ".pbm", ".zarr")
MAX_LAZY_PIXELS = 10**11
_FEW = 8  # an unnamed axis this short could be channels


@dataclass(frozen=True)
class ImageFile:
    data: Any  # (planes…, H, W, channels), perhaps read only when it is indexed
    calibration: Calibration = PIXELS
    alpha: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.data.shape[:-1])

    def plane(self, index: tuple[int, ...] = (), window: Window = np.s_[:, :]) -> np.ndarray:
        part = self.data[(*index, *window)]
        # dask's threads would each hold a chunk, beside workers that already use every core.
        pixels = (
            part.compute(scheduler="synchronous") if hasattr(part, "dask") else np.asarray(part)
        )
        return over_black(pixels) if self.alpha else pixels


def open_image(path: PathLike, axes: str | None = None) -> ImageFile:
    """`axes` names each axis of the file, such as CYX or ZYX, where the file does not say."""
    with reading(path) as source:
        data, named, calibration, alpha = _contents(source, as_colours=True)
        if np.prod(data.shape, dtype=float) > MAX_LAZY_PIXELS:
            raise FileError(f"{path} has more than the limit of {MAX_LAZY_PIXELS:,} pixels.")
        named = _settled(source, data.shape, named, axes)
        channels = [i for i, axis in enumerate(named) if axis in "CS"]
        planes = [i for i, axis in enumerate(named) if axis not in "CSYX"]
        data = data.transpose([*planes, named.index("Y"), named.index("X"), *channels])
        return ImageFile(
            data.reshape(*data.shape[: len(planes) + 2], -1), calibration, alpha and not axes
        )


def read_image(path: PathLike, axes: str | None = None) -> np.ndarray:
    """A file of one plane."""
    image = open_image(path, axes)
    if len(image.shape) > 2:
        raise FileError(f"{path} is a stack of shape {image.shape}; one plane is needed here.")
    return image.plane()


def read_array(path: PathLike) -> np.ndarray:
    """The numbers that a file stores, a palette's indices too. Grey saved as RGB is grey."""
    with reading(path) as source:
        data, named, _, _ = _contents(source, as_colours=False)
        if np.prod(data.shape, dtype=float) > 10 * MAX_PIXELS:
            raise FileError(f"{path} has more than the limit of {10 * MAX_PIXELS:,} values.")
        data = np.asarray(data)
        if named.endswith("S"):
            colours = data[..., : 1 if data.shape[-1] == 2 else 3]
            if (colours != colours[..., :1]).any():
                raise FileError(f"{path} is in colour; labels and probabilities have one channel.")
            return data[..., 0]
        return data


def read_labels(path: PathLike) -> np.ndarray:
    with reading(path) as source:
        if source.suffix.lower() in (".jpg", ".jpeg"):
            raise FileError(f"{path}: JPEG does not keep labels exactly; save them as PNG or TIFF.")
        return as_labels(read_array(source))


def image_files(folder: Path) -> list[Path]:
    with reading(folder):
        files = [path for path in folder.iterdir() if not path.name.startswith(".")]
    return sorted(path for path in files if path.suffix.lower() in SUFFIXES)


def _contents(path: Path, *, as_colours: bool) -> tuple[Any, str, Calibration, bool]:
    """The pixels, their axes with Q for unknown, their size, and whether the last is an alpha."""
    if path.suffix.lower() == ".zarr":
        import dask.array

        data = dask.array.from_zarr(str(path))
        return data, "Q" * (data.ndim - 2) + "YX", PIXELS, False
    if path.suffix.lower() in (".tif", ".tiff"):
        with tifffile.TiffFile(path) as tiff:
            data, named = tiff_pixels(tiff, as_colours), tiff_axes(tiff, as_colours)
            alpha = (
                named.endswith("S")
                and data.shape[-1] in (2, 4)
                and any(tiff.series[0].keyframe.extrasamples)
            )
            return data, named, tiff_calibration(tiff), alpha
    file: Any
    with iio.imopen(path, "r", plugin="pillow") as file:
        if np.prod(file.properties(index=0).shape[:2]) > MAX_PIXELS:
            raise FileError(f"{path} has more than {MAX_PIXELS:,} pixels; save it as a tiled TIFF.")
        modes = {"CMYK": "RGB"} if as_colours else {"P": "P"}
        data = file.read(
            index=0, mode=modes.get(file.metadata(index=0, exclude_applied=False)["mode"])
        )
    return data, "YXS"[: data.ndim], PIXELS, data.shape[2:] in ((2,), (4,))


def _settled(path: Path, shape: tuple[int, ...], named: str, given: str | None) -> str:
    if given:
        given = given.upper()
        if len(given) != len(shape) or given.count("Y") != 1 or given.count("X") != 1:
            raise FileError(f"{path} has shape {shape}, which --axes {given} does not fit.")
        return given
    unknown = [size for size, axis in zip(shape, named, strict=True) if axis in "QI" and size > 1]
    if unknown and min(*unknown, *shape[-2:] if named.endswith("X") else unknown) <= _FEW:
        raise FileError(
            f"{path} has shape {shape} and does not say which axes are channels and which are "
            "slices. Name them with --axes, such as CYX, YXC or ZYX."
        )
    return named
