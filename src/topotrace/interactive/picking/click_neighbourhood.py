"""This module makes a corrective click a short stroke, and adds the features that only it has."""

import numpy as np
from scipy import ndimage as ndi

from topotrace.curves.raster import Window, widened, window_round
from topotrace.imaging.filters import blur
from topotrace.imaging.grid import Grid
from topotrace.interactive.picking.corrective_click import CorrectiveClick
from topotrace.interactive.picking.evidence_levels import DEPTH, FILLED, QUALITY
from topotrace.interactive.picking.pyramid import Pyramid
from topotrace.methods.topocut.interactive.colours import nearest_colours
from topotrace.methods.topocut.interactive.distances import barrier_distance
from topotrace.methods.topocut.interactive.neighbourhood import (
    WORKING_PIXELS,
    Features,
    Neighbourhood,
    connected_to,
)

# These are in gaps: the distance from the click to the old outline.
_REACH = 10.0  # from the click
_GROWTH = 4.0  # from the old outline
_STROKE_RADIUS = 0.25  # however the image looks, a click changes enough to be seen
_SAMPLE_RADIUS = 0.5

_MIN_REACH = 12  # pixels
_SMOOTHNESS = 0.3  # nats for parting like pixels, for each square root of a working pixel of gap
_MIN_PROBABILITY = 0.02
_FAINT = 2.0  # percent
_ROUNDING_BLUR = 0.8  # working pixels


class ClickNeighbourhood:
    """The neighbourhood of a click, on a level of the pyramid that is coarse enough to be quick."""

    def __init__(self, pyramid: Pyramid, corrective: CorrectiveClick, cover: np.ndarray) -> None:
        self.corrective, self._pyramid = corrective, pyramid
        window = _window_within_reach(corrective, pyramid.shape)
        level = pyramid.level_for(np.sqrt(cover[window].size / WORKING_PIXELS))
        self.factor = factor = level.factor
        rows, columns = (slice(span.start // factor, -(-span.stop // factor)) for span in window)
        self._channels = level.channels[rows, columns]
        self._corner = rows.start * factor, columns.start * factor
        self._grid = Grid.of(self._channels, factor, self._corner)
        self.points = np.stack(np.meshgrid(*self._grid.centres(), indexing="ij"), axis=-1)
        self._clicked = tuple(np.subtract(corrective.click.pixel, self._corner) // factor)
        to_click = corrective.distance_to_click(self.points) / corrective.gap
        barred = (cover[::factor, ::factor][rows, columns] > 0) & corrective.click.inside
        opposed = np.zeros_like(barred)
        for click in corrective.earlier:
            if click.inside != corrective.click.inside:
                opposed |= corrective.distance_to_click(self.points, click) < factor
        stroke = (to_click < _STROKE_RADIUS) & ~barred & ~opposed
        stroke[self._clicked] = True
        self.pixels = Neighbourhood(
            values=np.ascontiguousarray(self._channels[..., :-1]),
            colours=nearest_colours(self._channels, pyramid.palette),
            stroke=stroke,
            sample=to_click <= max(_SAMPLE_RADIUS, to_click.min()),
            opposed=opposed,
            barred=barred,
            to_stroke=to_click,
            to_side=-corrective.sign * corrective.depth_at(self.points) / corrective.gap,
            gap=corrective.gap / factor,
        )

    def features(self, probabilities: np.ndarray) -> Features:
        """Measure what speaks for changing each pixel.

        `probabilities` holds two maps of being in the object: by the likeliest shapes, and by many.
        """
        pixels, sign = self.pixels, self.corrective.sign
        of_side = probabilities if sign > 0 else 1 - probabilities
        sharp, broad = np.moveaxis(np.clip(of_side, 0, 1), 2, 0)
        disc = pixels.to_stroke <= max(1, pixels.to_stroke.min())
        return {
            "shapes": sharp,
            "trusted_shapes": (sharp - 0.5) * sharp[disc].mean(),
            "many_shapes": broad,
            "many_shapes_odds": np.log((broad + _MIN_PROBABILITY) / (1 - broad + _MIN_PROBABILITY)),
            "colour_of_shapes": pixels.colour_log_ratio(broad, 1 - broad),
            **pixels.features(),
            **self._position_features(),
            **self._evidence_features(),
            **self._appearance_features(disc),
        }

    def cut(self, log_odds: np.ndarray) -> np.ndarray:
        """Return the click's side as it has grown, given each pixel's log odds of being wrong."""
        return self.pixels.cut(log_odds, _SMOOTHNESS * np.sqrt(self.pixels.gap))

    def enlarged(self, side: np.ndarray, window: Window) -> np.ndarray:
        """Return the pixels of a window of the image that a cut gives to the click's side."""
        smooth = blur(side, _ROUNDING_BLUR) if self.factor > 1 else side.astype(np.float32)
        smooth = smooth * ndi.binary_dilation(self._changed(side), np.ones((3, 3)), iterations=2)
        return self._grid.resample(smooth, Grid.over(window), fill=0) > 0.5

    def window_of(self, side: np.ndarray) -> Window:
        """Return the window of the image that holds what a cut changes."""
        rows, columns = (
            slice(start + span.start * self.factor, start + span.stop * self.factor)
            for start, span in zip(self._corner, window_round(self._changed(side)), strict=True)
        )
        return rows, columns

    def _changed(self, side: np.ndarray) -> np.ndarray:
        return connected_to(side & (self.pixels.to_side > 0), self.pixels.stroke)

    def _appearance_features(self, disc: np.ndarray) -> Features:
        """Compare each pixel with the click's side, and with the `disc` of one gap round it."""
        pixels, sample = self.pixels, self.pixels.sample
        of_side = pixels.colour_log_ratio(pixels.to_side <= 0, pixels.to_side > 0)
        unlike = np.linalg.norm(self._channels - self._channels[sample].mean(axis=0), axis=2)
        barrier = barrier_distance(pixels.values, sample)
        return {
            "colour_of_side": of_side,
            "trusted_colour_of_side": of_side * np.tanh(of_side[sample].mean()),
            "unlike_stroke": np.log((unlike + _FAINT) / (unlike[sample].mean() + _FAINT)),
            "path": np.log((pixels.path + pixels.gap) / (pixels.path[disc].mean() + pixels.gap)),
            "barrier": np.log((barrier + _FAINT) / (barrier[disc].mean() + _FAINT)),
        }

    def _evidence_features(self) -> Features:
        """Read the evidence on the level that suits the outline, or the mistake if it is deeper."""
        evidence, corrective, pixels = self._pyramid.evidence, self.corrective, self.pixels
        if not evidence:
            return {}
        maps = evidence.sample_for(max(corrective.thickness, corrective.gap), self.points)
        votes, depth = corrective.sign * (2 * maps[..., FILLED] - 1), maps[..., DEPTH]
        return {
            "evidence": votes,
            "trusted_evidence": pixels.trusted(votes),
            "good_evidence": pixels.trusted(votes) * maps[..., QUALITY],
            "evidence_depth": depth,
            "deeper_than_stroke": abs(depth - depth[pixels.sample].mean()),
            "evidence_barrier": barrier_distance(
                np.ascontiguousarray(maps[..., :QUALITY]), pixels.sample
            ),
        }

    def _position_features(self) -> Features:
        """Measure where each pixel lies from the clicks, the outline and the object's middle."""
        corrective, to_click = self.corrective, self.pixels.to_stroke
        to_side = np.maximum(self.pixels.to_side, 0)
        from_middle = np.linalg.norm(self.points - corrective.middle, axis=2) + corrective.gap
        outwards = np.log(from_middle / from_middle[self._clicked])
        shallowness = np.log(corrective.gap / np.sqrt(corrective.mask.sum() + 1))
        features = {
            "within_2": np.exp(-((to_click / 2) ** 2)),
            "within_4": np.exp(-((to_click / 4) ** 2)),
            "in_disc": to_click < 1,
            "distance": np.log1p(to_click),
            "by_outline": np.maximum(1 - to_side, 0),
            "past_stroke": np.clip(to_side - 1, 0, 1),
            "far_past_stroke": np.log(np.maximum(to_side / 2, 1)),
            "farther_out": np.maximum(outwards, 0),
            "farther_in": np.maximum(-outwards, 0),
            "shallowness": np.full_like(outwards, shallowness),
        }
        for name, agrees in (("by_like_click", True), ("by_opposed_click", False)):
            nearness = np.zeros_like(outwards)
            for click in corrective.earlier:
                if (click.inside == corrective.click.inside) == agrees:
                    distance = corrective.distance_to_click(self.points, click) / corrective.gap
                    nearness = np.maximum(nearness, to_click / (to_click + distance))
            features[name] = nearness**2
        return features


def _window_within_reach(corrective: CorrectiveClick, shape: tuple[int, int]) -> Window:
    click = [slice(place, place + 1) for place in corrective.click.pixel]
    near_click = widened(click, shape, share=0, pixels=int(_REACH * corrective.gap) + _MIN_REACH)
    growth = int(_GROWTH * corrective.gap) if corrective.click.inside else 0
    near_object = widened(corrective.window, shape, share=0, pixels=growth)
    rows, columns = (
        slice(max(one.start, other.start), min(one.stop, other.stop))
        for one, other in zip(near_click, near_object, strict=True)
    )
    return rows, columns
