"""This module decides which pixels a corrective click changes. They are one piece, round it."""

import numpy as np
from scipy import ndimage as ndi

from topotrace.curves.raster import Window, widened, window_round
from topotrace.generators import run_to_end
from topotrace.imaging.filters import blur
from topotrace.interactive.picking.corrective_click import CorrectiveClick
from topotrace.interactive.picking.pyramid import COLOURS, Pyramid
from topotrace.interactive.picking.weights import Features
from topotrace.methods.topocut.interactive.colours import edge_weights
from topotrace.methods.topocut.interactive.distances import barrier_distance, geodesic_distance
from topotrace.methods.topocut.solver import BACKGROUND, OBJECT, solve
from topotrace.parameters import TopologySettings

# These are in gaps: the distance from the click to the old outline.
_REACH = 10.0  # from the click
_GROWTH = 4.0  # from the old outline
_MIN_CHANGE = 0.25  # from the click
_SURELY_WRONG = 0.5  # from the click
_SURELY_RIGHT = 2.5  # from the old outline
_NEAR = (1.0, 2.0, 4.0)  # the widths of three bells round the click

_MIN_REACH = 12  # pixels
_WORKING_PIXELS = 14_000
_SMOOTHNESS = 0.3  # nats for parting like pixels, for each square root of a working pixel of gap
_RARE_SHARE = 0.01  # of a colour
_MIN_PROBABILITY = 0.02
_CONTRAST_WEIGHT = 1.0  # working pixels of path, for each percent of change
_FAINT = 2.0  # percent
_COLOUR_BLUR = 1.0  # working pixels
_ROUNDING_BLUR = 0.8  # working pixels
_DECIDED = 8.0  # nats
_ANY_TOPOLOGY = TopologySettings(components=None)


class Neighbourhood:
    """The part of the image that a click may change, on a grid coarse enough to be quick."""

    def __init__(self, pyramid: Pyramid, corrective: CorrectiveClick, cover: np.ndarray) -> None:
        self.corrective, self._pyramid = corrective, pyramid
        window = _window_within_reach(corrective, pyramid.shape)
        pixels = np.prod([span.stop - span.start for span in window])
        level = pyramid.level_for(np.sqrt(pixels / _WORKING_PIXELS))
        self.factor = factor = level.factor
        coarse = tuple(slice(span.start // factor, -(-span.stop // factor)) for span in window)
        self._corner = np.array([span.start * factor for span in coarse])
        self.points = (np.moveaxis(np.mgrid[coarse], 0, 2) + 0.5) * factor - 0.5
        self._looks, self._chance = (
            np.ascontiguousarray(level.channels[coarse]),
            level.probability[coarse],
        )
        self._clicked = tuple((corrective.click.pixel - self._corner) // factor)
        # How many gaps each pixel lies beyond the old outline, on the side that was clicked.
        self._beyond = -corrective.sign * corrective.depth_at(self.points) / corrective.gap
        self._distance = corrective.distance_to_click(self.points) / corrective.gap
        self.may_change = self._beyond > 0
        if corrective.sign > 0:
            self.may_change &= cover[::factor, ::factor][coarse] == 0
        self._opposed = np.zeros_like(self.may_change)
        for click in corrective.earlier:
            if click.inside != corrective.click.inside:
                self._opposed |= corrective.distance_to_click(self.points, click) < factor

    def features(self, probabilities: np.ndarray) -> Features:
        """Measure what speaks for changing each pixel.

        `probabilities` holds two maps of being in the object: by the likeliest shapes, and by many.
        """
        if self.corrective.sign < 0:
            probabilities = 1 - probabilities
        sharp, broad = np.moveaxis(np.clip(probabilities, 0, 1), 2, 0)
        trust = sharp[self._distance <= max(1, self._distance.min())].mean()
        wrong = self._distance <= max(_SURELY_WRONG, self._distance.min())
        right = self._opposed | (self._beyond > _SURELY_RIGHT)
        features = {
            "shapes": sharp,
            "trusted_shapes": (sharp - 0.5) * trust,
            "many_shapes": broad,
            "many_shapes_odds": np.log((broad + _MIN_PROBABILITY) / (1 - broad + _MIN_PROBABILITY)),
        }
        if self._pyramid.has_evidence:
            # A model that is wrong at the click has nothing to say of this mistake.
            votes = self.corrective.sign * (2 * self._chance[..., 0] - 1)
            features["trusted_evidence"] = votes * max(votes[wrong].mean(), 0)
        return (
            features
            | self._by_place()
            | self._by_colour(wrong, broad)
            | self._by_paths(wrong, right)
        )

    def _by_place(self) -> Features:
        corrective, beyond = self.corrective, np.maximum(self._beyond, 0)
        features = {
            f"within_{width:g}": np.exp(-((self._distance / width) ** 2)) for width in _NEAR
        }
        from_middle = np.linalg.norm(self.points - corrective.middle, axis=2)
        outwards = np.log(
            (from_middle + corrective.gap) / (from_middle[self._clicked] + corrective.gap)
        )
        features |= {
            "any": np.ones_like(beyond),
            "in_disc": self._distance < 1,
            "distance": np.log1p(self._distance),
            "by_outline": np.maximum(1 - beyond, 0),
            "past_click": np.clip(beyond - 1, 0, 1),
            "far_past_click": np.log(np.maximum(beyond / 2, 1)),
            "farther_out": np.maximum(outwards, 0),
            "farther_in": np.maximum(-outwards, 0),
            "shallowness": np.full_like(
                beyond, np.log(corrective.gap / np.sqrt(corrective.mask.sum() + 1))
            ),
        }
        for name, agrees in (("by_like_click", True), ("by_opposed_click", False)):
            nearness = np.zeros_like(beyond)
            for click in corrective.earlier:
                if (click.inside == corrective.click.inside) == agrees:
                    distance = corrective.distance_to_click(self.points, click) / corrective.gap
                    nearness = np.maximum(nearness, self._distance / (self._distance + distance))
            features[name] = nearness**2
        return features

    def _by_colour(self, wrong: np.ndarray, probability: np.ndarray) -> Features:
        colours = self._pyramid.colours(self._looks)

        def log_ratio(one: np.ndarray, other: np.ndarray) -> np.ndarray:
            counts = [np.bincount(colours.ravel(), each.ravel(), COLOURS) for each in (one, other)]
            first, second = (each / max(each.sum(), 1) + _RARE_SHARE for each in counts)
            return blur(np.log(first / second)[colours], _COLOUR_BLUR)

        other_side = self._beyond <= 0
        of_side = log_ratio(other_side, ~other_side)
        unlike = np.linalg.norm(self._looks - self._looks[wrong].mean(axis=0), axis=2)
        return {
            "colour_of_click": log_ratio(wrong, ~other_side & (self._distance > 1)),
            "colour_of_side": of_side,
            "trusted_colour_of_side": of_side * np.tanh(of_side[wrong].mean()),
            "colour_of_shapes": log_ratio(probability, 1 - probability),
            "unlike_click": np.log((unlike + _FAINT) / (unlike[wrong].mean() + _FAINT)),
        }

    def _by_paths(self, wrong: np.ndarray, right: np.ndarray) -> Features:
        values = np.ascontiguousarray(self._looks[..., :-1])
        gap = self.corrective.gap / self.factor
        path = geodesic_distance(values, wrong, _CONTRAST_WEIGHT)
        barrier = barrier_distance(values, wrong)
        in_disc = self._distance <= max(1, self._distance.min())
        features = {
            "path": np.log((path + gap) / (path[in_disc].mean() + gap)),
            "barrier": np.log((barrier + _FAINT) / (barrier[in_disc].mean() + _FAINT)),
            "nearer_by_path": np.zeros_like(path),
        }
        if right.any():
            other = geodesic_distance(values, right, _CONTRAST_WEIGHT)
            features["nearer_by_path"] = (other - path) / (other + path + 1)
        return features

    def spread(self, log_odds: np.ndarray) -> np.ndarray:
        """Return the working pixels that change, by a cut of each one's odds of being wrong."""
        seeds = np.where(self.may_change, np.uint8(0), np.uint8(BACKGROUND))
        seeds[self._beyond <= 0] = OBJECT
        seeds[self._opposed] = BACKGROUND
        seeds[self._clicked] = OBJECT
        smoothness = _SMOOTHNESS * np.sqrt(self.corrective.gap / self.factor)
        weights = edge_weights(np.ascontiguousarray(self._looks[..., :-1]), smoothness)
        # However the image looks, a click changes enough to be seen.
        log_odds = np.where(self._distance < _MIN_CHANGE, _DECIDED, log_odds)
        iterations = solve(-log_odds, weights, _ANY_TOPOLOGY, seeds=seeds, neighbours=8)
        return run_to_end(iterations).mask

    def enlarged(self, side: np.ndarray, window: Window) -> np.ndarray:
        """Return the pixels of a window of the image that a spread gives to the click's side."""
        changed = side & (self._beyond > 0)
        pieces, _ = ndi.label(changed)
        piece = changed & (pieces == pieces[self._clicked])
        smooth = blur(side, _ROUNDING_BLUR) if self.factor > 1 else side.astype(np.float32)
        smooth = smooth * ndi.binary_dilation(piece, np.ones((3, 3)), iterations=2)
        for axis, span in enumerate(window):
            places = (np.arange(span.start, span.stop) - self._corner[axis] + 0.5) / self.factor
            smooth = _stretched(smooth, places, axis)
        return smooth > 0.5

    def window_of(self, side: np.ndarray) -> Window:
        """Return the window of the image that holds what a spread changes."""
        changed = side & (self._beyond > 0)
        changed[self._clicked] = True
        rows, columns = (
            slice(start + span.start * self.factor, start + span.stop * self.factor)
            for start, span in zip(self._corner.tolist(), window_round(changed), strict=True)
        )
        return rows, columns


def _window_within_reach(corrective: CorrectiveClick, shape: tuple[int, int]) -> Window:
    click = [slice(place, place + 1) for place in corrective.click.pixel]
    near_click = widened(click, shape, share=0, pixels=int(_REACH * corrective.gap) + _MIN_REACH)
    near_object = widened(
        corrective.window,
        shape,
        share=0,
        pixels=int(_GROWTH * corrective.gap) * (corrective.sign > 0),
    )
    rows, columns = (
        slice(max(one.start, other.start), min(one.stop, other.stop))
        for one, other in zip(near_click, near_object, strict=True)
    )
    return rows, columns


def _stretched(values: np.ndarray, places: np.ndarray, axis: int) -> np.ndarray:
    """Interpolate along one axis, on which pixel k spans k to k + 1. Beyond the ends is 0."""
    size = values.shape[axis]
    centres = np.clip(places - 0.5, 0, size - 1)
    before = centres.astype(int)
    within = (places >= 0) & (places <= size)
    share = centres - before
    first, second = (
        np.expand_dims((within * each).astype(np.float32), 1 - axis) for each in (1 - share, share)
    )
    return first * values.take(before, axis) + second * values.take(before + 1, axis, mode="clip")
