"""Labels as OME-Zarr. Version 0.5 is written, zipped so that it is replaced as one file."""

from pathlib import Path
from typing import Any

from topotrace.curves.trace import from_labels
from topotrace.errors import FileError
from topotrace.imaging.source import AxisTransform, ImageSource
from topotrace.io.images import open_array, open_image
from topotrace.io.label_images import LabelPlanes
from topotrace.io.masks import read_objects
from topotrace.io.objects import Contents, Found
from topotrace.io.positions import position_of
from topotrace.io.readers import is_zarr

_CHUNK = 1024


def read_zarr_labels(path: Path) -> Found:
    """Trace each piece of an OME-Zarr label image, or of the only one that an image holds."""
    path = _label_image_in(path)
    labels = open_array(path, read_objects)
    if path.parent.name == "labels" and is_zarr(path.parent.parent):
        size = open_image(path.parent.parent).shape[-2:]
        if size != labels.shape[-2:]:
            raise FileError(f"{path} has planes of {labels.shape[-2:]}, but its image of {size}.")
    stack = labels.axes[:-2]
    if not set(stack) <= set("TZ"):
        raise FileError(f"{path} has other axes than T, Z, Y and X, so it is no label image.")
    regions = from_labels(labels.data[..., 0])
    found = Found([[region] for region in regions], stack=stack or None)
    if stack:
        found.positions = dict(enumerate(position_of(region, stack) for region in regions))
    return found


def _label_image_in(path: Path) -> Path:
    folder = path if path.name == "labels" else path / "labels"
    inner = sorted(filter(is_zarr, folder.iterdir())) if folder.is_dir() else []
    if len(inner) > 1:
        names = ", ".join(each.name for each in inner)
        raise FileError(f"{folder} holds several label images. Choose one of them: {names}.")
    return inner[0] if inner else path


def write_zarr_labels(path: Path, contents: Contents) -> None:
    """Write a pyramid whose levels halve the planes until one fits in a chunk."""
    import zarr

    planes = LabelPlanes(contents)
    *stack, height, width = planes.stored_shape
    steps = [1]
    while max(height, width) > _CHUNK * steps[-1]:
        steps.append(2 * steps[-1])
    attributes = {"ome": _metadata(planes, contents, steps), "topotrace": contents.provenance}
    with zarr.storage.ZipStore(path, mode="w") as store:
        group = zarr.create_group(store, attributes=attributes)
        for level, step in enumerate(steps):
            size = (-(-height // step), -(-width // step))
            chunk = (min(size[0], _CHUNK), min(size[1], _CHUNK))
            array = group.create_array(
                str(level),
                shape=(*stack, *size),
                chunks=(*[1] * len(stack), *chunk),
                dtype=planes.dtype,
                dimension_names=list(planes.stored_axes.lower()),
            )
            for (*position, top, left), tile in planes.tiles(chunk, step):
                if tile.any():
                    rows, columns = slice(top, top + chunk[0]), slice(left, left + chunk[1])
                    window: tuple[int | slice, ...] = (*position, rows, columns)
                    array[window] = tile


def _transform(source: ImageSource, axis: int) -> AxisTransform:
    """Prefer the file's own transform, so that the labels lie on it even after a size was typed."""
    unit = source.units[axis]
    plain = AxisTransform(float(source.scale[axis]), 0.0, None if unit == "pixel" else unit)
    return source.transforms.get(source.axes[axis], plain)


def _metadata(planes: LabelPlanes, contents: Contents, steps: list[int]) -> dict[str, Any]:
    assert contents.source is not None
    order = [*planes.order, -2, -1]
    transforms = [_transform(contents.source, axis) for axis in order]
    *between, down, across = (transform.scale for transform in transforms)
    translation = [transform.translation for transform in transforms]
    axes = []
    for name, (_, _, unit) in zip(planes.stored_axes.lower(), transforms, strict=True):
        kind = {"t": "time", "q": "other"}.get(name, "space")
        axes.append({"name": name, "type": kind} | ({"unit": unit} if unit else {}))
    # Every level starts at the same pixel, so they share the translation.
    shift = [{"type": "translation", "translation": translation}] if any(translation) else []
    datasets = [
        {
            "path": str(level),
            "coordinateTransformations": [
                {"type": "scale", "scale": [*between, down * step, across * step]},
                *shift,
            ],
        }
        for level, step in enumerate(steps)
    ]
    multiscale = {"name": "labels", "axes": axes, "datasets": datasets}
    return {"version": "0.5", "multiscales": [multiscale], "image-label": {}}
