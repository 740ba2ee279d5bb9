"""These functions convert between napari's world and the pixels of one plane of one layer."""

from typing import Any

import numpy as np
import pint
from napari.layers import Layer
from napari.viewer import ViewerModel

from topotrace.curves.calibration import PIXELS, Calibration
from topotrace.curves.plane import Plane
from topotrace.errors import TopoTraceError

OWN_UNITS = "topotrace own units"  # in a hidden layer's metadata: its own, and those it was given
_UNIT_STEPS = np.array([[1.0, 0], [0, 1], [0, 0]])  # one row down, one column across, the origin


def data_shape(layer: Layer) -> tuple[int, ...]:
    """Return the shape of a layer's finest level, without any colour axis."""
    return tuple((layer.data[0] if layer.multiscale else layer.data).shape[: layer.ndim])


def planes_through(layer: Layer, plane: Plane) -> list[Plane]:
    """Return the stack that a plane is in, along the last axis that is not in view."""
    count = data_shape(layer)[plane.other_axes[-1]]
    return [Plane(plane.axes, (*plane.position[:-1], index)) for index in range(count)]


def own_units(layer: Layer) -> tuple[pint.Unit, ...]:
    """Return a layer's true units. While its image is hidden, napari may be told others."""
    own, given = layer.metadata.get(OWN_UNITS, (None, None))
    return tuple(own if given == tuple(layer.units) else layer.units)


def unit_factors(viewer: ViewerModel, layer: Layer) -> np.ndarray:
    """Return each axis's factor that turns the viewer's world coordinates into the layer's."""
    if viewer.layers.units is None:
        return np.ones(layer.ndim)
    pairs = zip(viewer.layers.units[-layer.ndim :], layer.units, strict=True)
    return np.array([1.0 if ours == its else (1 * ours).to(its).magnitude for ours, its in pairs])


def to_data(viewer: ViewerModel, layer: Layer, position: Any) -> np.ndarray:
    world = np.asarray(position, float)[-layer.ndim :] * unit_factors(viewer, layer)
    return np.asarray(layer.world_to_data(world))


def to_world(viewer: ViewerModel, layer: Layer, point: Any) -> np.ndarray:
    """Return a point in all of the viewer's axes. Those that the layer lacks follow the sliders."""
    position = np.array(viewer.dims.point, float)
    position[-layer.ndim :] = np.asarray(layer.data_to_world(point)) / unit_factors(viewer, layer)
    return position


def plane_in_view(viewer: ViewerModel, layer: Layer, *, bounded: bool = True) -> Plane:
    """Return the layer's plane that is on screen. Unless `bounded`, it may lie past the data."""
    if viewer.dims.ndisplay != 2:
        raise TopoTraceError("Switch to the 2D view: outlines are drawn on one plane.")
    first, second = sorted(axis - viewer.dims.ndim + layer.ndim for axis in viewer.dims.displayed)
    if first < 0 or len(viewer.dims.point) < layer.ndim:
        raise TopoTraceError(f"{layer.name} does not extend along the axes in view.")
    if layer.ndim == 2:
        return Plane((0, 1), ())
    point = np.round(to_data(viewer, layer, viewer.dims.point)).astype(int)
    others = [axis for axis in range(layer.ndim) if axis not in (first, second)]
    if bounded and not all(0 <= point[axis] < data_shape(layer)[axis] for axis in others):
        raise TopoTraceError(f"The slice in view is outside {layer.name}.")
    return Plane((first, second), tuple(point[others].tolist()))


def visible_box(viewer: ViewerModel, layer: Layer, plane: Plane) -> np.ndarray:
    """Return the least and the greatest (row, column) of the plane that the canvas covers."""
    camera, corners = viewer.scene.camera, []
    for corner in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
        position = np.array(viewer.dims.point, float)
        offset = np.multiply(corner, viewer.canvas.size) / (2 * camera.zoom)
        position[list(viewer.dims.displayed)] = camera.center[-2:] + offset
        corners.append(to_data(viewer, layer, position)[list(plane.axes)])
    return np.array([np.min(corners, axis=0), np.max(corners, axis=0)])


def plane_map(viewer: ViewerModel, source: Layer, target: Layer) -> np.ndarray:
    """Return the (3, 2) matrix from (row, column, 1) in one layer's plane to another's."""
    here, there = (plane_in_view(viewer, layer, bounded=False) for layer in (source, target))
    corners = here.embed(_UNIT_STEPS)
    mapped = np.array([to_data(viewer, target, to_world(viewer, source, c)) for c in corners])
    mapped = mapped[:, there.axes]
    return np.round(np.vstack([mapped[:2] - mapped[2], mapped[2]]), 9)


def placement(layer: Layer) -> dict[str, Any]:
    """Return what another layer needs to lie exactly on this one."""
    names = ("scale", "translate", "rotate", "shear", "units", "axis_labels")
    return {name: getattr(layer, name) for name in names} | {"affine": layer.affine.affine_matrix}


def placement_along_last(layer: Layer, ndim: int) -> dict[str, Any]:
    """Return what a layer that has only this one's last axes needs to lie on it."""
    whole = placement(layer)
    shear = whole["shear"]  # a matrix, or the rows of its upper triangle
    return {
        name: whole[name][-ndim:] for name in ("scale", "translate", "units", "axis_labels")
    } | {
        "rotate": whole["rotate"][-ndim:, -ndim:],
        "shear": shear[-ndim:, -ndim:] if shear.ndim == 2 else shear[-ndim * (ndim - 1) // 2 :],
        "affine": whole["affine"][-ndim - 1 :, -ndim - 1 :],
    }


def calibration(layer: Layer, plane: Plane) -> Calibration:
    corners = plane.embed(_UNIT_STEPS)
    down, across, origin = (np.asarray(layer.data_to_world(corner)) for corner in corners)
    row_unit, unit = (own_units(layer)[axis] for axis in plane.axes)
    if not row_unit.is_compatible_with(unit):
        return PIXELS
    factor = (1 * row_unit).to(unit).magnitude
    height, width = factor * np.linalg.norm(down - origin), np.linalg.norm(across - origin)
    return Calibration((float(height), float(width)), str(unit))
