"""What a source of candidates gives, and a source made from a list of masks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from scipy import ndimage as ndi

from topotrace.candidates.grid import WorkingGrid
from topotrace.candidates.masks import NO_LEAF, MaskSet, join_masks, masks_of_raster

Features = Mapping[str, np.ndarray]  # by name, a number for each candidate

# In evidence, a candidate is a level set of the filled objects, or a basin of the depth.
LEVEL_SET = "level_set"
INNER_VALLEY = "inner_valley"  # how deep the deepest valley within a basin is, from 0 to 1
OUTER_VALLEY = "outer_valley"  # and the shallowest round it


@dataclass(frozen=True)
class MaskTable:
    """Masks, with what their source knows of them. All else is measured from the image."""

    masks: MaskSet
    persistence: np.ndarray  # the T at which each is no longer offered
    features: Features = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.persistence)

    def take(self, rows: np.ndarray) -> "MaskTable":
        features = {name: column[rows] for name, column in self.features.items()}
        return MaskTable(self.masks.take(rows), self.persistence[rows], features)


class CandidateSource(Protocol):
    """Anything that proposes masks. The sources of one image run side by side, in threads."""

    def find_masks(self, grid: WorkingGrid) -> MaskTable:
        """Return masks on the working image."""


def join_tables(parts: Sequence[MaskTable]) -> MaskTable:
    """Return the rows of all the parts, in order. A feature that a part lacks is 0 there."""
    names = sorted({name for part in parts for name in part.features})
    features = {
        name: np.concatenate([part.features.get(name, np.zeros(len(part), bool)) for part in parts])
        for name in names
    }
    persistence = np.concatenate([np.empty(0), *(part.persistence for part in parts)])
    return MaskTable(join_masks([part.masks for part in parts]), persistence, features)


@dataclass(frozen=True)
class CroppedMask:
    """A boolean mask whose first pixel lies at `corner` in the full image."""

    mask: np.ndarray
    corner: tuple[int, int] = (0, 0)
    persistence: float = np.inf
    features: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class MaskList:
    """A source of masks that may overlap in any way. Each piece of a mask is one candidate."""

    masks: Sequence[CroppedMask]

    def find_masks(self, grid: WorkingGrid) -> MaskTable:
        tables = (_find_pieces(cropped, grid) for cropped in self.masks)
        return join_tables([table for table in tables if table is not None])


def _find_pieces(cropped: CroppedMask, grid: WorkingGrid) -> MaskTable | None:
    mask, (top, left) = _sample_on_grid(cropped, grid)
    if not mask.any():
        return None
    rows, columns = ndi.find_objects(mask.view(np.uint8))[0]
    padded = ndi.label(np.pad(mask[rows, columns], 1))[0] + NO_LEAF
    leaves, first, pixels = np.unique(padded, return_index=True, return_counts=True)
    kept = (leaves != NO_LEAF) & (pixels >= grid.min_area)
    low = leaves[kept].astype(np.int64)
    corner = (top + rows.start, left + columns.start)
    return MaskTable(
        masks_of_raster(padded, low, low + 1, first[kept], pixels[kept], corner),
        np.full(len(low), cropped.persistence, float),
        {name: np.full(len(low), value, float) for name, value in cropped.features.items()},
    )


def _sample_on_grid(cropped: CroppedMask, grid: WorkingGrid) -> tuple[np.ndarray, list[int]]:
    """Return the mask's values at the middles of the working pixels, and its corner among them."""
    indices, corner = [], []
    starts = np.subtract(cropped.corner, grid.corner)
    for start, length, size in zip(starts, cropped.mask.shape, grid.full_shape, strict=True):
        middles = np.minimum(np.arange(0, size, grid.factor) + grid.factor // 2, size - 1)
        first, stop = np.searchsorted(middles, [start, start + length])
        indices.append(middles[first:stop] - start)
        corner.append(int(first))
    return cropped.mask[np.ix_(*indices)].astype(bool), corner
