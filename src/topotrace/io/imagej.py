"""ImageJ's ROIs: (x, y) with integers at the pixels' top left corners."""

import json
import zipfile
from collections.abc import Iterator, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi
from scipy.interpolate import BPoly, CubicSpline

from topotrace.curves.overlap import polygons_in
from topotrace.curves.paths import ellipse
from topotrace.curves.region import Region
from topotrace.curves.rings import closed, oriented, side_lengths
from topotrace.errors import FileError
from topotrace.io.archive import opened_zip
from topotrace.io.objects import Contents, Found, objects_of, own_attributes, title

_MOVE, _LINE, _CLOSE = 0, 1, 4  # between 1 and 4 lie the quadratic and the cubic Bézier curve
_OURS = "topotrace: "
_POLYGON_LIMIT = 30_000  # on a polygon's count of points and on its coordinates
_LOWEST_BOUND, _HIGHEST_BOUND = -5000, 32_767  # of a ROI's box
_SIDES_PER_CURVE = 32
_SIDES_PER_NODE, _FEWEST_SPLINE_SIDES = 20, 200
_AREAS = (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED, ROI_TYPE.RECT, ROI_TYPE.OVAL)


def read_roi(path: Path) -> Found:
    """Read a file of one ROI."""
    found = Found()
    _add(found, ImagejRoi.frombytes(path.read_bytes()))
    return found


def roi_names(archive: zipfile.ZipFile) -> list[str]:
    """List the ROIs of a zip, without the shadow copies that macOS adds."""
    names = archive.namelist()
    return [n for n in names if n.lower().endswith(".roi") and not Path(n).name.startswith("._")]


def read_roi_set(path: Path) -> Found:
    """Read a zip that ImageJ's ROI Manager saved."""
    found = Found()
    with opened_zip(path) as archive:
        if archive.namelist() and not roi_names(archive):
            raise ValueError("it holds no .roi file")
        for name in roi_names(archive):
            _add(found, ImagejRoi.frombytes(archive.read(name)))
    return found


def _add(found: Found, roi: ImagejRoi) -> None:
    rings = [ring[:, ::-1] - 0.5 for ring in _rings(roi) if len(ring) >= 3]
    areas = [
        shapely.MultiPolygon(polygons_in(shapely.make_valid(shapely.Polygon(r)))) for r in rings
    ]
    parts = polygons_in(reduce(shapely.symmetric_difference, areas)) if areas else []
    numbers = (roi.t_position, roi.z_position or roi.position)  # from 1; an unused axis has 0
    plane = tuple(number - 1 for number in numbers if number)
    attributes: dict[str, Any] = {"plane": plane, "name": roi.name or None}
    for line in roi.props.splitlines():
        if line.startswith(_OURS):
            attributes |= json.loads(line.removeprefix(_OURS))
            label, _, name = roi.name.partition(" ")
            if label == str(attributes["label"]):  # nobody has renamed it in ImageJ
                attributes["name"] = name or None
    found.add([Region(rings[0]).shaped(part) for part in parts], **attributes)


def _rings(roi: ImagejRoi) -> list[np.ndarray]:
    if roi.multi_coordinates is not None:
        return list(_subpaths(roi.multi_coordinates.astype(float)))
    if roi.roitype not in _AREAS or roi.subtype in (ROI_SUBTYPE.TEXT, ROI_SUBTYPE.IMAGE):
        return []
    if roi.roitype not in (ROI_TYPE.RECT, ROI_TYPE.OVAL):
        points = np.asarray(roi.coordinates(), float)
        return [
            _spline(points) if roi.options & ROI_OPTIONS.SPLINE_FIT and len(points) > 2 else points
        ]
    # ImageJ fills these two by their whole-pixel bounds, even if it draws them sub-pixel.
    low, high = np.array([[roi.left, roi.top], [roi.right, roi.bottom]], float)
    middle, half = (low + high) / 2, (high - low) / 2
    if roi.roitype == ROI_TYPE.RECT and not roi.rounded_rect_arc_size:
        return [middle + half * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])]
    is_oval = roi.roitype == ROI_TYPE.OVAL
    radii = half if is_oval else np.minimum(roi.rounded_rect_arc_size / 2, half)
    arcs = ellipse(np.zeros(2), *np.diag(radii))
    return [middle + arcs + np.where(arcs >= 0, 1, -1) * (half - radii)]


def _subpaths(path: np.ndarray) -> Iterator[np.ndarray]:
    points: list[np.ndarray] = []
    at = 0
    while at < len(path):
        verb = int(path[at])
        if not _MOVE <= verb <= _CLOSE:
            raise ValueError("a composite ROI is damaged")
        count = 0 if verb == _CLOSE else max(verb, 1)
        given = path[at + 1 : at + 1 + 2 * count].reshape(count, 2)
        at += 1 + given.size
        if verb == _MOVE:
            yield np.array(points)
            points = []
        if count > 1:
            curve = BPoly(np.vstack([points[-1], given])[:, None], [0, 1])
            given = curve(np.linspace(0, 1, _SIDES_PER_CURVE + 1)[1:])
        points += list(given)
    yield np.array(points)


def _spline(nodes: np.ndarray) -> np.ndarray:
    along = np.append(0, np.cumsum(np.sqrt(side_lengths(nodes)) + 1e-3))
    spline = CubicSpline(along, closed(nodes), bc_type="periodic")
    sides = max(_SIDES_PER_NODE * len(nodes), _FEWEST_SPLINE_SIDES)
    return spline(np.linspace(0, along[-1], sides, endpoint=False))


def write_roi(path: Path, contents: Contents) -> None:
    """Write one object as a `.roi` file."""
    if len(objects := objects_of(contents.regions)) != 1:
        raise FileError(f"A .roi file holds one object, not {len(objects)}; write a .zip instead.")
    path.write_bytes(_encoded(objects[0]))


def write_roi_set(path: Path, contents: Contents) -> None:
    """Write a zip for ImageJ's ROI Manager, with one ROI for each object on each plane."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = json.dumps(contents.provenance).encode()
        for pieces in objects_of(contents.regions):
            stem = "-".join(map(str, (pieces[0].label, *pieces[0].plane, *(pieces[0].axes or ()))))
            archive.writestr(f"{stem}.roi", _encoded(pieces))


def _encoded(pieces: Sequence[Region]) -> bytes:
    first = pieces[0]
    rings = [
        oriented(ring[:, ::-1], hole=n > 0) + 0.5 for p in pieces for n, ring in enumerate(p.rings)
    ]
    points = np.concatenate(rings)
    fits_16_bits = max(len(points), points.max()) < _POLYGON_LIMIT and points.min() > _LOWEST_BOUND
    if len(rings) == 1 and fits_16_bits:
        roi = ImagejRoi.frompoints(rings[0], name="")
        roi.roitype = ROI_TYPE.POLYGON
    else:  # a composite, which also escapes the 16-bit counts and coordinates of a polygon
        path = []
        for ring in rings:
            verbs = np.where(np.arange(len(ring)) == 0, _MOVE, _LINE)
            path += [np.column_stack([verbs, ring]).ravel(), np.array([_CLOSE])]
        roi = ImagejRoi(
            roitype=ROI_TYPE.RECT, multi_coordinates=np.concatenate(path).astype(np.float32)
        )
        roi.shape_roi_size = sum(map(len, path))
        corners = [*np.floor(points.min(0)), *np.ceil(points.max(0))]
        bounds = np.clip(corners, _LOWEST_BOUND, _HIGHEST_BOUND)
        roi.left, roi.top, roi.right, roi.bottom = map(int, bounds)
    roi.name = title(first)
    roi.props = _OURS + json.dumps(own_attributes(first) | {"category": first.category}) + "\n"
    if len(first.plane) == 1:
        roi.position = first.plane[0] + 1
    elif first.plane:
        roi.t_position, roi.z_position = (index + 1 for index in first.plane[-2:])
    return roi.tobytes()
