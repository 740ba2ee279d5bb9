"""Deciding once how an image is read and searched, for all its tiles and planes."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from topotrace.curves.region import Region
from topotrace.imaging.looks import preprocessing_of
from topotrace.imaging.normalised import NormalisedImage
from topotrace.imaging.preprocessing import AUTOMATIC, Preprocessing
from topotrace.imaging.survey import (
    Extent,
    Key,
    fullest_tile,
    has_values,
    joined,
    pooled_statistics,
    tiles_with_extreme_values,
    typical_tile,
)
from topotrace.models.model import Model
from topotrace.parameters import Look, Recipe
from topotrace.segmentation.decoders import searched_in
from topotrace.segmentation.doubt import segment_with_doubts
from topotrace.segmentation.proposing import CandidatePool

logger = logging.getLogger(__name__)

_MAX_DIAMETER = 0.25  # of a tile's side; a larger object cannot be told from its background


@dataclass(frozen=True)
class SharedSettings:
    """An image's preprocessing, and the recipe with the automatic settings that follow from it."""

    preprocessing: Preprocessing
    recipe: Recipe

    @classmethod
    def choose(
        cls,
        extents: Mapping[Key, Extent | None],
        read: Callable[[Key], np.ndarray],
        rgb: bool,
        recipe: Recipe,
        model: Model | None,
    ) -> "SharedSettings | None":
        """Decide from the `extent_of` each tile or plane. The result is None if all are blank.

        The range comes from them all, the scale from the fullest, and the polarity from a typical
        one.
        """
        filled = {key: extent for key, extent in extents.items() if extent is not None}
        if not filled:
            return None
        keys, wanted = tiles_with_extreme_values(filled), recipe.propose
        padding = recipe.image.padding
        if padding == "auto":
            padding = "present" if any(extent.padded for extent in filled.values()) else "none"
        sample = NormalisedImage(
            joined(keys, read, rgb, padding), rgb, recipe.image.replace(padding="none")
        )
        sample = model.as_trained(sample) if model else sample
        shared = preprocessing_of(sample, searched_in(sample, wanted, model), radius=0)
        value_range = shared.value_range
        if not recipe.image.has_range:
            statistics = pooled_statistics(filled.values(), value_range.statistics)
            value_range = value_range._replace(statistics=statistics)
        shared = replace(shared, padding=padding, value_range=value_range)

        def pool_of(key: Key) -> CandidatePool:
            return CandidatePool(_read_as(shared, read(key), model), wanted, model)

        fullest = fullest_tile(filled)
        pool = pool_of(fullest)
        shared = replace(shared, radius=pool.radius * pool.grid.factor)
        wanted = pool.settings.replace(threshold=wanted.threshold)
        if shared.look == "auto" and pool.decoder.evidence is None:
            key = typical_tile(filled)
            typical = pool if key == fullest else pool_of(key)
            shared = replace(shared, look=_polarity(typical))
        logger.info("All tiles and planes share: %s", shared)
        return cls(shared, recipe.model_copy(update={"propose": wanted}))

    def image(self, pixels: np.ndarray, model: Model | None) -> NormalisedImage:
        """Read one (H, W, channels) tile or plane as the whole is read."""
        return _read_as(self.preprocessing, pixels, model)

    def segment(self, pixels: np.ndarray, rgb: bool, model: Model | None) -> list[Region]:
        """Find the objects of one tile or plane, each with its doubt."""
        if not has_values(pixels):
            return []
        return segment_with_doubts(self.image(pixels, model), model, self.recipe)


def _polarity(pool: CandidatePool) -> Look:
    found = pool.settings_at(None)
    is_clear = found.diameter and found.diameter < _MAX_DIAMETER * min(pool.image.shape)
    return found.look if is_clear else "auto"


def _read_as(shared: Preprocessing, pixels: np.ndarray, model: Model | None) -> NormalisedImage:
    settings = AUTOMATIC.replace(padding=shared.padding, pixel_size=shared.pixel_size)
    image = NormalisedImage(pixels, shared.rgb, settings)
    return (model.as_trained(image) if model else image).with_preprocessing(shared)
