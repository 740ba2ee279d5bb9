"""Outlines to look at, for export only: SVG, and a PNG of the image with them on it."""

import base64
import json
import math
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont, PngImagePlugin

from topotrace.curves.plane import Plane
from topotrace.curves.region import Region, by_plane
from topotrace.curves.rings import closed
from topotrace.io.objects import Contents, objects_of, title
from topotrace.io.recipes import job_entries

GROUP_COLOURS = ("#56B4E9", "#009E73", "#CC79A7", "#D55E00", "#0072B2")  # in the job's order
THUMBNAIL_SIDE = 240
_CHANNEL_COLOURS = ("blue", "lime", "red", "magenta", "cyan", "yellow")  # lime is napari's green
_COLOUR = GROUP_COLOURS[0]
_LARGEST_OVERLAY = 2048  # pixels on a side; larger images are shrunk to this
_SMALLEST_OVERLAY = 800  # smaller ones are enlarged towards this, so that outlines stay thin
_CONTRAST_PERCENTILES = (0.1, 99.9)
_LINE_WIDTH, _EDGE_WIDTH = 2, 4  # the dark edge shows a line on any background
_SMOOTHING = 2  # a thumbnail is drawn this many times as large, and then shrunk
_ID_HEIGHT = 12
_ID_PLACES = (0, -0.33, 0.33)  # below an object's middle, as shares of its height


def write_svg(path: Path, contents: Contents) -> None:
    """Write a path for each object, grouped by plane."""
    height, width = map(str, contents.shape[-2:])
    root = ElementTree.Element(
        "svg",
        xmlns="http://www.w3.org/2000/svg",
        width=width,
        height=height,
        viewBox=f"0 0 {width} {height}",
    )
    ElementTree.SubElement(root, "metadata").text = json.dumps(contents.provenance)
    style = {"fill": _COLOUR, "fill-opacity": "0.15", "fill-rule": "evenodd", "stroke": _COLOUR}
    for plane, regions in by_plane(contents.regions).items():
        name = "-".join(["plane", *map(str, plane.position)])
        if not plane.spans_last_axes:
            name += "-axes-{}-{}".format(*plane.axes)
        layer = ElementTree.SubElement(root, "g", style, id=name)
        for pieces in objects_of(regions):
            moves = "".join(_subpath(ring) for piece in pieces for ring in piece.rings)
            outline = ElementTree.SubElement(layer, "path", d=moves)
            # XML has no way to write control characters.
            ElementTree.SubElement(outline, "title").text = "".join(
                letter if letter.isprintable() else " " for letter in title(pieces[0])
            )
    ElementTree.ElementTree(root).write(path, "utf-8", xml_declaration=True)


def _subpath(ring: np.ndarray) -> str:
    points = " ".join(f"{x:.3f},{y:.3f}" for y, x in ring + 0.5)
    return f"M{points}Z"


def write_overlay(path: Path, contents: Contents) -> None:
    """Draw outlines and ids on the image or, of a stack, on the plane that has most outlines."""
    assert contents.source is not None
    planes = by_plane(contents.regions)
    first_plane = Plane.at([0] * (len(contents.shape) - 2))
    plane = max(planes, key=lambda plane: len(planes[plane]), default=first_plane)
    stride = math.ceil(max(plane.shape_in(contents.shape)) / _LARGEST_OVERLAY)
    pixels = contents.source.read(plane, np.s_[::stride, ::stride])
    shown = _for_display(pixels, contents.source.rgb)
    plain = Image.fromarray(255 - shown if contents.source.inverted else shown)
    colours = _outline_colours(planes.get(plane, []), contents)

    zoom = max(round(_SMALLEST_OVERLAY / max(plain.size)), 1)
    overlay = _outlined(plain, colours, stride, zoom)
    _write_ids(overlay, list(colours), stride, zoom)
    # Thin outlines vanish when a picture is shrunk, so the file carries a thumbnail with its own.
    small = _outlined(plain, colours, stride, _SMOOTHING * THUMBNAIL_SIDE / max(plain.size))
    notes = PngImagePlugin.PngInfo()
    notes.add_text("topotrace", json.dumps(contents.provenance))
    notes.add_text("thumbnail", _as_thumbnail(small))
    overlay.save(path, "PNG", pnginfo=notes, compress_level=3)


def read_thumbnail(overlay: Path) -> str:
    """Return an overlay's thumbnail as a JPEG in base 64. An overlay without one is shrunk."""
    with Image.open(overlay) as picture:
        return picture.info.get("thumbnail") or _as_thumbnail(picture)


def _as_thumbnail(picture: Image.Image) -> str:
    small, file = picture.convert("RGB"), BytesIO()
    small.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    small.save(file, "JPEG", subsampling="4:4:4")  # or thin lines would lose their colour
    return base64.b64encode(file.getvalue()).decode()


def _outline_colours(regions: Sequence[Region], contents: Contents) -> dict[Region, str]:
    """Give each region its class's colour, or else its group's."""
    oldest_first = sorted(contents.regions, key=lambda region: region.label or 0)
    names = [*job_entries(contents.provenance), *(region.group for region in oldest_first)]
    groups = list(dict.fromkeys(names))
    return {
        region: contents.class_colours.get((region.group, region.category or ""))
        or GROUP_COLOURS[groups.index(region.group) % len(GROUP_COLOURS)]
        for region in regions
    }


def _outlined(
    plain: Image.Image, colours: dict[Region, str], stride: int, zoom: float
) -> Image.Image:
    """Return a picture of every `stride`-th pixel, resized by `zoom` and with outlines on it."""
    size = max(round(plain.width * zoom), 1), max(round(plain.height * zoom), 1)
    picture = plain.resize(size, Image.Resampling.BOX)
    drawing = ImageDraw.Draw(picture)
    lines = [
        (_in_picture(closed(ring), stride, zoom).ravel().tolist(), colour)
        for region, colour in colours.items()
        for ring in region.rings
    ]
    for points, _ in lines:
        drawing.line(points, "black", _EDGE_WIDTH)
    for points, colour in lines:
        drawing.line(points, colour, _LINE_WIDTH)
    return picture


def _in_picture(points: np.ndarray, stride: int, zoom: float) -> np.ndarray:
    """Turn the image's (row, column) into the picture's (x, y)."""
    return (points[..., ::-1] / stride + 0.5) * zoom


def _write_ids(picture: Image.Image, regions: Sequence[Region], stride: int, zoom: int) -> None:
    """Write each id where it fits on its object and covers no other id."""
    drawing, font = ImageDraw.Draw(picture), ImageFont.load_default(_ID_HEIGHT)
    taken = np.zeros((picture.height, picture.width), bool)
    # The smallest go first, so that a nucleus has the middle and its cell's id moves aside.
    for region in sorted(regions, key=lambda region: region.area):
        text = str(region.label)
        size = np.array([font.getlength(text), _ID_HEIGHT])
        extent = np.ptp(_in_picture(region.outline, stride, zoom), axis=0)
        if region.area == 0 or (extent < size + _EDGE_WIDTH).any():
            continue
        middle = _in_picture(np.array(region.polygon.point_on_surface().coords[0]), stride, zoom)
        for place in _ID_PLACES:
            centre = np.clip(middle + np.array([0, place * extent[1]]), size / 2, None)
            centre = np.minimum(centre, picture.size - size / 2)
            (left, top), (right, bottom) = np.array([centre - size / 2, centre + size / 2], int)
            if not taken[top:bottom, left:right].any():
                taken[top:bottom, left:right] = True
                x, y = centre.round()
                drawing.text((x, y), text, "white", font, "mm", stroke_width=1, stroke_fill="black")
                break


def _for_display(pixels: np.ndarray, rgb: bool) -> np.ndarray:
    """Return 8-bit RGB at full contrast. Several channels add up, each in the dock's colour."""
    values = np.atleast_3d(pixels)
    if values.shape[2] == 1:
        shown = _stretched(values).repeat(3, axis=2)
    elif rgb:
        shown = _stretched(values[..., :3])
    else:
        shown = np.zeros((*values.shape[:2], 3), np.float32)
        for number in range(values.shape[2]):
            colour = ImageColor.getrgb(_CHANNEL_COLOURS[number % len(_CHANNEL_COLOURS)])
            shown += _stretched(values[..., [number]]) * np.array(colour, np.float32) / 255
    return (255 * np.minimum(shown, 1)).astype(np.uint8)


def _stretched(pixels: np.ndarray) -> np.ndarray:
    values = pixels.astype(np.float32)
    sample = values[::2, ::2]
    finite = sample[np.isfinite(sample)]
    low, high = np.percentile(finite, _CONTRAST_PERCENTILES) if finite.size else (0, 1)
    return np.clip(np.nan_to_num(values - low) / ((high - low) or 1), 0, 1)
