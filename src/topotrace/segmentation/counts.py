"""How many objects, pieces and holes are wanted: what the user says, or else what was learnt."""

from typing import NamedTuple

import numpy as np

from topotrace.models.object_topology import ObjectTopology
from topotrace.parameters import ChoiceSettings


class CountRange(NamedTuple):
    """The least and the most of something that an object may have."""

    least: int = 0
    most: float = np.inf

    def nearest(self, count: int) -> int:
        return int(min(max(count, self.least), self.most))


class Counts(NamedTuple):
    """How many pieces and holes an object may have."""

    pieces: CountRange = CountRange(1, 1)
    holes: CountRange = CountRange()

    def met_by(self, pieces: int, holes: int) -> bool:
        return self.pieces.nearest(pieces) == pieces and self.holes.nearest(holes) == holes

    def as_upper_bounds(self) -> "Counts":
        """Return the counts for an object that the frame cuts, so that some may be out of sight."""
        return Counts(CountRange(1, self.pieces.most), CountRange(0, self.holes.most))


def wanted_counts(learnt: ObjectTopology | None, interior: str, settings: ChoiceSettings) -> Counts:
    """Return the pieces and holes that an object may have: the user's, or else those learnt."""
    learnt = learnt or ObjectTopology()
    pieces, holes = CountRange(learnt.pieces, learnt.pieces), CountRange()
    if learnt.holes or (learnt.holes == 0 and interior != "with holes"):
        holes = CountRange(learnt.holes, learnt.holes)
    if interior == "solid":
        holes = CountRange(0, 0)
    if settings.components is not None:
        pieces = CountRange(settings.components if settings.exact else 1, settings.components)
    if settings.holes is not None:
        holes = CountRange(settings.holes if settings.exact else 0, settings.holes)
    return Counts(pieces, holes)


def wanted_count(learnt: ObjectTopology | None, settings: ChoiceSettings) -> int | None:
    """Return the number of objects in an image, or None for all that stand out."""
    if settings.count is None and settings.learnt_count and learnt:
        return learnt.count
    return settings.count
