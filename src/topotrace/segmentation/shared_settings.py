"""The range and the automatic settings that all the tiles and planes of one image share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from topotrace.curves.region import Region
from topotrace.imaging.normalised import NormalisedImage, ValueRange
from topotrace.imaging.survey import Extent, Piece, has_values, joined, telling_pieces
from topotrace.models.model import Model
from topotrace.parameters import Recipe
from topotrace.segmentation.doubt import segment_with_doubts
from topotrace.segmentation.proposing import CandidatePool


@dataclass(frozen=True)
class SharedSettings:
    """What was chosen once for a whole image. It is small, and can be sent to workers."""

    value_range: ValueRange
    radius: float  # of a typical object, in pixels
    recipe: Recipe

    @classmethod
    def choose(
        cls,
        extents: Mapping[Piece, Extent | None],
        read: Callable[[Piece], np.ndarray],
        rgb: bool,
        recipe: Recipe,
        model: Model | None,
    ) -> "SharedSettings | None":
        """Take the range from all the pieces, and the settings from the one with most contrast.

        `extents` has the `extent_of` each piece. The result is None if all are blank.
        """
        filled = {piece: extent for piece, extent in extents.items() if extent is not None}
        if not filled:
            return None
        pieces = telling_pieces(filled)
        value_range = _as_read_by(model, joined(pieces, read, rgb)).value_range
        richest = _as_read_by(model, NormalisedImage(read(pieces[0]), rgb)).with_range(value_range)
        pool = CandidatePool(richest, recipe.propose, model)
        settings = pool.settings.replace(threshold=recipe.propose.threshold)
        chosen = recipe.model_copy(update={"propose": settings})
        return cls(value_range, pool.radius * pool.grid.factor, chosen)

    def segment(self, pixels: np.ndarray, rgb: bool, model: Model | None) -> list[Region]:
        """Find the objects of one (H, W, channels) tile or plane, each with its doubt."""
        if not has_values(pixels):
            return []
        image = _as_read_by(model, NormalisedImage(pixels, rgb)).with_range(self.value_range)
        image.shared_radius = self.radius
        return segment_with_doubts(image, model, self.recipe)


def _as_read_by(model: Model | None, image: NormalisedImage) -> NormalisedImage:
    return model.as_trained(image) if model else image
