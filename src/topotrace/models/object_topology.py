"""The part of a model that knows how many pieces and holes its objects have, and how many come."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

import numpy as np
from scipy import ndimage as ndi
from skimage import measure

from topotrace.imaging.normalised import NormalisedImage
from topotrace.topology.betti import label_holes
from topotrace.words import counted

# A smaller hole is a slip of the pen, or of the network.
MIN_HOLE_PIXELS = 4
MIN_HOLE_SHARE = 0.01  # of the object with its holes filled
MIN_PIECE_SHARE = 0.05  # of its object's largest piece; a smaller one is a stray
_MIN_OBJECT_SHARE = 0.02  # of the image's largest object, when they are counted
_MIN_OBJECT_PIXELS = 12

_AGREEMENT = 0.9  # a count is the rule if this share of the objects have it
_FEWEST_TO_AGREE = 3  # so many objects show a number of pieces, and so many images a count
_MAX_PIECES = 4  # a label with more pieces, like an image with more objects, has them by chance
_MASK_VALUE = 255


class LabelledImage(Protocol):
    """What is read of a training example."""

    @property
    def image(self) -> NormalisedImage: ...
    @property
    def labels(self) -> np.ndarray: ...
    @property
    def partial(self) -> bool: ...


@dataclass(frozen=True)
class ObjectTopology:
    """What all the examples had in common. None means that they differed."""

    kind: ClassVar[str] = "counts"
    holes: int | None = None  # in each object
    pieces: int = 1  # of each object
    gap: float = 0.0  # the furthest that a piece lay from the rest of its object, in pixels
    count: int | None = None  # of objects in each image

    def __str__(self) -> str:
        if self.holes is None:
            phrases = ["with or without holes"]
        elif self.holes > 1:
            phrases = [f"with {counted(self.holes, 'hole')}"]
        else:
            phrases = ["rings" if self.holes else "solid"]
        if self.pieces > 1:
            phrases.append(f"in {self.pieces} pieces")
        if self.count:
            phrases.append(f"{'one' if self.count == 1 else self.count} to an image")
        return ", ".join(phrases)

    @classmethod
    def fit(cls, examples: Sequence[LabelledImage]) -> "ObjectTopology":
        """Learn from the objects that the frame does not cut, overlooking stray pixels."""
        by_label = [list(_objects_in(example, example.labels)) for example in examples]
        whole = [each for found in by_label for each in found if each.is_whole]
        pieces = _rule([each.pieces for each in whole]) or 1
        are_masks = all(np.isin(each.labels, (0, _MASK_VALUE)).all() for each in examples)
        if are_masks or len(whole) < _FEWEST_TO_AGREE or pieces > _MAX_PIECES:
            pieces = 1

        found = by_label
        if pieces == 1:  # then each piece is an object, whatever its label
            found = [list(_objects_in(each, measure.label(each.labels))) for each in examples]
            whole = [each for objects in found for each in objects if each.is_whole]
        counts = [
            _count(objects)
            for objects, example in zip(found, examples, strict=True)
            if not example.partial
        ]
        count = _rule(counts) if len(counts) >= _FEWEST_TO_AGREE else None
        return cls(
            holes=_rule([each.holes for each in whole]),
            pieces=pieces,
            gap=max((each.gap for each in whole if each.pieces == pieces), default=0.0),
            count=count if count and count <= _MAX_PIECES else None,
        )


class _ObjectCounts(NamedTuple):
    pixels: int
    pieces: int
    holes: int
    gap: float
    is_whole: bool


def without_small_holes(mask: np.ndarray) -> tuple[np.ndarray, int]:
    """Fill the holes that are too small to be meant. Return the mask, and how many are left."""
    holes, _ = label_holes(mask)
    sizes = np.bincount(holes.ravel())
    filled_area = mask.sum() + sizes[1:].sum()
    is_small = sizes < max(MIN_HOLE_PIXELS, MIN_HOLE_SHARE * filled_area)
    is_small[0] = False
    return mask | is_small[holes], int((~is_small[1:]).sum())


def without_strays(mask: np.ndarray) -> tuple[np.ndarray, int]:
    """Remove the pieces that are too small to be meant. Return the mask, and how many are left."""
    pieces, _ = ndi.label(mask)
    sizes = np.bincount(pieces.ravel())
    sizes[0] = 0
    stays = sizes > MIN_PIECE_SHARE * sizes.max()
    return stays[pieces], int(stays.sum())


def _objects_in(example: LabelledImage, labels: np.ndarray) -> Iterator[_ObjectCounts]:
    """Describe each label's object, leaving out specks."""
    numbers = np.unique(np.append(0, labels), return_inverse=True)[1][1:].reshape(labels.shape)
    valid = np.pad(example.image.valid, 1)
    at_the_edge = ~ndi.minimum_filter(valid, 3)[1:-1, 1:-1]
    for number, box in enumerate(ndi.find_objects(numbers), 1):
        mask, pieces = without_strays(numbers[box] == number)
        if (pixels := int(mask.sum())) >= _MIN_OBJECT_PIXELS:
            gap = _widest_gap(mask) if 1 < pieces <= _MAX_PIECES else 0.0
            is_whole = not at_the_edge[box][mask].any()
            yield _ObjectCounts(pixels, pieces, without_small_holes(mask)[1], gap, is_whole)


def _widest_gap(mask: np.ndarray) -> float:
    pieces, count = ndi.label(mask)
    return max(
        float(ndi.distance_transform_edt(pieces != piece)[mask & (pieces != piece)].min())
        for piece in range(1, count + 1)
    )


def _count(objects: Sequence[_ObjectCounts]) -> int:
    largest = max((each.pixels for each in objects), default=0)
    return sum(each.pixels >= _MIN_OBJECT_SHARE * largest for each in objects)


def _rule(counts: Sequence[int]) -> int | None:
    """Return the count that nearly all share, if there is one."""
    if not counts:
        return None
    ((commonest, times),) = Counter(counts).most_common(1)
    return commonest if times >= _AGREEMENT * len(counts) else None
