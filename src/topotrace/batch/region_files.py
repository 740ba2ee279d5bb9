"""The files that hold each image's drawn regions."""

from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import shapely

from topotrace.batch.ownership import digest_of
from topotrace.curves.overlap import polygons_in
from topotrace.curves.region import Region
from topotrace.errors import FileError
from topotrace.imaging.source import ImageSource
from topotrace.io.files import reading
from topotrace.io.recipes import unpack_job
from topotrace.io.regions import read_found
from topotrace.jobs.groups import Groups
from topotrace.jobs.regions import by_group
from topotrace.words import group_title

_OUTLINES = (".geojson", ".rois.zip", ".zip", ".roi")
_MASKS = (".labels.tif", ".tif", ".tiff", ".png")  # not beside the images, which have such names


def stems_of(image: Path) -> list[str]:
    """List what the name of a file of an image's regions may begin with."""
    return [image.stem, image.stem.removesuffix(".ome").removesuffix(".nii")]


def region_files(groups: Groups, image: Path | None, stems: Sequence[str]) -> dict[str, Path]:
    """Find an image's file for each group of drawn regions, or raise an error that names it.

    The file's name begins with one of the `stems`.
    """
    return {
        name: _file_for(name, group.recipe.region.region_files, image, stems)
        for name, group in groups.items()
        if name and group.recipe.region.region_source == "drawn"
    }


def region_digests(groups: Groups, image: Path, stems: Sequence[str]) -> dict[str, str | None]:
    """Return what a result records of its regions' files, so that a run notices a change."""
    return {name: digest_of(path) for name, path in region_files(groups, image, stems).items()}


def read_drawn(
    groups: Groups, source: ImageSource, image: Path | None, stems: Sequence[str]
) -> dict[str | None, list[Region]]:
    """Read an image's drawn regions, by group."""
    return {
        name: read_region_file(
            path, name, source, is_chosen=groups[name].recipe.region.region_files is not None
        )
        for name, path in region_files(groups, image, stems).items()
    }


def read_region_file(path: Path, name: str, source: ImageSource, is_chosen: bool) -> list[Region]:
    """Read the outlines of a file that are the regions of a group.

    An export that merely lies beside the image must have a group of that name, since its other
    outlines are objects.
    """
    found = read_found(path)
    with reading(path):
        groups = by_group(found.regions_on(source, source.planes()[0]))
        recorded = unpack_job(found.provenance) if found.provenance.get("recipe") else {}
    of_regions = [other for other, group in recorded.items() if group.holds_regions]
    if name in groups or name in recorded:
        regions = groups.get(name, [])
    elif is_chosen and len(of_regions) == 1:
        regions = groups.get(of_regions[0], [])
    elif len(groups) <= 1 and (is_chosen or not recorded):
        regions = next(iter(groups.values()), [])
    elif None in groups and not recorded:  # QuPath's annotations, beside its cells
        regions = groups[None]
    else:
        held = ", ".join(group_title(each) for each in groups) or "no outlines"
        raise FileError(f"{path} has no group of regions called {name}. It has: {held}.")
    # What lies beyond the frame would count in a region's area, and lower its density.
    frame = shapely.box(-0.5, -0.5, source.shape[-2] - 0.5, source.shape[-1] - 0.5)
    clipped = [x.shaped(part) for x in regions for part in polygons_in(frame & x.polygon)]
    if regions and not clipped:
        raise FileError(f"The regions of {path} lie outside the image.")
    return [region.with_attributes(group=None, parent=None, doubt=None) for region in clipped]


def _file_for(name: str, place: str | None, image: Path | None, stems: Sequence[str]) -> Path:
    if place and Path(place).is_file():
        return Path(place)
    if image is None:
        raise FileError(f"For an array, region_files must name one file of the regions {name}.")
    endings = _OUTLINES + (_MASKS if place else ())
    for folder in _folders(Path(place), image) if place else [image.parent]:
        names = map("".join, product(stems, (f".{name}", ""), endings))
        for path in (folder / each for each in names):
            if path.is_file() and not (image.exists() and path.samefile(image)):
                return path
    raise FileError(
        f"There is no {stems[0]}.geojson, .zip or .roi in {place or image.parent} with the regions "
        f"{name}. Draw them on this image, and export them there."
    )


def _folders(root: Path, image: Path) -> Iterator[Path]:
    """Yield the subfolders of the root that mirror the image's folders, the deepest first."""
    parts = image.absolute().parent.parts[1:]
    for start in range(len(parts) + 1):
        if (folder := root.joinpath(*parts[start:])).is_dir():
            yield folder
