"""Reading and writing outlines, in the type of file that a path's suffix names."""

import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

from topotrace.curves.region import Region, numbered
from topotrace.errors import FileError
from topotrace.io.file_types import FILE_TYPES
from topotrace.io.files import PathLike, reading, replacing
from topotrace.io.objects import MAX_FILE_BYTES, Contents, Found
from topotrace.io.positions import require_planes, stack_axes
from topotrace.io.readers import is_zarr, refuse_pickle
from topotrace.io.recipes import provenance
from topotrace.io.zarr_labels import read_zarr_labels
from topotrace.metrics.relations import require_distinct_labels
from topotrace.parameters import Recipe


def read_regions(path: PathLike, *, axes: str | None = None) -> list[Region]:
    """Read the outlines of a file.

    Parameters
    ----------
    path : str or Path
        QuPath's `.geojson`, zipped or not, ImageJ's `.roi` or `.zip`, napari's `.csv`, or a label
        image, which may be OME-Zarr.
    axes : str, optional
        The image's axes, such as "TZYX". Slices and frames are matched with them by name, and an
        outline that does not fit is refused. By default, a plane has an index for each of T and Z
        that the file's outlines spread along.

    Returns
    -------
    regions : list of Region
        Each has a label. QuPath's cells and nuclei come in groups of their own, with their
        parents. Lines, points and text are skipped, with a warning that counts them.

    Examples
    --------
    >>> import pathlib, tempfile, topotrace
    >>> triangle = topotrace.Region([(0, 0), (0, 4), (3, 0)], name="corner")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     topotrace.write_regions(pathlib.Path(folder, "a.geojson"), [triangle])
    ...     (region,) = topotrace.read_regions(pathlib.Path(folder, "a.geojson"))
    >>> region.label, region.name, region.area
    (1, 'corner', 6.0)
    """
    found = read_found(path)
    if found.skipped:
        warnings.warn(f"{path}: skipped {found.skipped} entries without an area.", stacklevel=2)
    return found.regions(axes)


def read_found(path: PathLike) -> Found:
    """Read a file's objects, and count its entries that have no area."""
    types = {suffix: each for each in FILE_TYPES.values() if each.read for suffix in each.suffixes}
    with reading(path) as source:
        refuse_pickle(source)
        if source.name in ("zarr.json", ".zattrs"):  # a dialog for files cannot give their folder
            return read_zarr_labels(source.parent)
        if is_zarr(source):
            return read_zarr_labels(source)
        file_type = types.get(source.suffix.lower())
        if file_type is None or file_type.read is None:
            raise FileError(f"{path}: outlines are read from {', '.join(types)}, .zarr.")
        is_image = file_type.read is FILE_TYPES["labels"].read  # whose limit is in pixels
        if not is_image and source.stat().st_size > MAX_FILE_BYTES:
            raise FileError(f"{path} is larger than the limit of {MAX_FILE_BYTES // 10**9} GB.")
        return file_type.read(source)


def write_regions(
    path: PathLike,
    regions: Iterable[Region],
    *,
    shape: Sequence[int] | None = None,
    axes: str | None = None,
    recipe: Recipe | None = None,
) -> None:
    """Write outlines, replacing the file whole or not at all.

    Parameters
    ----------
    path : str or Path
        The suffix chooses the format: `.geojson`, ImageJ's `.zip` or `.roi`, napari's `.csv`, a
        `.tif` of labels, `.svg`, or COCO's `.json`.
    regions : iterable of Region
        Those without a label are numbered in order. No two groups may use the same label. A label
        image gives contested pixels to the earlier region, so write one for each group.
    shape : sequence of int, optional
        The image's shape, which `.tif`, `.svg` and `.json` need.
    axes : str, optional
        The image's axes, such as "TYX", which tell ImageJ and QuPath a frame from a slice. Include
        C if the image has channels, though `shape` has none. By default, a plane's last index is Z
        and the one before it is T.
    recipe : Recipe, optional
        It is recorded where the format has room.

    Examples
    --------
    >>> import pathlib, tempfile, topotrace
    >>> triangle = topotrace.Region([(0, 0), (0, 4), (3, 0)])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     topotrace.write_regions(pathlib.Path(folder, "rois.zip"), [triangle])
    ...     len(topotrace.read_regions(pathlib.Path(folder, "rois.zip")))
    1
    """
    types = {suffix: each for each in FILE_TYPES.values() if each.write for suffix in each.suffixes}
    file_type = types.get(Path(path).suffix.lower())
    if file_type is None or file_type.write is None:
        raise FileError(f"{path}: outlines are written to {', '.join(types)}.")
    if file_type.needs_shape and shape is None:
        raise FileError(f"{path}: this format needs the image's shape.")
    size = () if shape is None else tuple(shape)
    contents = Contents(numbered(regions), provenance(recipe), Path(path).stem, size, axes=axes)
    require_distinct_labels(contents.regions)
    if axes is not None:
        stack = stack_axes(axes)
        if size and len(size) != len(stack) + 2:
            raise FileError(f"{path}: the shape {size} does not have the axes {stack}YX.")
        require_planes(contents.regions, stack, size)
    with replacing(path) as partial:
        file_type.write(partial, contents)
