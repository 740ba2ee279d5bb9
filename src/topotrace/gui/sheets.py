"""Between an image's layers and a sheet of a project."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from napari.layers import Image
from napari.viewer import ViewerModel

from topotrace.errors import FileError
from topotrace.gui import origins
from topotrace.gui.image_view import ImageView
from topotrace.gui.origins import ORIGIN, Pixels
from topotrace.gui.planes import STAND_IN, data_shape, is_stand_in, placement
from topotrace.imaging.fingerprint import has_fingerprint, size_of
from topotrace.io.files import reading
from topotrace.workspace.project import Origin, Sheet

Checked = WeakKeyDictionary[Image, tuple[Origin, bool]]  # as `checked_origin` gave them


@dataclass(frozen=True)
class StandIn:
    """What a blank layer knows of the image that it stands in for."""

    record: Sheet
    reason: str
    changed: Pixels | None = None  # what the file holds now, if that has the right shape


def snapshot(view: ImageView, most_bytes: float, checked: Checked) -> Callable[[], Sheet]:
    """Take the work as it is now. The function that is returned adds the image, in a worker.

    Pixels that cannot be read again are stored, if they take at most `most_bytes`.
    """
    image = view.image
    claimed, pixels = origins.claimed_origin(image), origins.finest(image)
    place: dict[str, Any] = {
        name: np.asarray(value).tolist()
        for name, value in placement(image).items()
        if name != "units"
    }
    sheet = Sheet(
        name=image.name,
        shape=data_shape(image),
        work=view.document.work,
        origin=claimed,
        placement=place | {"units": [str(unit) for unit in image.units]},
        proposed=view.document.proposed,
        boxes=view.marks.enclosures(),
        strokes=view.marks.marked_pixels(),
    )

    def with_image() -> Sheet:
        if is_stand_in(image):
            return sheet
        try:
            with reading(image.name):
                if (known := checked.get(image)) is None:
                    known = checked[image] = origins.checked_origin(claimed, pixels)
                origin, readable = known
                stored = not readable and size_of(pixels) <= most_bytes
                return replace(sheet, origin=origin, pixels=np.asarray(pixels) if stored else None)
        except FileError:  # a lazy image whose disk is gone must not keep the work from being saved
            checked[image] = (claimed, False)
            return sheet

    return with_image


def is_of(sheet: Sheet, image: Image) -> bool:
    """Say whether a layer is the sheet's image, in name and pixels."""
    if is_stand_in(image) or (image.name, data_shape(image)) != (sheet.name, sheet.shape):
        return False
    if sheet.origin.fingerprint:
        return has_fingerprint(origins.finest(image), sheet.origin.fingerprint)
    if sheet.pixels is not None:
        return np.array_equal(sheet.pixels, origins.finest(image), equal_nan=True)
    return origins.claimed_origin(image).files == sheet.origin.files


def pixels_of(sheet: Sheet) -> Pixels | StandIn:
    """Return the very pixels that were outlined, or else say why they are not to be had."""
    origin = sheet.origin
    if sheet.pixels is not None:
        return Pixels([sheet.pixels])
    if not origin.files:
        return StandIn(sheet, f"{sheet.name} had no file, and was too large to store.")
    if absent := [path for path in origin.files if not path.exists()]:
        return StandIn(sheet, f"{absent[0]} was not found.")
    try:
        found = origins.read_again(origin, sheet.shape)
        same = origins.matching(origin, found) if origin.fingerprint else None
    except FileError as error:
        return StandIn(sheet, str(error))
    likeliest = next((each for each in found if each.name == sheet.name), next(iter(found), None))
    if not origin.fingerprint:  # format 1 has none
        same = likeliest
    if same:
        return same
    reason = f"{origin.files[0].name} differs from the image that was outlined."
    return StandIn(sheet, reason, likeliest)


def add_image(viewer: ViewerModel, sheet: Sheet, pixels: Pixels | StandIn) -> Image:
    if isinstance(pixels, StandIn):
        data = np.broadcast_to(np.uint8(0), sheet.shape)
        options = {"rgb": False, "contrast_limits": (0, 1)}
        metadata = {ORIGIN: sheet.origin, STAND_IN: pixels}
    else:
        data, options = pixels.data, {"rgb": len(pixels.levels[0].shape) > len(sheet.shape)}
        metadata = {ORIGIN: sheet.origin}
    return viewer.add_image(data, name=sheet.name, metadata=metadata, **options, **sheet.placement)


def restore(view: ImageView, sheet: Sheet) -> None:
    """As one step that can be undone, so that opening never loses what was there."""
    view.document.commit(sheet.work)
    view.document.propose(sheet.proposed)
    view.marks.restore(sheet.strokes, sheet.boxes)
