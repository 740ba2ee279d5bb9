"""One image of a batch."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from topotrace.batch.results import Record, Results
from topotrace.curves.raster import Window
from topotrace.curves.region import Region
from topotrace.io.exports import Outlined, export
from topotrace.io.images import ImageFile, open_image
from topotrace.io.models import digest
from topotrace.io.recipes import provenance
from topotrace.learning.model import Model
from topotrace.metrics.measurements import Row, measure
from topotrace.parameters import Recipe
from topotrace.pipeline.segmentation import segment


@dataclass(frozen=True)
class Job:
    """What all the images of a run share."""

    results: Results
    recipe: Recipe
    model: Model | None = None
    axes: str | None = None
    tile: int = 2048  # a plane is tiled if it has more than four tiles' pixels

    @cached_property
    def facts(self) -> dict[str, Any]:
        return {"model": self.model and digest(self.model), "axes": self.axes, "tile": self.tile}

    def fingerprint(self, source: Path) -> str:
        files = sorted(source.rglob("*")) if source.is_dir() else [source]
        stamps = [(file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.exists()]
        record = [provenance(self.recipe, **self.facts), stamps]
        return hashlib.sha256(json.dumps(record).encode()).hexdigest()

    def whole(self, task: tuple[Path, str]) -> int | None:
        """Segment an image plane by plane, write its results and count them; None if too large."""
        source, stem = task
        fingerprint, image = self.fingerprint(source), open_image(source, self.axes)
        if image.shape[-2] * image.shape[-1] > 4 * self.tile**2:
            return None
        regions: list[Region] = []
        rows: list[Row] = []
        for index in np.ndindex(image.shape[:-2]):
            pixels = image.plane(index)
            found = segment(pixels, model=self.model, recipe=self.recipe)
            found = [
                r.but(plane=index, label=label) for label, r in enumerate(found, len(regions) + 1)
            ]
            rows += measure(found, pixels, image.calibration)
            regions += found
        return self.save(source, stem, image, regions, rows, fingerprint)

    def correct(self, stem: str, source: Path, regions: Sequence[Region]) -> None:
        """Replace an image's results with a person's."""
        image, rows = open_image(source, self.axes), []
        for index in sorted({region.plane for region in regions}):
            rows += measure(
                [r for r in regions if r.plane == index], image.plane(index), image.calibration
            )
        self.save(source, stem, image, regions, rows, None)
        self.results.write_table()

    def save(
        self,
        source: Path,
        stem: str,
        image: ImageFile,
        regions: Sequence[Region],
        rows: Sequence[Row],
        fingerprint: str | None,
    ) -> int:
        def read(region: Region | None, window: Window) -> np.ndarray:
            return image.plane(region.plane if region else (0,) * (len(image.shape) - 2), window)

        if fingerprint:
            self.results.forget(stem)
        outlined = Outlined(source.name, image.shape, regions, rows, read)
        recipe = self.recipe.with_options(geojson=True, measurements=False)  # to reopen; one table
        files = [
            path.name for path in export(self.results.folder / stem, outlined, recipe, **self.facts)
        ]
        record = Record(
            self.results.reference(source), fingerprint or "", files, len(rows), not fingerprint
        )
        self.results.write(stem, record, rows)
        return len(rows)
