"""This module lets SAM advise the scorer: its masks compete, and its logits are evidence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage as ndi
from scipy.special import logit, logsumexp, softmax

from topotrace.curves.raster import Window
from topotrace.curves.region import Region
from topotrace.interactive.picking.click_neighbourhood import ClickNeighbourhood
from topotrace.interactive.picking.corrective_click import CorrectiveClick
from topotrace.interactive.picking.hypotheses import Hypotheses
from topotrace.interactive.picking.rays import RAYS, Rays
from topotrace.interactive.picking.scorer import Scorer
from topotrace.interactive.picking.sources import ShapeSet
from topotrace.interactive.picking.taken import Taken
from topotrace.interactive.picking.weights import linear_score
from topotrace.interactive.picking.windows import traced, window_for
from topotrace.methods.topocut.interactive.neighbourhood import Features
from topotrace.pretrained.sam import Embedding, Mask, Outline
from topotrace.topology.betti import label_holes, largest_piece

_MIN_PROBABILITY = 0.02  # no share counts as nearer to 0 or 1
_MIN_HOLE_SHARE = 0.02  # of the object; SAM's masks have pinholes where it wavers
_CLEAR_LOGIT = 2.0
_OF_MISTAKE = ("mends", "too_little_room", "breaks_earlier", "moves_too_far", "like_before")


class SamShapes:
    """SAM's answers to one question, as a source of shapes."""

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


@dataclass(frozen=True)
class SamScorer:
    """An adviser puts each question to SAM, and then to a scorer who has heard the answer."""

    scorer: Scorer
    embedding: Embedding

    def first_outline(self, centre: tuple[int, int], taken: Taken) -> Region:
        """Return the likeliest object round a pixel."""
        embedding, click = self.embedding, [(*centre, True)]
        masks = embedding.ask(embedding.whole, click)
        if embedding.has_tiles:
            own = window_for(self.scorer.first_outline(centre, taken), [], embedding.shape)
            if (tile := embedding.tile_for(own)) != embedding.whole:
                masks += embedding.ask(tile, click)
        return self.with_masks(masks).first_outline(centre, taken)

    def boxed_outline(self, centre: tuple[int, int], box: Window, taken: Taken) -> Region:
        """Return the likeliest object in a box, given a free pixel near its middle."""
        masks = self.embedding.ask(self.embedding.tile_for(box), box=box)
        return self.with_masks(masks).boxed_outline(centre, box, taken)

    def hole_at(self, corrective: CorrectiveClick, taken: Taken) -> np.ndarray | None:
        """Return the hole that a click points out. SAM has no say in this."""
        return self.scorer.hole_at(corrective, taken)

    def correction(
        self, corrective: CorrectiveClick, taken: Taken
    ) -> tuple[ClickNeighbourhood, np.ndarray]:
        """Return a click's neighbourhood, and those of its pixels that go to the click's side."""
        masks = self.embedding.ask(
            self.embedding.tile_for(corrective.window),
            [*corrective.earlier, corrective.click],
            last=Outline(corrective.mask, corrective.window),
        )
        return self.with_masks(masks).correction(corrective, taken)

    def with_masks(self, masks: Sequence[Mask]) -> Scorer:
        """Return the scorer for one question, to which SAM gave these masks."""
        return SamMaskScorer(self.scorer, masks)


class SamMaskScorer(Scorer):
    """This scorer adds SAM's advice to the scores that it would give without."""

    def __init__(self, scorer: Scorer, masks: Sequence[Mask]) -> None:
        super().__init__(scorer.pyramid, [*scorer.sources, SamShapes(masks)], scorer.hollow)
        self._best_mask = max(masks, key=lambda mask: mask.quality)
        self._trust = 0.0  # the probability that one of SAM's masks is the object

    def score_shapes(self, hypotheses: Hypotheses, features: Features, table: str) -> np.ndarray:
        own, is_sam = linear_score(features, table), features["sam"] > 0
        if not is_sam.any():
            return own
        own -= logsumexp(own[~is_sam])
        advice = _agreement_features(hypotheses, features, own, is_sam)
        scores = self.adjust_shapes(hypotheses, np.where(is_sam, 0, own), advice, f"sam_{table}")
        self._trust = float(softmax(scores)[is_sam].sum())
        return scores

    def score_pixels(self, near: ClickNeighbourhood, features: Features, table: str) -> np.ndarray:
        own, mask, corrective = linear_score(features, table), self._best_mask, near.corrective
        votes = np.tanh(corrective.sign * mask.at(near.points) / _CLEAR_LOGIT)
        # If SAM does not mend what was clicked, it has nothing to say of this mistake.
        distance = corrective.distance_to_click(near.points)
        mends = max(votes[distance <= max(corrective.gap, distance.min())].mean(), 0)
        advice = {
            "votes": votes,
            "mending_votes": votes * mends,
            "good_votes": votes * mends * mask.quality,
            "trusted_votes": votes * self._trust,
            "own": own,
            "own_if_trusted": own * self._trust,
            "any": np.ones_like(own),
        }
        return self.adjust_pixels(near, own, advice, f"sam_{table}")

    def adjust_shapes(
        self, hypotheses: Hypotheses, own: np.ndarray, advice: Features, table: str
    ) -> np.ndarray:
        """Return the shapes' scores with the advice."""
        return own + linear_score(advice, table)

    def adjust_pixels(
        self, near: ClickNeighbourhood, own: np.ndarray, advice: Features, table: str
    ) -> np.ndarray:
        """Return the pixels' scores with the advice."""
        return own + linear_score(advice, table)


def _agreement_features(
    hypotheses: Hypotheses, features: Features, own: np.ndarray, is_sam: np.ndarray
) -> Features:
    """Measure what SAM and the scorer think of each other's shapes.

    `own` is the logarithm of each shape's probability, as the scorer sees it without SAM.
    """
    masks = hypotheses.masks.reshape(len(own), -1).astype(np.float32)
    shared = masks @ (masks[is_sam] * np.tile(hypotheses.rays.areas, RAYS)).T
    overlaps = shared / np.maximum(hypotheses.areas[:, None] + hypotheses.areas[is_sam] - shared, 1)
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
    } | {name: features[name] for name in _OF_MISTAKE if name in features}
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
