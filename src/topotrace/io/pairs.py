"""Folders of images with their masks."""

from pathlib import Path

from topotrace.errors import FileError
from topotrace.imaging.normalised import NormalisedImage
from topotrace.io.images import image_files, read_image, read_labels
from topotrace.learning.examples import Example

_MASK_FOLDERS = ("masks", "labels", "truth")
_MASK_ENDINGS = (".labels", "_mask", "_masks", "_label", "_labels", "_segmentation")


def _key(path: Path) -> str:
    stem = path.stem.lower()
    return next((stem.removesuffix(end) for end in _MASK_ENDINGS if stem.endswith(end)), stem)


def paired(images: Path, masks: Path | None = None) -> list[tuple[Path, Path]]:
    """Pair files by stem. With one folder, it holds `images/` beside `masks/`, `labels/` or
    `truth/`, or else each mask lies beside its image, with an ending such as `_mask`."""
    if masks and images.is_file() and masks.is_file():
        return [(images, masks)]
    if masks is None and (images / "images").is_dir():
        masks = next((images / name for name in _MASK_FOLDERS if (images / name).is_dir()), None)
        images = images / "images"
    lefts, rights = image_files(images), image_files(masks or images)
    if masks is None or masks == images:
        rights = [path for path in rights if _key(path) != path.stem.lower()]
        lefts = [path for path in lefts if path not in rights]
    if any(".labels" in path.suffixes for path in lefts):  # a folder of our results
        lefts = [path for path in lefts if ".labels" in path.suffixes]
    by_key = {_key(path): path for path in rights}
    if len(by_key) < len(rights):
        raise FileError(f"Two masks in {masks or images} have the same stem.")
    if missing := [path.name for path in lefts if _key(path) not in by_key]:
        raise FileError(f"No mask of the same stem was found for {', '.join(missing[:5])}.")
    if not lefts:
        raise FileError(f"{images} holds no images.")
    return [(path, by_key[_key(path)]) for path in lefts]


def read_example(image: Path, mask: Path, partial: bool = False) -> Example:
    return Example(NormalisedImage(read_image(image)), read_labels(mask), partial, image.name)
