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

from topotrace.curves.paths import to_path
from topotrace.curves.plane import Plane
from topotrace.curves.region import Region, by_plane
from topotrace.curves.rings import closed
from topotrace.imaging.display import display_for, rendered
from topotrace.io.legend import LegendEntry, with_legend
from topotrace.io.objects import Contents, objects_of, title
from topotrace.io.recipes import job_entries
from topotrace.parameters.colours import FILL_OPACITY, GROUP_COLOURS
from topotrace.words import group_title

THUMBNAIL_SIDE = 240
_SVG_COLOUR = "#0072b2"  # it is seen on white
_LARGEST_OVERLAY = 2048  # pixels on a side; larger images are shrunk to this
_SMALLEST_OVERLAY = 800  # smaller ones are enlarged towards this, so that outlines stay thin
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
    style = {
        "fill": _SVG_COLOUR,
        "fill-opacity": "0.15",
        "fill-rule": "evenodd",
        "stroke": _SVG_COLOUR,
    }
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
    """Draw the outlines on the image, above a legend and a scale bar.

    A stack shows the plane that is asked for, or else the one that has most outlines.
    """
    source, style, planes = contents.source, contents.style, by_plane(contents.regions)
    assert source is not None
    first_plane = Plane.at([0] * (len(contents.shape) - 2))
    plane = style.plane or max(planes, key=lambda plane: len(planes[plane]), default=first_plane)
    stride = math.ceil(max(plane.shape_in(contents.shape)) / _LARGEST_OVERLAY)
    pixels = source.read(plane, np.s_[::stride, ::stride])
    display = display_for(source, style.figure.display)
    plain = Image.fromarray(rendered(pixels, source.rgb, display, style.limits))
    colours, legend = _outline_colours(planes.get(plane, []), contents)
    if len(display) > 1:
        names = style.channel_names or source.channels
        shown = ((name, x) for name, x in zip(names, display, strict=False) if x.visible)
        legend += [LegendEntry(name, x.colours[-1], is_filled=True) for name, x in shown]

    zoom = max(round(_SMALLEST_OVERLAY / max(plain.size)), 1)
    overlay = _outlined(plain, colours, stride, zoom, style.figure.fill_outlines)
    if style.figure.show_ids:
        _write_ids(overlay, list(colours), stride, zoom)
    pixel = source.calibration(plane)
    overlay = with_legend(overlay, legend, pixel.spacing[1] * stride / zoom, pixel.unit)
    # Thin outlines vanish when a picture is shrunk, so the file carries a thumbnail with its own.
    small_zoom = _SMOOTHING * THUMBNAIL_SIDE / max(plain.size)
    small = _outlined(plain, colours, stride, small_zoom, style.figure.fill_outlines)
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


def _outline_colours(
    regions: Sequence[Region], contents: Contents
) -> tuple[dict[Region, str], list[LegendEntry]]:
    """Give each region the style's colour, its class's or its group's, and list their meanings."""
    oldest_first = sorted(contents.regions, key=lambda region: region.label or 0)
    names = [*job_entries(contents.provenance), *(region.group for region in oldest_first)]
    groups, style = list(dict.fromkeys(names)), contents.style
    colours, legend = {}, {}
    for region in regions:
        if region.label is not None and region.label in style.colours:
            colours[region] = style.colours[region.label]
            continue
        place, text = groups.index(region.group), group_title(region.group)
        of_class = contents.class_colours.get((region.group, region.category or ""))
        if of_class and style.shows_classes:
            colours[region] = of_class
            text = f"{region.category} {text}"
        else:
            colours[region] = GROUP_COLOURS[place % len(GROUP_COLOURS)]
        legend[place, text] = LegendEntry(text, colours[region])
    return colours, [*(legend[key] for key in sorted(legend)), *style.legend]


def _outlined(
    plain: Image.Image, colours: dict[Region, str], stride: int, zoom: float, is_filled: bool
) -> Image.Image:
    """Return a picture of every `stride`-th pixel, resized by `zoom` and with outlines on it."""
    size = max(round(plain.width * zoom), 1), max(round(plain.height * zoom), 1)
    picture = plain.resize(size, Image.Resampling.BOX)
    if is_filled:
        blending = ImageDraw.Draw(picture, "RGBA")
        for region, colour in colours.items():
            fill = (*ImageColor.getrgb(colour)[:3], round(255 * FILL_OPACITY))
            blending.polygon(_in_picture(to_path(region), stride, zoom).ravel().tolist(), fill)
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
