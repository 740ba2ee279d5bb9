"""One image of a batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from topotrace.batch.inputs import Identity, Input
from topotrace.batch.ownership import drafting, locked
from topotrace.batch.records import Record, reference
from topotrace.batch.results import RUN_DRAFTS, Results
from topotrace.curves.raster import Window
from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.io.exports import Outlined, export, export_paths
from topotrace.io.images import ImageFile, open_image
from topotrace.io.models import digest
from topotrace.io.recipes import provenance
from topotrace.learning.model import Model
from topotrace.metrics.measurements import Row, measure
from topotrace.parameters import Recipe
from topotrace.pipeline.segmentation import segment

_UNUSED_STEPS = {"cut", "train"}  # their settings have no bearing on a batch's results


@dataclass(frozen=True)
class Job:
    """What all the images of a run share."""

    results: Results
    recipe: Recipe
    model: Model | None = None
    axes: str | None = None
    tile: int = 2048  # a plane is tiled if it has more than four tiles' pixels
    saved_model: str | None = None  # the model's digest in the format that its file has

    @cached_property
    def facts(self) -> dict[str, Any]:
        return {"model": self.model and digest(self.model), "axes": self.axes, "tile": self.tile}

    @cached_property
    def export_recipe(self) -> Recipe:
        """A result always has outlines, to be opened again, and its rows go in the one table."""
        return self.recipe.with_options(geojson=True, measurements=False)

    def has_settings_of(self, record: Record) -> bool:
        """Compare settings by value, so that a new version alone makes nothing again."""
        try:
            recorded = record.recipe.model_dump(exclude=_UNUSED_STEPS)
        except TopoTraceError:
            return False
        as_saved = self.facts | {"model": self.saved_model or self.facts["model"]}
        same_facts = record.facts in (self.facts, as_saved)
        return same_facts and recorded == self.export_recipe.model_dump(exclude=_UNUSED_STEPS)

    def require_room(self, stem: str) -> None:
        paths = export_paths(self.results.folder / stem, self.export_recipe)
        self.results.ledger(stem).require_own(path.name for path in paths)

    def whole(self, task: tuple[Path, str]) -> Record | None:
        """Segment an image plane by plane and save its result; return None if it is too large."""
        source, stem = task
        image = open_image(source, self.axes)
        if image.shape[-2] * image.shape[-1] > 4 * self.tile**2:
            return None
        identity = Input(source).identity
        regions: list[Region] = []
        rows: list[Row] = []
        for index in np.ndindex(image.shape[:-2]):
            pixels = image.plane(index)
            found = segment(pixels, model=self.model, recipe=self.recipe)
            found = [
                r.replace(plane=index, label=label)
                for label, r in enumerate(found, len(regions) + 1)
            ]
            rows += measure(found, pixels, image.calibration)
            regions += found
        return self.save(source, stem, identity, outlined(source, image, regions, rows))

    def save(self, source: Path, stem: str, identity: Identity, result: Outlined) -> Record:
        """Store a result unless a person has corrected it meanwhile. Return the one that stands."""
        results, recipe = self.results, self.export_recipe
        made_by = provenance(recipe, **self.facts)
        record = Record(reference(source, results.folder), identity, made_by, {}, len(result.rows))
        with drafting(results.folder, RUN_DRAFTS) as drafts:
            export(drafts / stem, result, recipe, **self.facts)
            with locked(results.folder):
                if (present := results.record(stem)) and results.is_protected(present):
                    return present
                results.store(stem, record, export_paths(drafts / stem, recipe), result.rows)
        return record


def outlined(
    source: Path, image: ImageFile, regions: Sequence[Region], rows: Sequence[Row]
) -> Outlined:
    """Gather what the exports need of an image's file."""

    def read(region: Region | None, window: Window) -> np.ndarray:
        return image.plane(region.plane if region else (0,) * (len(image.shape) - 2), window)

    return Outlined(source.name, image.shape, regions, rows, read)
