"""Folders of images with their masks."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from topotrace.errors import FileError, TopoTraceError
from topotrace.imaging.channels import ChannelView
from topotrace.io.files import reading
from topotrace.io.images import image_files, open_image, read_image
from topotrace.io.masks import looks_like_mask, read_labels
from topotrace.io.names import IMAGE_WORDS, MASK_WORDS, listed, match_names, subject_of, words_of
from topotrace.io.readers import is_zarr
from topotrace.io.readers.stored import UPRIGHT
from topotrace.learning.alignment import require_aligned
from topotrace.learning.examples import Example

_USUAL_MASK_FOLDERS = ("masks", "labels", "truth")  # beside `images`, the first of these wins


def paired(images: Path, masks: Path | None = None) -> list[tuple[Path, Path]]:
    """Pair each image with its mask, by what their names share.

    A single folder holds both side by side, or holds a folder of masks.
    """
    if masks and images.is_file() and masks.is_file():
        return [(images, masks)]
    if masks is None:
        images, masks = _folders_in(images)
    image_paths = image_files(images)
    if not image_paths:
        raise FileError(f"{images} holds no images.")
    if masks.resolve() == images.resolve():
        image_paths, mask_paths = _images_and_masks(image_paths)
    else:
        mask_paths = image_files(masks)
        image_paths = _results_among(image_paths, mask_paths) or image_paths
    pairs = match_names(image_paths, mask_paths)
    if missing := [path for path in image_paths if path not in pairs]:
        raise FileError(f"No mask in {masks} shares its name with {listed(missing)}.")
    return [(path, pairs[path]) for path in image_paths]


def read_examples(
    pairs: Sequence[tuple[Path, Path]], partial: bool = False, channels: Sequence[str] = ()
) -> list[Example]:
    """Read images and their masks for training, and refuse a mask that misses its image."""
    examples = [_read_pair(image, mask, partial, channels) for image, mask in pairs]
    require_aligned(examples)
    return examples


def read_example(image: Path, mask: Path, partial: bool = False) -> Example:
    """Read one image and its mask. Only several together can show that masks were swapped."""
    return read_examples([(image, mask)], partial)[0]


def _read_pair(image: Path, mask: Path, partial: bool, channels: Sequence[str]) -> Example:
    labels = read_labels(mask)
    if set(labels.shape[:-2]) == {1}:
        labels = labels.reshape(labels.shape[-2:])
    if (labels == np.iinfo(np.uint8).max).all():
        raise FileError(f"{mask} is all white. If it shows no object, make it black.")
    picture = read_image(image, channels=channels)
    opened = open_image(image)
    names = ChannelView(opened, chosen=channels).channels
    if opened.orientation == UPRIGHT:
        return Example(picture, labels, partial, image.name, channel_names=names)
    try:
        example = Example(picture, labels, partial, image.name, channel_names=names)
        require_aligned([example])
    except TopoTraceError as error:
        raise FileError(
            f"{error} The photo has an orientation tag, so the mask may have been drawn on a "
            "turned view. Save the photo as you saw it, as a PNG."
        ) from error
    return example


def _results_among(paths: list[Path], truths: list[Path]) -> list[Path]:
    """Return the label images in a folder of our results.

    Further groups, as in `a.nuclei.labels.tif`, count only if they have a truth.
    """
    results = {path.name.rpartition(".labels.")[0]: path for path in paths}
    results.pop("", None)
    true_subjects = set(map(subject_of, truths))
    return [
        path
        for stem, path in results.items()
        if stem.rpartition(".")[0] not in results or subject_of(path) in true_subjects
    ]


def _folders_in(folder: Path) -> tuple[Path, Path]:
    """Find the folder of the images and that of the masks, which may be the same."""
    with reading(folder):
        inner = [
            path
            for path in sorted(folder.iterdir())
            if path.is_dir() and not path.name.startswith(".") and not is_zarr(path)
        ]
    inner = [path for path in inner if image_files(path)]
    if folder / "images" in inner:
        for name in _USUAL_MASK_FOLDERS:
            if folder / name in inner:
                return folder / "images", folder / name
    masks = [path for path in inner if MASK_WORDS.intersection(words_of(path.name))]
    others = [path for path in inner if path not in masks]
    images = [path for path in others if IMAGE_WORDS.intersection(words_of(path.name))]
    if not images and (loose := image_files(folder)):
        if not masks or _named_as_masks(loose):
            return folder, folder
        images = [folder]
    if len(inner) <= 1 and not (images and masks):
        only = inner[0] if inner else folder
        return only, only
    masks = masks or [
        path for path in inner if path not in images and looks_like_mask(image_files(path)[0])
    ]
    images = images or [path for path in inner if path not in masks]
    if len(images) != 1 or len(masks) != 1:
        raise FileError(
            f"It is unclear which of {listed(inner)} in {folder} hold the images and the masks. "
            "Name those two images and masks."
        )
    return images[0], masks[0]


def _named_as_masks(paths: list[Path]) -> list[Path]:
    words = [MASK_WORDS.intersection(words_of(path.stem)) for path in paths]
    in_all = frozenset.intersection(*words)
    return [path for path, own in zip(paths, words, strict=True) if own - in_all]


def _images_and_masks(paths: list[Path]) -> tuple[list[Path], list[Path]]:
    """Tell the masks in one folder from the images: by their names, or else by their pixels."""
    masks = set(_named_as_masks(paths) or filter(looks_like_mask, paths))
    if len(masks) in (0, len(paths)):
        raise FileError(
            f"No masks could be told from the images in {paths[0].parent}. Put the word mask in "
            "their names, or put them in a folder named masks."
        )
    return [path for path in paths if path not in masks], sorted(masks)
