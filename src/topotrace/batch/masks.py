"""Which of another tool's label images belongs to which image of a batch."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from topotrace.batch.inputs import InputImage
from topotrace.errors import FileError
from topotrace.io.images import image_files
from topotrace.io.names import is_named_as_mask, match_names
from topotrace.io.readers import refuse_pickle


def without_masks(sources: Sequence[Path], masks: Path) -> list[Path]:
    """Leave out of a batch's inputs the masks, which may lie beside their images."""
    if not masks.is_dir():
        raise FileError(f"{masks} is not a folder. Give the folder that holds the masks.")
    inside = {path for path in sources if path.resolve().is_relative_to(masks.resolve())}
    are_beside = len(inside) == len(sources)
    kept = [x for x in sources if x not in inside or (are_beside and not is_named_as_mask(x))]
    if not kept:
        raise FileError(
            f"All the images in {masks} are named as masks. Give the images that they belong to."
        )
    return kept


def find_masks(images: Sequence[InputImage], masks: Path) -> dict[InputImage, Path]:
    """Give each image its mask by their names, if it has one. Subfolders mirror the images'."""
    by_folder = defaultdict(list)
    for image in images:
        by_folder[_folder_for(image.path.parent, masks)].append(image)
    found: dict[InputImage, Path] = {}
    inputs = {image.path.resolve() for image in images}
    for folder, own in by_folder.items():
        files = [file for file in image_files(folder) if file.resolve() not in inputs]
        files = list(filter(is_named_as_mask, files)) or files
        names = {image: _as_named(image) for image in own}
        pairs = match_names(list(names.values()), files) if files else {}
        found |= {image: pairs[name] for image, name in names.items() if name in pairs}
    if not found:
        _require_no_pickles(masks)
        raise FileError(f"No mask in {masks} shares its name with an image.")
    return found


def _as_named(image: InputImage) -> Path:
    """Return the path that an image would have as a file of its own."""
    stem = ((image.name or image.path.stem) + image.ending).replace("/", "_")
    return image.path.with_name(stem + image.path.suffix)


def _folder_for(images: Path, masks: Path) -> Path:
    """Return the subfolder of `masks` whose path ends most like that of the images."""
    parts = images.resolve().parts[1:]
    folders = (masks.joinpath(*parts[start:]) for start in range(len(parts)))
    return next((folder for folder in folders if folder.is_dir()), masks)


def _require_no_pickles(folder: Path) -> None:
    for path in folder.rglob("*_seg.npy"):
        refuse_pickle(path)
