"""One image of a batch."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from topotrace.batch.contrast import contrast_of
from topotrace.batch.inputs import Identity, Input
from topotrace.batch.ownership import digest_of, drafting, locked
from topotrace.batch.reading import as_job_reads, linking_note
from topotrace.batch.records import Record, reference
from topotrace.batch.region_files import read_drawn, region_digests, stems_of
from topotrace.batch.results import RUN_DRAFTS, Results
from topotrace.batch.runner import Runner
from topotrace.batch.versions import current_version
from topotrace.curves.region import Region, by_label
from topotrace.imaging.normalised import NormalisedImage
from topotrace.imaging.preprocessing import calibrated_recipe
from topotrace.imaging.survey import has_values
from topotrace.io.exports import export, export_paths
from topotrace.io.file_sets import FileSet
from topotrace.io.images import ImageFile, open_image
from topotrace.io.masks import read_objects
from topotrace.io.objects import OverlayStyle
from topotrace.io.recipes import job_facts, provenance
from topotrace.jobs.analysis import Analysis
from topotrace.jobs.driver import find_and_measure, is_tiled, memory_needed
from topotrace.jobs.groups import Groups, in_order, pattern_of, view_for, with_export
from topotrace.jobs.tiles import TILE
from topotrace.models.familiarity import middle_window
from topotrace.parameters import Recipe
from topotrace.segmentation.quality import PROBABLY_POOR, is_probably_poor
from topotrace.words import group_title


class Demand(NamedTuple):
    """What an image needs: so many bytes for each worker, and perhaps tiles."""

    size: int
    tiled: bool


@dataclass(frozen=True)
class Task:
    """One image to be segmented, and the stem of its result."""

    source: Path
    series: str | None
    stem: str
    known_identity: Identity | None = None  # so that a file's series do not each read all of it
    file_set: FileSet | None = None
    columns: dict[str, str] = field(default_factory=dict, compare=False)
    mask: Path | None = None  # another tool's label image of it

    def read_mask(self) -> np.ndarray | None:
        return read_objects(self.mask) if self.mask else None

    def mask_digest(self) -> str | None:
        return digest_of(self.mask) if self.mask else None

    def identity(self) -> Identity:
        return self.known_identity or Input(self.source, file_set=self.file_set).identity

    @property
    def region_stems(self) -> list[str]:
        """The names that a file of its regions may have. Each series of a file has its own."""
        if self.series is not None:
            return [self.stem]
        return [self.stem] * bool(self.file_set) + stems_of(self.source)

    def drawn_regions(self, image: ImageFile, groups: Groups) -> dict[str | None, list[Region]]:
        return read_drawn(groups, image, self.source, self.region_stems)

    def open(self, axes: str | None, groups: Groups) -> ImageFile:
        read = self.file_set.open if self.file_set else open_image
        return as_job_reads(read(self.source, axes, self.series), groups)


@dataclass(frozen=True)
class Job:
    """What all the images of a run share."""

    results: Results
    groups: Groups
    axes: str | None = None
    tile: int = TILE  # pixels on a side
    masks: Path | None = None  # the folder of label images, if a group comes from those

    @cached_property
    def recorded_groups(self) -> Groups:
        """The job as results record it: in the order that it runs, with one choice of files.

        A result always has outlines, to be opened again, and its rows go in the one table.
        """
        groups = in_order(self.groups)
        export = next(iter(groups.values())).recipe.export
        return with_export(groups, export.replace(geojson=True, measurements=False))

    @property
    def export_recipe(self) -> Recipe:
        """The first group's recipe, as results record it."""
        return next(iter(self.recorded_groups.values())).recipe

    @cached_property
    def facts(self) -> dict[str, Any]:
        """What a record holds, beside the first recipe, of how its result was made.

        Workers get it cached, since a model that is sent to them forgets its saved digest.
        """
        return job_facts(self.recorded_groups) | {"axes": self.axes, "tile": self.tile}

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """All that a record holds of how its result was made."""
        return provenance(self.export_recipe, **self.facts)

    def has_settings_of(self, record: Record) -> bool:
        return record.was_made_by(self.provenance)

    def has_regions_of(self, task: Task, record: Record) -> bool:
        """Tell whether a result's regions stand: their files are unchanged, or it is corrected."""
        if record.corrected:
            return True
        return record.region_digests == region_digests(self.groups, task.source, task.region_stems)

    def require_room(self, stem: str) -> None:
        """Raise if somebody else's files have the names of an image's result."""
        paths = export_paths(self.results.folder / stem, self.export_recipe, self.groups)
        self.results.ledger(stem).require_own(path.name for path in paths)

    def run_whole(self, task: Task, room: int) -> Record | Demand:
        """Do an image and save its result, unless it needs tiles or more bytes than `room`."""
        image = task.open(self.axes, self.groups)
        size = memory_needed(image, self.groups, self.tile)
        if (tiled := is_tiled(image, self.groups, self.tile)) or size > room:
            return Demand(size, tiled)
        identity = task.identity()
        drawn = task.drawn_regions(image, self.groups)
        found = find_and_measure(
            lambda: image, self.groups, self.tile, drawn=drawn, mask=task.read_mask()
        )
        return self.save(task, identity, image, found)

    def run_tiled(self, task: Task, runner: Runner) -> Record:
        """Share a large image's tiles among the workers, and save its result."""
        identity, open_image = task.identity(), partial(task.open, self.axes, self.groups)
        drawn = task.drawn_regions(open_image(), self.groups)
        found = find_and_measure(
            open_image, self.groups, self.tile, runner.map, drawn=drawn, mask=task.read_mask()
        )
        return self.save(task, identity, open_image(), found)

    def _note_on(self, image: ImageFile) -> str:
        """Return the models' objections to an image."""
        notes = (self._objection(image, name) for name in self.groups)
        return " ".join(dict.fromkeys(filter(None, notes)))

    def _quality_note(self, found: Analysis) -> str:
        """Say which groups are probably poor. An object's largest region speaks for it."""
        largest = [max(own, key=lambda x: x.area) for own in by_label(found.regions).values()]
        poor = [
            group_title(name)
            for name, group in self.groups.items()
            if group.is_outlined
            and is_probably_poor(
                [x for x in largest if x.group == name], group.recipe.propose, group.model
            )
        ]
        if not poor:
            return ""
        which = f" That holds for: {', '.join(poor)}." if len(self.groups) > 1 else ""
        return PROBABLY_POOR + which

    def _objection(self, image: ImageFile, name: str | None) -> str | None:
        """Ask one group's model about the middle of an image, which speaks for the whole."""
        model = self.groups[name].model_in_use
        if not (model and model.familiarity):
            return None
        planes, view = image.planes(), view_for(image, self.groups, name)
        side = max(image.shape[-2:]) if model.size.is_framed else self.tile
        pixels = view.read(planes[len(planes) // 2], middle_window(image.shape[-2:], side))
        if not has_values(pixels):
            return None
        settings = calibrated_recipe(self.groups[name].recipe, view).image
        return model.unfamiliar(NormalisedImage(pixels, view.rgb, settings))

    def save(
        self,
        task: Task,
        identity: Identity,
        image: ImageFile,
        found: Analysis,
    ) -> Record:
        """Store a result unless a person has corrected it meanwhile. Return the one that stands."""
        results, recipe, stem = self.results, self.export_recipe, task.stem
        groups = self.recorded_groups
        source = reference(task.source, results.folder)
        record = Record(
            source,
            identity,
            self.provenance,
            {},
            len({row["id"] for row in found.rows}),
            series=task.series,
            columns=task.columns,
            pattern=pattern_of(groups),
            file_set=task.file_set,
            region_digests=region_digests(groups, task.source, task.region_stems),
            mask_digest=task.mask_digest(),
            outlined_by=[current_version(groups.values())],
            note=self._note_on(image),
            quality_note=self._quality_note(found),
            linking_note=linking_note(image, groups, is_tiled(image, groups, self.tile)),
        )
        with drafting(results.folder, RUN_DRAFTS) as drafts:
            export(
                drafts / stem,
                image,
                found.regions,
                found.rows,
                recipe,
                groups=groups,
                tables=found.tables,
                even_if_empty=groups,
                style=OverlayStyle(recipe.figure, contrast_of(results.folder, image)),
                **self.facts,
            )
            with locked(results.folder):
                if (present := results.record(stem)) and results.is_protected(present):
                    return present
                files = export_paths(drafts / stem, recipe, groups, image, found.regions)
                results.store(stem, record, files, found)
        return results.record(stem) or record
