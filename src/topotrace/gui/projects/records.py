"""These functions turn an image's layers into its record in a project, and back."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from napari.layers import Image
from napari.utils.colormaps import AVAILABLE_COLORMAPS

from topotrace.errors import FileError
from topotrace.gui.canvas.coordinates import own_units, placement
from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.canvas.layer_source import (
    CHANNEL,
    IMAGE_NAME,
    ORIGIN,
    PATIENT_SPACE,
    SIGNIFICANT_BITS,
    STAND_IN,
    claimed_origin,
    finest_level,
)
from topotrace.gui.projects import origins
from topotrace.gui.projects.origins import Pixels
from topotrace.imaging.fingerprint import has_fingerprint, size_of
from topotrace.io.files import reading
from topotrace.workspace.project import ImageRecord, LayerRecord, Origin

CheckedOrigins = WeakKeyDictionary[Image, tuple[Origin, bool]]  # as `checked_origin` gave them


@dataclass(frozen=True)
class StandIn:
    """What a blank layer knows of the image that it stands in for."""

    record: ImageRecord
    reason: str
    changed: list[Pixels] | None = None  # what the files hold now, if that has the right shape


def snapshot(
    view: ImageView, most_bytes: float, checked: CheckedOrigins
) -> Callable[[], ImageRecord]:
    """Take the work as it is now. The function that is returned adds the image, in a worker.

    Pixels that cannot be read again are stored, if they take at most `most_bytes`.
    """
    place: dict[str, Any] = {
        name: np.asarray(value).tolist()
        for name, value in placement(view.image).items()
        if name != "units"
    }
    place["units"] = [str(unit) for unit in own_units(view.image)]
    document = view.document
    axes = view.source.axes_record() if view.source.frame_times else view.source.described
    record = ImageRecord(view.source.shape, (), document.work, place, document.proposed, axes)
    if view.source.is_stand_in:
        return lambda: replace(record, layers=view.image.metadata[STAND_IN].record.layers)
    layers = {
        x: LayerRecord(x.name, claimed_origin(x), None, _display(x)) for x in view.source.layers
    }
    share = most_bytes / len(layers)
    return lambda: replace(
        record, layers=tuple(_completed(known, x, share, checked) for x, known in layers.items())
    )


def is_of(record: ImageRecord, view: ImageView) -> bool:
    """Say whether a view shows the record's image, in names and pixels."""
    layers = view.source.layers
    if view.source.is_stand_in or view.source.shape != record.shape:
        return False
    if [layer.name for layer in layers] != [layer.name for layer in record.layers]:
        return False
    return all(map(_is_same_layer, record.layers, layers))


def read_pixels(record: ImageRecord) -> list[Pixels] | StandIn:
    """Return the very pixels that were outlined, or else say why they are not to be had."""
    read = cache(lambda files, reader: origins.read_again(Origin(files, reader), record.shape))
    found: list[Pixels] = []
    differing = None
    for layer in record.layers:
        origin = layer.origin
        if layer.pixels is not None:
            found.append(Pixels([layer.pixels]))
            continue
        if not origin.files:
            return StandIn(record, f"{layer.name} had no file, and was too large to store.")
        if absent := [path for path in origin.files if not path.exists()]:
            return StandIn(record, f"{absent[0]} was not found.")
        try:
            choices = read(origin.files, origin.reader)
            same = origins.matching(origin, choices) if origin.fingerprint else None
        except FileError as error:
            return StandIn(record, str(error))
        named = [each for each in choices if each.name == layer.name] or choices
        if not origin.fingerprint and len(named) == 1:  # format 1 has no fingerprints
            same = named[0]
        if same is None:
            differing = f"{origin.files[0].name} differs from the image that was outlined."
            if not named:
                return StandIn(record, differing)
        found.append(same or named[0])
    return StandIn(record, differing, found) if differing else found


def make_layers(record: ImageRecord, pixels: list[Pixels] | StandIn) -> list[Image]:
    if isinstance(pixels, StandIn):
        blank = np.broadcast_to(np.uint8(0), record.shape)
        metadata = {ORIGIN: record.layers[0].origin, STAND_IN: pixels}
        options = {"rgb": False, "contrast_limits": (0, 1), **record.placement}
        return [Image(blank, name=record.name, metadata=metadata, **options)]
    return [
        Image(
            each.data,
            name=layer.name,
            rgb=len(each.levels[0].shape) > len(record.shape),
            metadata={
                ORIGIN: layer.origin,
                PATIENT_SPACE: each.patient_space,
                **layer.display.get("metadata", {}),
            },
            **_known_display(layer.display),
            **record.placement,
        )
        for layer, each in zip(record.layers, pixels, strict=True)
    ]


def restore(view: ImageView, record: ImageRecord) -> None:
    """Put a record's work on a view. That can be undone, so opening loses nothing."""
    if record.axes:
        view.source.describe(record.axes)
    view.document.commit(record.work)
    view.document.propose(record.proposed)


def _completed(
    record: LayerRecord, layer: Image, most_bytes: float, checked: CheckedOrigins
) -> LayerRecord:
    pixels = finest_level(layer)
    try:
        with reading(record.name):
            if (known := checked.get(layer)) is None:
                known = checked[layer] = origins.checked_origin(record.origin, pixels)
            origin, readable = known
            stored = not readable and size_of(pixels) <= most_bytes
            return replace(record, origin=origin, pixels=np.asarray(pixels) if stored else None)
    except FileError:  # a lazy image whose disk is gone must not keep the work from being saved
        checked[layer] = (record.origin, False)
        return record


def _is_same_layer(record: LayerRecord, layer: Image) -> bool:
    if record.origin.fingerprint:
        return has_fingerprint(finest_level(layer), record.origin.fingerprint)
    if record.pixels is not None:
        return np.array_equal(record.pixels, finest_level(layer), equal_nan=True)
    return claimed_origin(layer).files == record.origin.files


def _display(layer: Image) -> dict[str, Any]:
    limits = [float(limit) for limit in layer.contrast_limits]
    kept = (IMAGE_NAME, CHANNEL, SIGNIFICANT_BITS)
    metadata = {key: layer.metadata[key] for key in kept if key in layer.metadata}
    look = {"colormap": layer.colormap.name, "blending": layer.blending, "contrast_limits": limits}
    return look | {"metadata": metadata}


def _known_display(display: dict[str, Any]) -> dict[str, Any]:
    """Leave out a colour map that a plugin or a script had added to napari."""
    is_known = display.get("colormap") in AVAILABLE_COLORMAPS
    left_out = {"metadata"} if is_known else {"metadata", "colormap"}
    return {name: value for name, value in display.items() if name not in left_out}
