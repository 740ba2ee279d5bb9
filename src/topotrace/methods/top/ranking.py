"""How much a candidate looks like an object.

Without a model, an object has a strong, even edge round a large area. What else it should be like
is read from the image: where a first choice finds a crowd, objects are also expected to be
convex, of the crowd's size, and as bright or dark as the crowd is.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np

from topotrace.methods.top.pool import Origin
from topotrace.methods.top.survey import Survey

Choose = Callable[[np.ndarray, np.ndarray], np.ndarray]  # (worth, eligible) to the rows chosen

BACKGROUND_SHARE = 0.3  # a region that runs along more of the frame is the background


@dataclass(frozen=True)
class Verdict:
    score: np.ndarray  # ranks single candidates
    worth: np.ndarray  # adds up, so that an object can be weighed against its parts
    standing: np.ndarray  # at 1 and above, it stands out enough to be chosen unasked

    def __getitem__(self, rows: np.ndarray) -> "Verdict":
        return Verdict(*(getattr(self, field.name)[rows] for field in fields(self)))

    def times(self, factors: np.ndarray) -> "Verdict":
        return Verdict(self.score * factors, self.worth * factors, self.standing * factors)


def untrained(
    survey: Survey,
    origins: np.ndarray,
    clutter: np.ndarray,
    radius: float,
    shape: tuple[int, int],
    choose: Choose,
) -> Verdict:
    contrast = np.maximum(survey.contrast, 1e-6)
    # The gap between objects has a contrast too, but not with the background.
    grounded = np.clip(survey.height / contrast, 0.7, 1)
    # Nor has the lit field of an eyepiece, however sharp its rim.
    grounded[(survey.height < 0.3 * contrast) & (survey.area > 0.1 * np.prod(shape))] = 0.01
    # Its dark corners are concave, unlike an object that the frame cuts.
    in_corner = ((survey.box[:, :2] == 0) | (survey.box[:, 2:] == shape)).all(axis=1)
    grounded[in_corner & (survey.on_frame > 0.35 * survey.perimeter) & (survey.solidity < 0.92)] = (
        0.01
    )
    above_noise = contrast * np.sqrt(survey.pixels) > 30 * clutter[0]
    strength = survey.edge**0.8 * contrast**0.4 * grounded
    whole = np.clip(1 - survey.frame_share / 0.4, 0.01, 1) * (
        1 - 0.4 * survey.on_frame / survey.perimeter
    )
    convex = survey.solidity**3 * survey.ellipticity**5 / np.sqrt(survey.elongation)
    small = 1 + 10 / np.sqrt(survey.pixels)
    octave = np.log2(np.sqrt(survey.area / np.pi))
    busy = np.interp(octave, range(len(clutter)), clutter)
    # However faint, a crisp outline far above the noise is real.
    crisp = (
        (survey.evenness > 0.9) & (survey.edge > 0.12 * contrast) & (survey.height > 0.7 * contrast)
    )
    sure = (
        crisp & (contrast > (12 * clutter[0] + 1) * small) & (survey.on_frame == 0) & (convex > 0.3)
    )

    def verdict(crowd: float, typical: np.ndarray | float) -> Verdict:
        floor = 0.7 - 0.5 * crowd
        quality = survey.evenness**2.5 * whole * (floor + (1 - floor) * convex) * typical
        # Ridges and necks cut things up, which is more often right in a crowd.
        quality *= np.where(origins == Origin.RIDGES, 0.55 + 0.6 * crowd, 1)
        # A crowd is its own clutter, so there the finest grain is the better measure.
        usual = busy - crowd * np.maximum(busy - 2.5 * clutter[0], 0)
        quality *= np.where(origins == Origin.NECKS, 0.7 + 0.1 * crowd, 1)
        return Verdict(
            score=quality * strength * survey.area**0.4,
            worth=quality * strength ** (1 + crowd / 2) * survey.area**0.85,
            standing=(above_noise & (grounded > 0.5))
            * np.maximum(contrast * quality / ((0.6 * usual + 0.12) * small), sure),
        )

    first = verdict(0.0, 1 / (1 + survey.area / (np.pi * (12 * radius) ** 2)))
    chosen = choose(first.worth, first.standing >= 1)
    if not len(chosen):
        return first
    weights = first.score[chosen] ** 2
    crowd = float(np.clip((weights.sum() ** 2 / (weights**2).sum() - 2) / 4, 0, 1))
    bright = np.sign(survey.step[:, 0])
    mostly = np.average(bright[chosen], weights=first.worth[chosen])
    typical = np.where(bright * mostly < 0, 1 - 0.9 * abs(mostly), 1)
    size = np.log(survey.area)
    usual = np.quantile(size[chosen], 0.5, weights=weights * convex[chosen], method="inverted_cdf")
    width = max(2.5 * np.average(abs(size[chosen] - usual), weights=weights), 0.8)
    second = verdict(crowd, typical * (1 + ((size - usual) / width) ** 2) ** (-crowd / 2))
    chosen = choose(second.worth, second.standing >= 1)
    if not len(chosen):
        return second
    leading = np.average(second.score[chosen], weights=second.score[chosen] ** 2)
    share = second.score / (leading * (0.35 - 0.31 * crowd))
    plain = second.standing / np.where(sure, 1, 16)
    return Verdict(
        second.score, second.worth, np.minimum(second.standing, np.maximum(share, plain))
    )


def traits(survey: Survey, thickness: float, shape: tuple[int, int]) -> np.ndarray:
    """What a ranking is learnt from. With a model, the survey's values are its probabilities."""
    size = np.log(survey.area / (np.pi * thickness**2))
    middle = np.linalg.norm((survey.centre + 0.5) / shape - 0.5, axis=1)
    return np.column_stack(
        [
            survey.inside / 100,
            survey.outside / 100,
            survey.spread / 50,
            survey.edge / 20,
            survey.evenness,
            survey.solidity,
            survey.ellipticity,
            survey.roundness,
            np.log(survey.elongation),
            survey.on_frame / survey.perimeter,
            survey.pixels / survey.area,
            size,
            np.hypot(size, 0.5),
            middle,
            np.log1p(np.minimum(survey.persistence, 4)),
        ]
    )


def trained(survey: Survey, traits: np.ndarray, weights: np.ndarray | None) -> Verdict:
    """The score is the chance that a candidate is one of the objects, in percent."""
    if weights is None:
        chance = np.clip(survey.contrast / 80, 0, 1) * survey.evenness * np.sqrt(survey.solidity)
        chance *= 1 - survey.on_frame / survey.perimeter
    else:
        chance = 1 / (1 + np.exp(-np.clip(traits @ weights[:-1] + weights[-1], -30, 30)))
    return Verdict(100 * chance, chance**2.0 * survey.area**0.5, chance / 0.35)
