"""What each cue adds to the log odds that an outline is wrong.

`benchmarks/fit_doubt.py` chooses the numbers.
"""

from collections.abc import Mapping
from typing import NamedTuple

from scipy.special import expit


class DoubtWeights(NamedTuple):
    """A logistic regression on the cues of `doubt_cues`."""

    intercept: float
    unsupported: float  # no candidate with a high score is like the region
    rivalled: float  # the candidates with high scores there are unlike it
    fleeting: float  # its own candidate soon merges with a neighbour as T rises
    unstable: float  # its area changes much with the threshold
    concave: float  # it fills little of its convex hull
    necked: float  # it has a deep dent
    overruled: float  # its pixels or its holes go against the model's evidence
    # These compare it with the other regions of the image.
    small: float
    faint: float
    odd_colour: float

    def chance(self, cues: Mapping[str, float]) -> float:
        """Return the chance that a region with these cues is wrong."""
        return float(expit(self.intercept + sum(getattr(self, n) * cues[n] for n in cues)))


# The two decoders score and nest their candidates differently.
FROM_EVIDENCE = DoubtWeights(
    intercept=-3.35,
    unsupported=1.61,
    rivalled=0.04,
    fleeting=0.86,
    unstable=1.82,
    concave=0.0,
    necked=0.22,
    overruled=6.68,
    small=0.22,
    faint=0.14,
    odd_colour=0.34,
)
FROM_PIXELS = DoubtWeights(
    intercept=-1.17,
    unsupported=1.47,
    rivalled=1.59,
    fleeting=0.3,
    unstable=2.59,
    concave=0.33,
    necked=0.28,
    overruled=6.86,
    small=0.38,
    faint=0.13,
    odd_colour=0.42,
)
