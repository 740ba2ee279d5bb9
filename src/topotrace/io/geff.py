"""Tracks as a graph in GEFF, for export only. The Zarr store is zipped to be one file."""

from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

import numpy as np

from topotrace.curves.calibration import METRES, SECONDS
from topotrace.curves.region import Region
from topotrace.errors import FileError
from topotrace.imaging.source import ImageSource
from topotrace.imaging.stacks import depth_axis_of, time_axis_of
from topotrace.io.objects import Contents
from topotrace.metrics.units import clock_of


def write_geff(path: Path, contents: Contents) -> None:
    """Write a node for each object in each frame, and an edge for each step and each daughter."""
    try:
        from geff import GeffMetadata
        from geff.core_io import write_arrays
    except ModuleNotFoundError as error:
        raise FileError(
            "Writing GEFF needs geff. Install it, in the folder of TopoTrace's source, "
            'with: pip install ".[formats]"'
        ) from error

    source = contents.source
    assert source is not None
    time_axis, depth_axis = time_axis_of(source), depth_axis_of(source)
    assert time_axis is not None
    space = ({} if depth_axis is None else {"z": depth_axis}) | {"y": -2, "x": -1}
    grouped: dict[tuple[int, int], list[Region]] = defaultdict(list)
    for region in contents.regions:
        if region.lies_in.spans_last_axes and region.area:
            grouped[region.label or 0, region.plane[time_axis]].append(region)
    nodes = dict(sorted(grouped.items()))
    centres = np.reshape([_centre(own) for own in nodes.values()], (-1, len(source.shape)))
    ids, frames = np.array(list(nodes), np.int64).reshape(-1, 2).T
    values = {"t": frames, **{name: centres[:, axis] for name, axis in space.items()}, "label": ids}
    metadata = GeffMetadata(
        directed=True,
        axes=_axes(source, space),
        node_props_metadata={},
        edge_props_metadata={},
        extra={"topotrace": contents.provenance},
    )
    properties: Any = {name: {"values": own, "missing": None} for name, own in values.items()}
    with TemporaryDirectory() as folder, ZipFile(path, "w") as archive:
        store = Path(folder) / "tracks.geff"
        numbers = np.arange(len(nodes), dtype=np.uint64)
        write_arrays(store, numbers, properties, _edges(nodes), {}, metadata)
        for file in sorted(filter(Path.is_file, store.rglob("*"))):
            archive.write(file, file.relative_to(store))


def _centre(regions: list[Region]) -> np.ndarray:
    centres = [(*region.plane, *region.polygon.centroid.coords[0]) for region in regions]
    return np.average(centres, 0, [region.area for region in regions])


def _edges(nodes: dict[tuple[int, int], list[Region]]) -> np.ndarray:
    """Return the pairs of node numbers. The nodes are in order of id, and then of frame."""
    tracks: dict[int | None, list[tuple[int, int]]] = defaultdict(list)
    for number, (label, frame) in enumerate(nodes):
        tracks[label].append((frame, number))
    edges, mothers = [], [own[0].mother for own in nodes.values()]
    for track in tracks.values():
        begins, first = track[0]
        earlier = [node for node in tracks.get(mothers[first], []) if node[0] < begins]
        edges += [(a, b) for (_, a), (_, b) in pairwise([*earlier[-1:], *track])]
    return np.array(edges, np.uint64).reshape(-1, 2)


def _axes(source: ImageSource, space: dict[str, int]) -> Any:
    """Describe the axes. Nodes lie at frames and pixels, and these scales calibrate them."""
    clock = clock_of(source)
    axes: list[dict[str, Any]] = [{"name": "t", "type": "time", "unit": "frame"}]
    if clock.unit in SECONDS:
        axes[0] |= {"scale": clock.interval, "scaled_unit": clock.unit}
    for name, axis in space.items():
        axes.append({"name": name, "type": "space", "unit": "pixel"})
        if source.units[axis] in METRES:
            axes[-1] |= {"scale": abs(float(source.scale[axis])), "scaled_unit": source.units[axis]}
    return axes
