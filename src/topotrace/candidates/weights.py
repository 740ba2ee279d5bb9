"""What each term of the untrained score weighs. `training/fit_ranking.py` chooses the numbers."""

from typing import NamedTuple


class Weights(NamedTuple):
    """A candidate's score is the exponential of a weighted sum of terms.

    Where two weights share a name, the first holds for an object alone, and the second in a crowd.
    """

    # An object differs from its surroundings, and has a steep edge that is the same all round.
    contrast: float = 0.35
    edge: float = 0.85
    evenness: float = 2.5
    # What lasts through much of its hierarchy is no accident of one threshold.
    persistence: float = 0.1
    # Of two candidates that are as clear, the larger is the likelier to be meant.
    size_alone: float = 0.6
    size_in_crowd: float = 0.45
    # Against its own parts together, a whole counts by this power of its area.
    wholeness: float = 0.9
    # Dents and lobes mark a clump or a gap, above all in a crowd.
    irregularity_alone: float = 0.5
    irregularity_in_crowd: float = 2.0
    # Cutting at a neck or a ridge is less often right where few objects can touch.
    parted_alone: float = 0.4
    # People aim at a single object.
    off_centre_alone: float = 2.0
    # What is far wider than the image's detail may be a packed crowd.
    carpet: float = 1.0
    # What hugs the frame and is hollow is the surround of something else.
    surround: float = 6.7
    # The objects of an image are alike in colour, and those of a crowd in size.
    unlike_colour: float = 2.0
    unlike_size_in_crowd: float = 0.5
    # A candidate is chosen unasked from this share of the leading objects' score.
    bar_alone: float = 0.4
    bar_in_crowd: float = 0.06
