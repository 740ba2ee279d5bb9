"""Fit the chances of moves and divisions, and print the weights for `stacks/link_costs.py`.

python -m training.fit_links [FILMS]

The objects are those that `segment` finds in generated films, so they have its faults.
"""

import sys
from collections.abc import Iterator

import numpy as np
from sklearn.linear_model import LogisticRegression

import topotrace as tt
from topotrace.curves.raster import rasterise
from topotrace.generators import run_to_end
from topotrace.segmentation.proposing import CandidatePool
from topotrace.stacks.detections import Detection
from topotrace.stacks.frame_candidates import FrameCandidates
from topotrace.stacks.link_costs import possible_events
from topotrace.stacks.motion import Motion
from topotrace.stacks.planes import Planes, survey
from training.generated_films import LOOKS, generated_film

FILMS = 45
MIN_IOU = 0.5

Cases = tuple[np.ndarray, np.ndarray]  # the events' features, and which are true


def true_label(detection: Detection, labels: np.ndarray) -> int:
    """Return the label of the true object that a detection outlines, or 0."""
    window, mask = rasterise(detection.regions[0], labels.shape)
    shared = np.bincount(labels[window][mask], minlength=1)
    label = shared.argmax()
    union = mask.sum() + (labels == label).sum() - shared[label]
    return int(label * (shared[label] > MIN_IOU * union))


def detections_in(movie: np.ndarray) -> list[list[Detection]]:
    """Return what each frame would choose by itself."""
    planes = Planes(lambda number: movie[number, ..., None], len(movie), False)
    shared, _ = run_to_end(survey(planes, tt.Recipe(), None))
    assert shared
    film = []
    for number in range(len(movie)):
        pool = CandidatePool(shared.image(planes.read(number), None), shared.recipe.propose)
        film.append(FrameCandidates(number, pool, shared.recipe, len(movie)).chosen)
    return film


def examples(
    film: list[list[Detection]], labels: np.ndarray, mothers: dict[int, int]
) -> Iterator[tuple[Cases, Cases]]:
    """Yield for each pair of frames the features and the truth of its moves and its divisions."""
    motion = Motion.estimate(film)
    truth = [np.array([true_label(each, labels[each.frame]) for each in frame]) for frame in film]
    for earlier, later, before, after in zip(film, film[1:], truth, truth[1:], strict=False):
        if earlier and later:
            moves, divisions = possible_events(earlier, later, motion)
            parents = np.array([mothers.get(label, 0) for label in after])
            sources = before[moves.sources]
            is_move = after[moves.targets[:, 0]] == sources
            # The program weighs a division against rival links itself, so those cases are left out.
            mother, sisters = before[divisions.sources, None], after[divisions.targets]
            has_rival = np.isin(sisters, before[before > 0]) & (sisters != mother)
            is_open = ~has_rival.any(axis=1) & (mother[:, 0] > 0)
            is_division = (parents[divisions.targets] == mother).all(axis=1)
            yield (
                (moves.features[sources > 0], is_move[sources > 0]),
                (divisions.features[is_open], is_division[is_open]),
            )


def fit(pairs: list[tuple[Cases, Cases]]) -> None:
    for name, kind in zip(("MOVE", "DIVISION"), zip(*pairs, strict=True), strict=True):
        features, truth = map(np.concatenate, zip(*kind, strict=True))
        fitted = LogisticRegression(max_iter=500).fit(features, truth)
        weights = np.append(fitted.intercept_, fitted.coef_).round(2).tolist()
        print(f"{name}_WEIGHTS = {tuple(weights)}  # {truth.sum()} true of {len(truth)}")


def main(count: int) -> None:
    pairs: list[tuple[Cases, Cases]] = []
    for seed in range(count):
        movie, labels, mothers = generated_film(seed, LOOKS[seed % len(LOOKS)])
        pairs += examples(detections_in(movie), labels, mothers)
    fit(pairs)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else FILMS)
