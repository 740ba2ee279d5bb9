"""How many objects, pieces and holes are wanted: what the user says, or else what was learnt."""

from topotrace.models.model import Model
from topotrace.parameters import ChoiceSettings
from topotrace.segmentation.object_cuts import Counts, Span


def wanted_counts(model: Model | None, interior: str, settings: ChoiceSettings) -> Counts:
    """Return the pieces and holes that each object may have."""
    learnt = model.topology if model else None
    pieces, holes = Counts()
    if learnt:
        pieces = Span(learnt.pieces, learnt.pieces)
        if learnt.holes or (learnt.holes == 0 and interior != "with holes"):
            holes = Span(learnt.holes, learnt.holes)
    if interior == "solid":
        holes = Span(0, 0)
    if settings.components is not None:
        pieces = Span(settings.components if settings.exact else 1, settings.components)
    if settings.holes is not None:
        holes = Span(settings.holes if settings.exact else 0, settings.holes)
    return Counts(pieces, holes)


def wanted_count(model: Model | None, settings: ChoiceSettings) -> int | None:
    """Return the number of objects in an image, or None for all that stand out."""
    if settings.count is None and settings.learnt_count and model and model.topology:
        return model.topology.count
    return settings.count
