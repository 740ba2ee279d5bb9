"""This module adds SAM's masks to the scorer's shapes, and its logits to the pixels' features."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage as ndi
from scipy.special import logit, logsumexp, softmax

from topotrace.curves.region import Region
from topotrace.evidence.adapter import CLEAR_LOGIT
from topotrace.interactive.picking.click_neighbourhood import ClickNeighbourhood
from topotrace.interactive.picking.hypotheses import Hypotheses
from topotrace.interactive.picking.rays import RAYS, Rays
from topotrace.interactive.picking.scorer import Scorer
from topotrace.interactive.picking.sources import ShapeSet
from topotrace.interactive.picking.weights import linear_score
from topotrace.interactive.picking.windows import traced
from topotrace.methods.topocut.interactive.neighbourhood import Features
from topotrace.pretrained.sam import Mask
from topotrace.topology.betti import label_holes, largest_piece

_MIN_PROBABILITY = 0.02  # no share counts as nearer to 0 or 1
_MIN_HOLE_SHARE = 0.02  # of the object; SAM's masks have pinholes where it wavers
_CORRECTION_FEATURES = (
    "mends",
    "too_little_room",
    "breaks_earlier",
    "moves_too_far",
    "like_before",
)


class SamShapes:
    """SAM's masks for one prompt, as a source of shapes."""

    def __init__(self, masks: Sequence[Mask]) -> None:
        self._masks = [mask for mask in masks if (mask.logits > 0).any()]

    def shapes_at(self, rays: Rays) -> ShapeSet:
        held = np.array([mask.at(rays.points) > 0 for mask in self._masks], bool)
        features = {
            "sam": np.ones(len(self._masks)),
            "sam_quality": _log_odds([mask.quality for mask in self._masks]),
            "sam_stability": _log_odds([mask.stability for mask in self._masks]),
        }
        held = held.reshape(-1, RAYS, rays.length) & rays.on_image
        return ShapeSet(held, features, lambda index: _region_of(self._masks[index], rays.centre))


class SamScorer(Scorer):
    """A scorer for one prompt, which adjusts another's scores by the masks that SAM gave."""

    def __init__(self, scorer: Scorer, masks: Sequence[Mask]) -> None:
        super().__init__(scorer.pyramid, [*scorer.sources, SamShapes(masks)], scorer.hollow)
        self._best_mask = max(masks, key=lambda mask: mask.quality)
        self._trust = 0.0  # the probability that one of SAM's masks is the object

    def score_shapes(self, hypotheses: Hypotheses, features: Features, table: str) -> np.ndarray:
        own, is_sam = linear_score(features, table), features["sam"] > 0
        if not is_sam.any():
            return own
        own -= logsumexp(own[~is_sam])
        sam_features = _agreement_features(hypotheses, features, own, is_sam)
        scores = self.adjust_shapes(
            hypotheses, np.where(is_sam, 0, own), sam_features, f"sam_{table}"
        )
        self._trust = float(softmax(scores)[is_sam].sum())
        return scores

    def score_pixels(self, near: ClickNeighbourhood, features: Features, table: str) -> np.ndarray:
        own, mask, corrective = linear_score(features, table), self._best_mask, near.corrective
        votes = np.tanh(corrective.sign * mask.at(near.points) / CLEAR_LOGIT)
        # If SAM does not mend what was clicked, it has nothing to say of this mistake.
        distance = corrective.distance_to_click(near.points)
        mends = max(votes[distance <= max(corrective.gap, distance.min())].mean(), 0)
        sam_features = {
            "votes": votes,
            "mending_votes": votes * mends,
            "good_votes": votes * mends * mask.quality,
            "trusted_votes": votes * self._trust,
            "own": own,
            "own_if_trusted": own * self._trust,
            "any": np.ones_like(own),
        }
        return self.adjust_pixels(near, own, sam_features, f"sam_{table}")

    def adjust_shapes(
        self, hypotheses: Hypotheses, own: np.ndarray, sam_features: Features, table: str
    ) -> np.ndarray:
        """Return the shapes' scores as SAM's features adjust them."""
        return own + linear_score(sam_features, table)

    def adjust_pixels(
        self, near: ClickNeighbourhood, own: np.ndarray, sam_features: Features, table: str
    ) -> np.ndarray:
        """Return the pixels' scores as SAM's features adjust them."""
        return own + linear_score(sam_features, table)


def _agreement_features(
    hypotheses: Hypotheses, features: Features, own: np.ndarray, is_sam: np.ndarray
) -> Features:
    """Measure how well SAM's masks agree with the scorer's own shapes.

    `own` is the logarithm of each shape's probability, as the scorer sees it without SAM.
    """
    overlaps = hypotheses.ious_with(hypotheses.masks[is_sam])
    agreement = np.zeros(len(own))
    agreement[is_sam] = np.exp(own[~is_sam]) @ overlaps[~is_sam]
    of_sam = {
        "sam": features["sam"],
        "quality": features["sam_quality"],
        "stability": features["sam_stability"],
        "own_view": np.arcsinh(own),
        "agreement": agreement,
        "size": features["size"],
        "centrality": features["centrality"],
        "stopped": features["stopped"],
    } | {name: features[name] for name in _CORRECTION_FEATURES if name in features}
    return {name: values * is_sam for name, values in of_sam.items()} | {
        "like_sam": overlaps.max(axis=1) * ~is_sam
    }


def _log_odds(shares: Sequence[float]) -> np.ndarray:
    return logit(np.clip(shares, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY))


def _region_of(mask: Mask, centre: tuple[int, int]) -> Region:
    """Return the piece of a mask that holds a pixel, or else its largest."""
    window = mask.window
    logits = mask.over(window)
    pieces, _ = ndi.label((logits > 0) | (logits == logits.max()))
    place = np.subtract(centre, [span.start for span in window])
    held = pieces[tuple(place)] if ((place >= 0) & (place < pieces.shape)).all() else 0
    piece = pieces == held if held else largest_piece(pieces > 0)
    holes, _ = label_holes(piece)
    is_pinhole = np.bincount(holes.ravel()) < _MIN_HOLE_SHARE * piece.sum()
    return traced(piece | (is_pinhole[holes] & (holes > 0)), window)
