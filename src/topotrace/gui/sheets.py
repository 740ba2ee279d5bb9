"""Between an image's layers and a sheet of a project."""

from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Image
from napari.viewer import ViewerModel

from topotrace.gui.image_view import ImageView
from topotrace.gui.planes import data_shape, placement
from topotrace.workspace.project import Sheet


def source_of(image: Image) -> Path | None:
    return Path(image.source.path).resolve() if image.source.path else None


def sheet_of(view: ImageView, most_bytes: float) -> Sheet:
    """An image without a file is kept in the sheet, up to a size."""
    image, source = view.image, source_of(view.image)
    embedded = (
        source is None and isinstance(image.data, np.ndarray) and image.data.nbytes <= most_bytes
    )
    place: dict[str, Any] = {
        name: np.asarray(value).tolist()
        for name, value in placement(image).items()
        if name != "units"
    }
    return Sheet(
        name=image.name,
        shape=data_shape(image),
        work=view.document.work,
        source=source,
        pixels=image.data if embedded else None,
        placement=place | {"units": [str(unit) for unit in image.units]},
        proposed=view.document.proposed,
        boxes=view.marks.enclosures(),
        strokes=view.marks.marked_pixels(),
    )


def is_of(sheet: Sheet, image: Image) -> bool:
    """The channels of one file are told apart by their names."""
    if data_shape(image) != sheet.shape or source_of(image) != sheet.source:
        return False
    if sheet.pixels is not None and not np.array_equal(sheet.pixels, image.data, equal_nan=True):
        return False
    return image.name == sheet.name


def image_for(viewer: ViewerModel, sheet: Sheet, images: list[Image]) -> tuple[Image, bool]:
    """The sheet's image, opened if need be; or a blank one, so that the work still opens."""
    image = next((image for image in images if is_of(sheet, image)), None)
    if image is not None:
        return image, True
    found = True
    if sheet.pixels is not None:
        image = viewer.add_image(sheet.pixels, rgb=sheet.pixels.ndim > len(sheet.shape))
    elif sheet.source and sheet.source.exists():
        opened = [
            x
            for x in viewer.open(sheet.source)
            if isinstance(x, Image) and data_shape(x) == sheet.shape
        ]
        image = next((x for x in opened if x.name == sheet.name), opened[0] if opened else None)
    if image is None:
        blank = np.broadcast_to(np.uint8(0), sheet.shape)
        image, found = viewer.add_image(blank, rgb=False, contrast_limits=(0, 1)), False
    image.name = sheet.name
    for name, value in sheet.placement.items():
        setattr(image, name, value if name in ("units", "axis_labels") else np.array(value))
    return image, found


def restore(view: ImageView, sheet: Sheet) -> None:
    """As one step that can be undone, so that opening never loses what was there."""
    view.document.commit(sheet.work)
    view.document.propose(sheet.proposed)
    view.marks.restore(sheet.strokes, sheet.boxes)
