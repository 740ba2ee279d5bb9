"""Outlines to look at, for export only: SVG, and a PNG of the image with them on it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from PIL import Image, ImageDraw, PngImagePlugin

from topotrace.curves.region import Region
from topotrace.curves.rings import closed
from topotrace.io.objects import objects_of, title

_COLOUR = "#56B4E9"
OVERLAY_SIDE = 2048  # larger images are shrunk to this


def write_svg(path: Path, regions: Sequence[Region], shape: Sequence[int], provenance: Any) -> None:
    height, width = map(str, shape[-2:])
    root = ElementTree.Element(
        "svg",
        xmlns="http://www.w3.org/2000/svg",
        width=width,
        height=height,
        viewBox=f"0 0 {width} {height}",
    )
    ElementTree.SubElement(root, "metadata").text = json.dumps(provenance)
    style = {"fill": _COLOUR, "fill-opacity": "0.15", "fill-rule": "evenodd", "stroke": _COLOUR}
    groups: dict[tuple[int, ...], ElementTree.Element] = {}
    for pieces in objects_of(regions):
        plane = pieces[0].plane
        if plane not in groups:
            groups[plane] = ElementTree.SubElement(
                root, "g", style, id="-".join(["plane", *map(str, plane)])
            )
        rings = [ring + 0.5 for piece in pieces for ring in piece.rings]
        moves = "".join("M" + " ".join(f"{x:.3f},{y:.3f}" for y, x in ring) + "Z" for ring in rings)
        outline = ElementTree.SubElement(groups[plane], "path", d=moves)
        # XML has no way to write control characters.
        ElementTree.SubElement(outline, "title").text = "".join(
            c if c.isprintable() else " " for c in title(pieces[0])
        )
    ElementTree.ElementTree(root).write(path, "utf-8", xml_declaration=True)


def write_overlay(
    path: Path, regions: Sequence[Region], pixels: np.ndarray, stride: int, provenance: Any
) -> None:
    """`pixels` is every `stride`th pixel of the plane."""
    values = np.atleast_3d(pixels).astype(np.float32)
    values = values if values.shape[2] == 3 else values.mean(axis=2, keepdims=True).repeat(3, 2)
    finite = values[::2, ::2][np.isfinite(values[::2, ::2])]
    low, high = np.percentile(finite, [0.1, 99.9]) if finite.size else (0, 1)
    shown = np.clip(np.nan_to_num(values - low) / ((high - low) or 1), 0, 1)
    zoom = max(800 // max(shown.shape), 1)  # so that thin outlines on small images stay thin
    image = Image.fromarray((255 * shown).astype(np.uint8).repeat(zoom, 0).repeat(zoom, 1))
    pen = ImageDraw.Draw(image)
    for colour, width in (("black", 3), (_COLOUR, 1)):
        for ring in (ring for region in regions for ring in region.rings):
            points = (closed(ring)[:, ::-1] / stride + 0.5) * zoom
            pen.line(points.ravel().tolist(), colour, width)
    notes = PngImagePlugin.PngInfo()
    notes.add_text("topotrace", json.dumps(provenance))
    image.save(path, "PNG", pnginfo=notes, compress_level=3)
