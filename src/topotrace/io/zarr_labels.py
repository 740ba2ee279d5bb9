"""Labels as OME-Zarr 0.5, for export only. It is zipped, so that it is replaced as one file."""

from pathlib import Path
from typing import Any

from topotrace.io.label_images import LabelPlanes
from topotrace.io.objects import Contents

_CHUNK = 1024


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


def _metadata(planes: LabelPlanes, contents: Contents, steps: list[int]) -> dict[str, Any]:
    assert contents.source is not None
    order = [*planes.order, -2, -1]
    *between, down, across = (float(contents.source.scale[axis]) for axis in order)
    axes = []
    for name, axis in zip(planes.stored_axes.lower(), order, strict=True):
        unit = contents.source.units[axis]
        kind = {"t": "time", "q": "other"}.get(name, "space")
        axes.append({"name": name, "type": kind} | ({} if unit == "pixel" else {"unit": unit}))
    datasets = [
        {
            "path": str(level),
            "coordinateTransformations": [
                {"type": "scale", "scale": [*between, down * step, across * step]}
            ],
        }
        for level, step in enumerate(steps)
    ]
    multiscale = {"name": "labels", "axes": axes, "datasets": datasets}
    return {"version": "0.5", "multiscales": [multiscale], "image-label": {}}
