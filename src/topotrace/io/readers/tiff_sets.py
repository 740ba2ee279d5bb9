"""TIFF images that span several files, and the files and planes that they lack.

tifffile joins the files of OME-TIFF and Micro-Manager, but gives zeros for whatever is missing.
"""

from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from tifffile import TiffFile, TiffPageSeries

from topotrace.errors import FileError
from topotrace.words import some_names

_WITHIN_PAGE = "YXS"


def open_set(path: Path) -> TiffFile:
    """Open a file with the OME-XML that describes it, which may be in another file."""
    described = _metadata_file(path)
    if described is None:
        return TiffFile(path)
    if not described.is_file():
        raise missing_error(path, [described.name])
    if described.suffix.lower() == ".ome":
        return TiffFile(path, omexml=described.read_text(encoding="utf-8-sig"))
    return TiffFile(described)


def set_files(path: Path) -> list[Path]:
    """List the files that are opened with this one, and those that it names and are missing."""
    described = _metadata_file(path)
    with open_set(path) as file:
        files = {path, described or path, Path(file.filehandle.path)}
        files.update(*(named for _, named in ome_images(file)))
        if file.is_mmstack or file.is_ndtiff:
            parents = {page.parent for series in file.series for page in series.pages if page}
            files.update(Path(parent.filehandle.path) for parent in parents)
    return sorted(files)


def ome_images(file: TiffFile) -> list[tuple[ElementTree.Element, set[Path]]]:
    """Return the `Pixels` of each OME image that has any, with the files that hold them."""
    root, own = _ome_root(file), Path(file.filehandle.path)
    if root is None:
        return []

    def holder(data: ElementTree.Element) -> Path:
        uuid = data.find("{*}UUID")
        if uuid is None or uuid.text == root.get("UUID"):
            return own
        return own.parent / uuid.get("FileName", own.name)

    images = [
        (pixels, {holder(data) for data in pixels.findall("{*}TiffData")})
        for pixels in root.findall("{*}Image/{*}Pixels")
    ]
    named = {path for _, files in images for path in files}
    if len(named) == 1:  # no set, whatever the file is now called
        return [(pixels, {own}) for pixels, files in images if files]
    return [(pixels, files) for pixels, files in images if files]


def files_of_absent_images(file: TiffFile) -> list[Path]:
    """List the files of images that are missing altogether. Refuse one that is there in part."""
    absent: set[Path] = set()
    for _, files in ome_images(file):
        missing = {path for path in files if not path.is_file()}
        if missing and missing != files:
            raise missing_error(Path(file.filehandle.path), [each.name for each in missing])
        absent |= missing
    return sorted(absent)


def missing_error(path: Path, missing: Iterable[str]) -> FileError:
    names = some_names(sorted(missing))
    return FileError(
        f"{path} is one of a set of files, which lacks {names}. "
        "Put them all in one folder, under the names that they were saved with."
    )


def stored_planes(series: TiffPageSeries) -> np.ndarray:
    """Mark the planes that the files hold. The result has the series' axes, of 1 within a page."""
    sizes = zip(series.axes, series.shape, strict=True)
    shape = [1 if axis in _WITHIN_PAGE else size for axis, size in sizes]
    if series.kind not in ("ome", "mmstack", "ndtiff") or len(series.pages) != np.prod(shape):
        return np.ones(shape, bool)
    return np.reshape([page is not None and page.offset > 0 for page in series.pages], shape)


def whole_frames(name: str, planes: np.ndarray, axes: str) -> int | None:
    """Count the whole frames of a film that was stopped early. Refuse any other lack of planes."""
    if planes.all():
        return None
    if "T" in axes:
        frames = np.moveaxis(planes, axes.index("T"), 0)
        count = int(frames.reshape(len(frames), -1).all(axis=1).argmin())
        if count and not frames[count + 1 :].any():
            return count
    raise FileError(
        f"{name} lacks {np.count_nonzero(~planes)} of its {planes.size} planes. "
        "A file of its set may be missing or cut short."
    )


def _metadata_file(path: Path) -> Path | None:
    with TiffFile(path) as file:
        root = None if file.is_mmstack else _ome_root(file)
    pointer = None if root is None else root.find("{*}BinaryOnly")
    return None if pointer is None else path.parent / pointer.attrib["MetadataFile"]


def _ome_root(file: TiffFile) -> ElementTree.Element | None:
    try:
        return ElementTree.fromstring(file.ome_metadata or "")
    except ElementTree.ParseError:  # tifffile then reads the pages as those of a plain file
        return None
