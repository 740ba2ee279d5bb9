"""Which image and which mask belong together, going by what their names share."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from pathlib import Path

from topotrace.errors import FileError

Words = tuple[str, ...]

# These say what a file is, not what it shows. Names pair without them too.
MASK_WORDS = frozenset(
    {"mask", "masks", "label", "labels", "seg", "segmentation", "segmentations"}
    | {"gt", "truth", "groundtruth", "annotation", "annotations"}
)
IMAGE_WORDS = frozenset({"image", "images", "img", "imgs", "raw"})
_ROLE_WORDS = MASK_WORDS | IMAGE_WORDS | {"cp", "ome", "nii", "tif", "tiff", "png", "jpg"}
_MAX_NAMED = 5  # files in a message


def words_of(name: str) -> Words:
    """Split a name into whole words and whole numbers, so that well1 is no part of well10."""
    name = unicodedata.normalize("NFC", name).casefold()
    name = re.sub(r"(masks?|labels?|images?)(?![^\W\d_])", r" \1", name)
    return tuple(re.findall(r"\d+|[^\d\s_.,()\[\]-]+", name))


def subject_of(path: Path) -> Words:
    """Return the words of a file's name that say what it shows."""
    return tuple(word for word in words_of(path.stem) if word not in _ROLE_WORDS)


def is_named_as_mask(path: Path) -> bool:
    """Tell whether a file's name has a word such as mask or labels."""
    return not MASK_WORDS.isdisjoint(words_of(path.stem))


def listed(paths: Sequence[Path]) -> str:
    """Return the first few names, for a message."""
    names = ", ".join(path.name for path in paths[:_MAX_NAMED])
    return names + (f" and {len(paths) - _MAX_NAMED} more" if len(paths) > _MAX_NAMED else "")


def match_names(images: Sequence[Path], masks: Sequence[Path]) -> dict[Path, Path]:
    """Give each image its mask, if it has one, on the surest evidence first."""
    pairs: dict[Path, Path] = {}
    # Numbers are compared as written and then by value, which makes 01 the same as 1.
    subjects = {path: subject_of(path) for path in (*images, *masks)}
    plain = {path: tuple(map(_without_zeros, words)) for path, words in subjects.items()}
    varying = _varying_parts(images, plain) | _varying_parts(masks, plain)

    def pair(
        of_image: Callable[[Path], Iterable[Words]], of_mask: Callable[[Path], Iterable[Words]]
    ) -> None:
        """Pair those of the remaining files that have a key in common."""
        by_key = defaultdict(list)
        for mask in set(masks) - set(pairs.values()):
            for key in of_mask(mask):
                by_key[key].append(mask)
        owners: dict[Path, Path] = {}
        for image in (image for image in images if image not in pairs):
            offered = {mask for key in of_image(image) for mask in by_key[key]}
            fitting = sorted(mask for mask in offered if not _clash(plain[image], plain[mask]))
            if len(fitting) > 1:
                raise FileError(f"{image.name} could go with any of {listed(fitting)}. Keep one.")
            for mask in fitting:
                if owners.setdefault(mask, image) != image:
                    raise FileError(
                        f"{mask.name} could go with any of {listed([owners[mask], image])}. "
                        "Keep one."
                    )
                pairs[image] = mask

    def whole(path: Path) -> list[Words]:
        return [plain[path]]

    def ends(path: Path) -> list[Words]:
        words = plain[path]
        return [end for cut in range(1, len(words)) for end in (words[:cut], words[cut:])]

    def varied(path: Path) -> list[Words]:
        return [varying[path]] if varying[path] else []

    if {path.stem for path in images} == {path.stem for path in masks}:
        pair(lambda image: [(image.stem,)], lambda mask: [(mask.stem,)])
    pair(lambda image: [subjects[image]], lambda mask: [subjects[mask]])
    pair(whole, whole)
    # Beside names that agree this would only pair leftovers, and a lone name shows no pattern.
    if not pairs and (len(images) == 1) == (len(masks) == 1):
        pair(varied, varied)
    pair(whole, ends)
    pair(ends, whole)
    return pairs


def _without_zeros(word: str) -> str:
    return str(int(word)) if word.isdecimal() else word


def _varying_parts(paths: Sequence[Path], words: dict[Path, Words]) -> dict[Path, Words]:
    """Strip the start and the end that all the names have. A lone name keeps its numbers."""
    if len(paths) == 1:
        return {paths[0]: tuple(filter(str.isdecimal, words[paths[0]]))}
    start = _shared_length([words[path] for path in paths])
    end = _shared_length([words[path][start:][::-1] for path in paths])
    return {path: words[path][start : len(words[path]) - end] for path in paths}


def _shared_length(names: Sequence[Words]) -> int:
    """Count the words with which all the names begin."""
    return len(list(takewhile(lambda words: len(set(words)) == 1, zip(*names, strict=False))))


def _clash(first: Words, second: Words) -> bool:
    """Tell whether two names number one thing differently, as plate1_a and plate2_a do."""
    ours, theirs = _numbers_by_word(first), _numbers_by_word(second)
    return any(ours[word].isdisjoint(theirs[word]) for word in ours.keys() & theirs.keys())


def _numbers_by_word(words: Words) -> dict[str, set[str]]:
    numbers = defaultdict(set)
    for before, word in zip(("", *words), words, strict=False):
        if word.isdecimal():
            numbers[before].add(word)
    return numbers
