"""Recovering objects that a frame missed or joined, from the frames beside it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import shapely

from topotrace.curves.overlap import disjoint, frame_of, polygons_in, valid_area
from topotrace.curves.region import Region
from topotrace.parameters import ChoiceSettings
from topotrace.segmentation.limits import Limits
from topotrace.stacks.clumps import divide_among
from topotrace.stacks.detections import BACKWARD, FORWARD, Detection, Film, has_neck, unlinked
from topotrace.stacks.linking import MAX_GAP, Motion, link
from topotrace.stacks.template_matching import Match, ObjectPatch

_SEARCH_RADIUS = 0.7  # of an object's reach
_MIN_CORRELATION = 0.6
_MIN_RELATIVE_CONTRAST = 0.3
_MIN_FREE = 0.6  # the share of a missed object that is in the frame and clear of the others
_MIN_PART = 0.4  # the share of its size that each of several joined objects must get back
_MAX_OVERLAP = 0.5  # of the smallest object, where an outline without a neck is to be divided
_FRAMES_PER_DETECTION = 10  # an object is inferred for so many frames for each that showed it


class _Prediction(NamedTuple):
    """An object of the frame before, and where it seems to be now."""

    source: Detection
    patch: ObjectPatch
    match: Match
    relative_contrast: float
    regions: list[Region]

    @property
    def area(self) -> shapely.Geometry:
        return shapely.union_all([valid_area(region) for region in self.regions])


@dataclass
class Recovery:
    """One pass through a film, which follows every track that stops into the next frame."""

    film: Film
    motion: Motion
    read: Callable[[int], np.ndarray]  # a frame's normalised values
    settings: ChoiceSettings
    direction: int
    # Inferred objects keep the patch of their last true outline, so that errors do not add up.
    _patches: dict[Detection, ObjectPatch] = field(default_factory=dict)

    def run(self) -> Iterator[int]:
        """Correct and link the frames in turn, and yield the number of each."""
        previous: list[Detection] = []
        for number in range(len(self.film))[:: self.direction]:
            if previous and abs(number - previous[0].frame) <= MAX_GAP + 1:
                self._follow(previous, number)
            if frame := self.film[number]:
                previous = frame
                self._patches = {s: v for s, v in self._patches.items() if s.frame == number}
            yield number

    def _follow(self, previous: list[Detection], number: int) -> None:
        frame = self.film[number]
        for each in previous:
            each.unlink(self.direction)  # what was recovered there may be a better partner
        link(unlinked(previous, self.direction), unlinked(frame, -self.direction), self.motion)
        predictions = [
            self._predict(each, number)
            for each in unlinked(previous, self.direction)
            if self._has_enough_detections(each)
        ]
        present = list(frame)
        tree = shapely.STRtree([each.footprint for each in present])
        merged_tracks: dict[Detection, list[_Prediction]] = {}
        missed: list[Region] = []
        for prediction in sorted(predictions, key=lambda prediction: -prediction.match.correlation):
            if prediction.match.correlation < _MIN_CORRELATION:
                continue
            area = prediction.area
            near = [present[index] for index in tree.query(area)]
            shared = [area.intersection(each.footprint).area for each in near]
            if sum(shared) > (1 - _MIN_FREE) * area.area:
                merged_tracks.setdefault(near[int(np.argmax(shared))], []).append(prediction)
            else:
                others = [region for each in near for region in each.regions]
                missed += self._restore(prediction, number, others + missed)
        for merged, joined in merged_tracks.items():
            if linked := merged.links.get(-self.direction):
                joined.append(self._predict(linked, number))
            if len(joined) > 1 and merged.mother is None and not merged.divides:
                self._split_merged(merged, joined)

    def _has_enough_detections(self, detection: Detection) -> bool:
        """Tell whether a track has been seen often enough to be inferred once more."""
        if detection not in self._patches:
            return not detection.faint or bool(detection.links)
        last = self._patches[detection].detection
        needed = abs(detection.frame - last.frame) // _FRAMES_PER_DETECTION
        detected = (each for each in last.follow_links(-self.direction) if not each.inferred)
        return any(count >= needed for count, _ in enumerate(detected))

    def _predict(self, source: Detection, number: int) -> _Prediction:
        patch = self._patches.get(source) or ObjectPatch.of(source, self.read(source.frame))
        expected = self.motion.registered_centres([source])[0] + self.motion.offsets[number]
        match, contrast = patch.find(
            self.read(number), expected, _SEARCH_RADIUS * self.motion.reach(source)
        )
        regions = [region.shifted(match.shift) for region in patch.detection.regions]
        return _Prediction(source, patch, match, contrast, regions)

    def _restore(self, prediction: _Prediction, number: int, others: list[Region]) -> list[Region]:
        """Add a missed object if the image shows it, and return its regions."""
        if prediction.relative_contrast < _MIN_RELATIVE_CONTRAST:
            return []
        picture = frame_of(self.read(number).shape)
        if self.settings.drop_on_frame and not picture.buffer(-1).contains(prediction.area):
            return []
        within = [
            region.shaped(part)
            for region in prediction.regions
            for part in polygons_in(valid_area(region).intersection(picture))[:1]
        ]
        regions = [pieces[0] for pieces in disjoint(within, others) if pieces]
        size = sum(region.area for region in regions)
        if size < _MIN_FREE * prediction.patch.detection.size or not self._within_limits(
            number, 1, [regions]
        ):
            return []
        self._add(prediction, number, regions)
        return regions

    def _split_merged(self, merged: Detection, predictions: list[_Prediction]) -> None:
        """Divide an outline among the objects that it joins, if it is large enough for them."""
        if not has_neck(merged.footprint) and _overlap_much(predictions):
            return  # it is one object, such as the mother of the two
        while len(predictions) > 1 and len(merged.regions) == 1:
            parts = divide_among(
                merged.regions[0], [prediction.regions for prediction in predictions]
            )
            sizes = np.array([part.area if part else 0 for part in parts])
            shares = sizes / [prediction.patch.detection.size for prediction in predictions]
            if shares.min() < _MIN_PART:
                del predictions[shares.argmin()]
                continue
            if self._within_limits(
                merged.frame, len(predictions) - 1, [[part] for part in parts if part]
            ):
                merged.unlink(FORWARD, BACKWARD)
                self.film[merged.frame].remove(merged)
                for prediction, part in zip(predictions, filter(None, parts), strict=True):
                    self._add(prediction, merged.frame, [part]).faint = merged.faint
            return

    def _within_limits(self, number: int, more: int, objects: list[list[Region]]) -> bool:
        """Tell whether the recipe allows a frame more objects, and allows these."""
        limits = Limits.within(self.settings, self.read(number).shape)
        count = len(self.film[number]) + more
        return all(map(limits.allow, objects)) and count <= (self.settings.count or count)

    def _add(self, prediction: _Prediction, number: int, regions: list[Region]) -> Detection:
        detection = Detection.flat(number, regions, prediction.source.contrast)
        detection.inferred, detection.faint = True, prediction.source.faint
        detection.link(prediction.source)
        self.film[number].append(detection)
        self._patches[detection] = prediction.patch
        return detection


def _overlap_much(predictions: list[_Prediction]) -> bool:
    """Tell whether the objects were found on top of each other, and not side by side."""
    areas = [prediction.area for prediction in predictions]
    sizes = shapely.area(areas)
    return bool(sizes.sum() - shapely.union_all(areas).area > _MAX_OVERLAP * sizes.min())
