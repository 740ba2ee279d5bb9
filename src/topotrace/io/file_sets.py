"""An image whose channels, slices or frames are separate files, known only by their names."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from topotrace.curves.calibration import Step
from topotrace.errors import FileError
from topotrace.imaging.colour import over_black
from topotrace.io.images import ImageFile, open_image
from topotrace.io.readers.stored import LAZY_FROM, lazily


@dataclass(frozen=True)
class FileSet:
    """The files of one image, in order of frame, then slice, then channel."""

    files: tuple[str, ...]  # relative to the first one's folder, so that they can move together
    frames: int = 1
    slices: int = 1
    channels: tuple[str, ...] = ()  # a name, or "" for a numbered one; none if the files say
    fault: str = ""  # why they make no whole image, if they do not

    def paths(self, first: Path) -> list[Path]:
        folder = first.resolve().parent
        return [(folder / name).resolve() for name in self.files]

    def open(self, path: Path, axes: str | None = None, series: str | None = None) -> ImageFile:
        """Open the image whose first file is `path`. That file gives the pixel size."""
        if self.fault:
            raise FileError(self.fault)
        first = open_image(path, axes, series).squeezed()
        added = {axis: n for axis, n in (("T", self.frames), ("Z", self.slices)) if n > 1}
        if shared := [axis for axis in added if axis in first.axes]:
            raise FileError(
                f"{path.name} has an axis {shared[0]} of its own, so "
                f"{{{shared[0].lower()}}} cannot join it with other files."
            )
        parts = self._read_parts(first, self.paths(path), axes)
        sizes = (*added.values(), max(len(self.channels), 1))
        data = np.moveaxis(parts.reshape(*sizes, *parts.shape[1:]), len(added), -2)
        data = data.reshape(*data.shape[:-2], -1)
        letters, steps = "".join(added) + first.axes, [*[Step()] * len(added), *first.steps]
        if letters.startswith("ZT"):
            data, letters = data.swapaxes(0, 1), "TZ" + letters[2:]
            steps[:2] = steps[1], steps[0]
        return ImageFile(
            first.name,
            data,
            letters,
            steps,
            rgb=first.rgb and not self.channels,
            alpha=first.alpha and not self.channels,
            channel_names=self.channels or first.channels,
            path=path,
            series=series,
            significant_bits=first.significant_bits,
            inverted=first.inverted,
        )

    def _read_parts(self, first: ImageFile, paths: list[Path], axes: str | None) -> Any:
        """Stack the files' pixels. If they are many or large, each is read when it is needed."""
        import dask.array

        read = partial(self._read_part, first, axes)
        like = self._pixels_of(first)
        if type(first.data) is not np.ndarray:
            return dask.array.stack([read(path) for path in paths])
        if like.nbytes * len(paths) < LAZY_FROM:
            return np.stack([read(path) for path in paths])
        later = [dask.delayed(read)(path) for path in paths]
        return dask.array.stack([dask.array.from_delayed(x, like.shape, like.dtype) for x in later])

    def _read_part(self, first: ImageFile, axes: str | None, path: Path) -> Any:
        image = open_image(path, axes, first.series).squeezed()
        pixels, like = self._pixels_of(image), first.data
        is_alike = image.shape == first.shape and image.data.dtype == like.dtype
        if not is_alike or (not self.channels and image.data.shape != like.shape):
            raise FileError(
                f"{path.name} ({_describe(image)}) cannot be joined with {first.name} "
                f"({_describe(first)})."
            )
        return pixels

    def _pixels_of(self, image: ImageFile) -> Any:
        data = lazily(image.data)
        if not self.channels:
            return data
        if image.alpha:
            data = over_black(np.asarray(data)).astype(data.dtype)
        if image.rgb:  # a channel that was saved in the colour that it was shown in
            return data.max(axis=-1, keepdims=True)
        if len(image.channels) > 1:
            raise FileError(
                f"{image.name} has {len(image.channels)} channels of its own, so {{channel}} "
                "cannot join it with other files."
            )
        return data


def _describe(image: ImageFile) -> str:
    return f"{' × '.join(map(str, image.data.shape))} of {image.data.dtype}"
