"""Scoring a model as its user would: by the objects that it finds in outlined images."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage as ndi

from topotrace.curves.raster import Window, to_labels
from topotrace.learning.examples import Example
from topotrace.learning.holding_out import Exam
from topotrace.metrics.evaluation import matched_objects, numbered_objects
from topotrace.models.model import Model
from topotrace.models.report import NEARLY_PERFECT, Measure
from topotrace.segmentation.objects import segment

_CLOSE_OVERLAP = 0.85  # the mean IoU of matched objects that leaves little to gain
_SLIVER_SHARE = 0.25  # of a typical area; outlines differ on whether so little counts at the frame
_MIN_MARGIN = 0.03
_CHANCE_OF_OBJECTS = 0.5  # a share of n objects strays by up to this over √n
_CHANCE_OF_OVERLAP = 0.12  # and the mean IoU of n objects by about this over √n


@dataclass(frozen=True)
class Marks:
    """How a model did in some exams."""

    measure: Measure
    score: float
    objects: int
    overlap: float  # the mean IoU of the objects that were matched
    relapses: int  # objects that were found where the user had rejected one

    @property
    def is_nearly_perfect(self) -> bool:
        is_close = self.overlap >= _CLOSE_OVERLAP
        return self.score >= NEARLY_PERFECT and is_close and not self.relapses

    def clearly_beats(self, other: "Marks") -> bool:
        """Return whether the lead over other marks in the same exams is more than chance."""
        chance = _CHANCE_OF_OVERLAP if self.measure == "iou" else _CHANCE_OF_OBJECTS
        return self.score - other.score > _MIN_MARGIN + chance / max(self.objects, 1) ** 0.5


def measure_for(exams: Sequence[Exam], model: Model) -> Measure:
    """Return what a score in these exams can tell."""
    if any(exam.example.partial for exam in exams):
        return "recall"
    return "iou" if model.expects_one_object or model.objects <= model.images else "f1"


def examine(model: Model, exams: Sequence[Exam], measure: Measure) -> Marks:
    """Segment the exams' images with default settings, and compare with their outlines."""
    overlaps: list[float] = []
    true_count = found_count = relapses = 0
    for example, window in exams:
        regions = segment(example.image, model=model, count=1 if measure == "iou" else None)
        found = to_labels(regions, example.labels.shape)
        if measure == "iou":
            overlaps.append(_overlap(found > 0, example.labels > 0))
            true_count += 1
            continue
        found, truth = _renumbered(found), numbered_objects(example.labels)
        least_area = _SLIVER_SHARE * np.median(np.bincount(truth.ravel())[1:])
        counted_found, counted_truth = (_counted(x, window, least_area) for x in (found, truth))
        boxes = ndi.find_objects(truth)
        areas = np.bincount(found.ravel())
        for ours, true in matched_objects(found, truth):
            counted_found[ours - 1] = counted_truth[true - 1]  # a pair is on one side of a cut
            if counted_truth[true - 1]:
                mask = truth[boxes[true - 1]] == true
                both = np.count_nonzero(found[boxes[true - 1]][mask] == ours)
                overlaps.append(both / (areas[ours] + mask.sum() - both))
        true_count += int(counted_truth.sum())
        found_count += int(counted_found.sum())
        relapses += _count_rejected(found, example)
    overlap = float(np.mean(overlaps)) if overlaps else 0.0
    scores = {
        "iou": overlap,
        "f1": 2 * len(overlaps) / max(true_count + found_count, 1),
        "recall": len(overlaps) / max(true_count, 1),
    }
    return Marks(measure, scores[measure], true_count, overlap, relapses)


def _renumbered(labels: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.union1d(labels, 0), labels)


def _overlap(a: np.ndarray, b: np.ndarray) -> float:
    return int((a & b).sum()) / max(int((a | b).sum()), 1)


def _counted(objects: np.ndarray, window: Window, least_area: float) -> np.ndarray:
    """Tell which objects have their middle in the window, and are no slivers at the frame."""
    inside = np.zeros(objects.shape, bool)
    inside[window] = True
    boxes = ndi.find_objects(objects)
    middles = (tuple((span.start + span.stop - 1) // 2 for span in box) for box in boxes)
    at_frame = np.isin(np.arange(len(boxes)) + 1, np.append(objects[[0, -1]], objects[:, [0, -1]]))
    is_sliver = at_frame & (np.bincount(objects.ravel())[1:] < least_area)
    return np.array([inside[middle] for middle in middles], bool) & ~is_sliver


def _count_rejected(found: np.ndarray, example: Example) -> int:
    """Count the objects that lie mostly in what the user rejected."""
    if example.rejected is None:
        return 0
    areas = np.bincount(found.ravel())
    rejected = np.bincount(found[example.rejected != 0], minlength=len(areas))
    return int(np.count_nonzero(2 * rejected[1:] > areas[1:]))
