"""Outlines to look at, for export only: SVG, and a PNG of the image with them on it."""

import json
import math
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from PIL import Image, ImageDraw, PngImagePlugin

from topotrace.curves.plane import Plane
from topotrace.curves.region import by_plane
from topotrace.curves.rings import closed
from topotrace.io.objects import Contents, objects_of, title

_COLOUR = "#56B4E9"
_LARGEST_OVERLAY = 2048  # pixels on a side; larger images are shrunk to this
_SMALLEST_OVERLAY = 800  # smaller ones are enlarged towards this, so that outlines stay thin
_CONTRAST_PERCENTILES = (0.1, 99.9)
_PENS = (("black", 3), (_COLOUR, 1))  # the dark edge shows a line on any background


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
    """Draw the outlines on the image or, of a stack, on the plane that has most of them."""
    assert contents.source is not None
    planes = by_plane(contents.regions)
    first_plane = Plane.at([0] * (len(contents.shape) - 2))
    plane = max(planes, key=lambda plane: len(planes[plane]), default=first_plane)
    stride = math.ceil(max(plane.shape_in(contents.shape)) / _LARGEST_OVERLAY)
    shown = _for_display(contents.source.read(plane, np.s_[::stride, ::stride]))
    zoom = max(_SMALLEST_OVERLAY // max(shown.shape), 1)
    image = Image.fromarray(shown.repeat(zoom, axis=0).repeat(zoom, axis=1))
    drawing = ImageDraw.Draw(image)
    rings = [ring for region in planes.get(plane, []) for ring in region.rings]
    for colour, width in _PENS:
        for ring in rings:
            points = (closed(ring)[:, ::-1] / stride + 0.5) * zoom
            drawing.line(points.ravel().tolist(), colour, width)
    notes = PngImagePlugin.PngInfo()
    notes.add_text("topotrace", json.dumps(contents.provenance))
    image.save(path, "PNG", pnginfo=notes, compress_level=3)


def _for_display(pixels: np.ndarray) -> np.ndarray:
    """Return 8-bit RGB at full contrast. Any other number of channels than three turns grey."""
    values = np.atleast_3d(pixels).astype(np.float32)
    if values.shape[2] != 3:
        values = values.mean(axis=2, keepdims=True).repeat(3, axis=2)
    sample = values[::2, ::2]
    finite = sample[np.isfinite(sample)]
    low, high = np.percentile(finite, _CONTRAST_PERCENTILES) if finite.size else (0, 1)
    stretched = np.clip(np.nan_to_num(values - low) / ((high - low) or 1), 0, 1)
    return (255 * stretched).astype(np.uint8)
