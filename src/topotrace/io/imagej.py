"""ImageJ's ROIs: (x, y) with integers at the pixels' top left corners."""

import json
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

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
from topotrace.io.geojson import geojson_names, read_documents
from topotrace.io.objects import Contents, Found, objects_of, own_attributes, own_record, title
from topotrace.io.positions import Position, position_of

_MOVE, _LINE, _CLOSE = 0, 1, 4  # between 1 and 4 lie the quadratic and the cubic Bézier curve
_OURS = "topotrace: "
_POLYGON_LIMIT = 30_000  # on a polygon's count of points and on its coordinates
_LOWEST_BOUND, _HIGHEST_BOUND = -5000, 32_767  # of a ROI's box
_WRAP = 2**16  # whole-pixel bounds are stored modulo this
_SIDES_PER_CURVE = 32
_SIDES_PER_NODE, _FEWEST_SPLINE_SIDES = 20, 200
_AREAS = (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED, ROI_TYPE.RECT, ROI_TYPE.OVAL)


class _JavaText(str):
    """Text whose length is counted as Java does. roifile would count an emoji once, and cut it."""

    def __len__(self) -> int:
        return len(self.encode("utf-16-be")) // 2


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
    """Read a zip that ImageJ's ROI Manager saved, or one that holds QuPath's GeoJSON."""
    found = Found()
    with opened_zip(path) as archive:
        if archive.namelist() and not roi_names(archive):
            if names := geojson_names(archive):
                return read_documents(map(archive.read, names))
            raise ValueError("it holds no .roi or .geojson file")
        with suppress(ValueError):  # the comment may be anybody's
            found.provenance = json.loads(archive.comment)
        for name in roi_names(archive):
            _add(found, ImagejRoi.frombytes(archive.read(name)))
    return found


def _add(found: Found, roi: ImagejRoi) -> None:
    rings = [ring[:, ::-1] - 0.5 for ring in _rings(roi) if len(ring) >= 3]
    areas = [
        shapely.MultiPolygon(polygons_in(shapely.make_valid(shapely.Polygon(r)))) for r in rings
    ]
    parts = polygons_in(reduce(shapely.symmetric_difference, areas)) if areas else []
    position = _position(roi)
    attributes: dict[str, Any] = {"name": roi.name or None}
    if record := _record(roi):
        found.stack = record.get("stack", found.stack)
        attributes |= own_attributes(record, is_moved=position != _written_position(record))
        attributes["category"] = record.get("category")
        label, _, name = roi.name.partition(" ")
        if label == str(record["label"]):  # nobody has renamed it in ImageJ
            attributes["name"] = name or None
        elif roi.name == _stem(record):  # the ROI Manager's Update names it after its file
            attributes["name"] = record.get("name")
    found.add_entry([Region(rings[0]).shaped(part) for part in parts], position, **attributes)


def _position(roi: ImagejRoi) -> Position:
    """ImageJ counts from 1 and has 0 for "any". The channel has no bearing on an outline."""
    is_in_hyperstack = roi.c_position or roi.z_position or roi.t_position
    numbers = (roi.z_position, roi.t_position, 0 if is_in_hyperstack else roi.position)
    return Position(*(number - 1 if number > 0 else None for number in numbers))


def _record(roi: ImagejRoi) -> dict[str, Any]:
    """Return what we stored among a ROI's properties."""
    lines = (line for line in roi.props.split("\n") if line.startswith(_OURS))
    text = next(lines, "{}").removeprefix(_OURS)
    if not text.startswith("{"):
        return json.loads(unquote(text))
    try:
        return json.loads(text)
    except json.JSONDecodeError:  # an older file's class, from which Java took the backslashes
        rest, _, category = text.partition(', "category": "')
        return json.loads(rest + "}") | {"category": category.removesuffix('"}')}


def _written_position(record: dict[str, Any]) -> Position:
    if "position" in record:
        return Position(*record["position"])
    plane = record.get("plane", ())  # older files gave ImageJ its last indices
    return Position(page=plane[0]) if len(plane) == 1 else Position(*plane[::-1][:2])


def _stem(record: dict[str, Any]) -> str:
    return "-".join(map(str, (record["label"], *record.get("plane", ()), *record.get("axes", ()))))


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
    if roi.subpixelrect:  # only its float bounds tell how often the whole-pixel ones have wrapped
        low += _WRAP * np.round(((roi.xd, roi.yd) - low) / _WRAP)
        high += _WRAP * np.round((low + np.array([roi.widthd, roi.heightd]) - high) / _WRAP)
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
    path.write_bytes(_encoded(objects[0], _record_for(objects[0][0], contents)))


def write_roi_set(path: Path, contents: Contents) -> None:
    """Write a zip for ImageJ's ROI Manager, with one ROI for each object on each plane."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = json.dumps(contents.provenance).encode()
        for pieces in objects_of(contents.regions):
            record = _record_for(pieces[0], contents)
            archive.writestr(f"{_stem(record)}.roi", _encoded(pieces, record))


def _record_for(region: Region, contents: Contents) -> dict[str, Any]:
    position = position_of(region, contents.stack)
    is_hyperstack = len(region.plane) > 1 or "C" in (contents.axes or "").upper()
    if not is_hyperstack and position != Position():
        position = Position(page=region.plane[0])
    texts = {"name": region.name, "category": region.category}
    return own_record(region, position, contents.stack) | texts


def _encoded(pieces: Sequence[Region], record: dict[str, Any]) -> bytes:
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
    roi.name = _JavaText(title(pieces[0]))
    # Java's Properties drops backslashes and garbles all but ASCII, so neither is written.
    roi.props = _OURS + quote(json.dumps(record), safe=' ,:[]"') + "\n"
    numbers = (0 if index is None else index + 1 for index in record["position"])
    roi.z_position, roi.t_position, roi.position = numbers
    return roi.tobytes()
