"""A slide's label and overview, which are no specimen and may show a patient's name."""

from xml.etree import ElementTree

from tifffile import TiffFile

_SLIDE_PHOTOS = ("label", "macro", "overview")
_REDUCED_COPIES = ("thumbnail", "map", "probability")  # these follow the image that they show


def previews(file: TiffFile) -> set[int]:
    """Return the numbers of the series that are labels, overviews or reduced copies."""
    found = _leica_overviews(file) if file.is_scn else set()
    for number, series in enumerate(file.series):
        name = "" if file.is_shaped else series.name.lower().removesuffix(" image")
        is_copy = name in _REDUCED_COPIES or series.keyframe.is_reduced
        if (name in _SLIDE_PHOTOS and len(file.series) > 1) or (is_copy and number > 0):
            found.add(number)
    return found


def _leica_overviews(file: TiffFile) -> set[int]:
    """An overview has no telling name, but its view spans the whole collection."""
    pages = set()
    for collection in ElementTree.fromstring(file.pages.first.description).findall("{*}collection"):
        for image in collection.findall("{*}image"):
            view = image.find("{*}view")
            if view is not None and all(
                view.get(x) == collection.get(x) for x in ("sizeX", "sizeY")
            ):
                pages |= {int(x.attrib["ifd"]) for x in image.findall("{*}pixels/{*}dimension")}
    return {number for number, series in enumerate(file.series) if series.keyframe.index in pages}
