"""Folders of images with their masks."""

from pathlib import Path

from topotrace.errors import FileError
from topotrace.io.images import image_files, read_image, read_labels
from topotrace.learning.examples import Example

_MASK_FOLDERS = ("masks", "labels", "truth")
_MASK_ENDINGS = (".labels", "_mask", "_masks", "_label", "_labels", "_segmentation")


def _key(path: Path) -> str:
    stem = path.stem.lower()
    return next((stem.removesuffix(end) for end in _MASK_ENDINGS if stem.endswith(end)), stem)


def paired(images: Path, masks: Path | None = None) -> list[tuple[Path, Path]]:
    """Pair images and masks by stem.

    A single folder holds `images/` beside `masks/`, `labels/` or `truth/`, or else each mask lies
    beside its image, with an ending such as `_mask`.
    """
    if masks and images.is_file() and masks.is_file():
        return [(images, masks)]
    if masks is None and (images / "images").is_dir():
        masks = next((images / name for name in _MASK_FOLDERS if (images / name).is_dir()), None)
        images = images / "images"
    image_paths, mask_paths = image_files(images), image_files(masks or images)
    if masks is None or masks == images:
        mask_paths = [path for path in mask_paths if _key(path) != path.stem.lower()]
        image_paths = [path for path in image_paths if path not in mask_paths]
    if any(".labels" in path.suffixes for path in image_paths):  # a folder of our results
        image_paths = [path for path in image_paths if ".labels" in path.suffixes]
    by_key = {_key(path): path for path in mask_paths}
    # A result's further groups, as in `a.nuclei.labels.tif`, count only if they have a truth.
    keys = set(map(_key, image_paths))
    image_paths = [
        path
        for path in image_paths
        if _key(path) in by_key
        or ".labels" not in path.suffixes
        or _key(path).rpartition(".")[0] not in keys
    ]
    if len(by_key) < len(mask_paths):
        raise FileError(f"Two masks in {masks or images} have the same stem.")
    if missing := [path.name for path in image_paths if _key(path) not in by_key]:
        raise FileError(f"No mask of the same stem was found for {', '.join(missing[:5])}.")
    if not image_paths:
        raise FileError(f"{images} holds no images.")
    return [(path, by_key[_key(path)]) for path in image_paths]


def read_example(image: Path, mask: Path, partial: bool = False) -> Example:
    """Read an image and its mask for training."""
    return Example(read_image(image), read_labels(mask), partial, image.name)
