"""How much a candidate looks like an object."""

import numpy as np

from topotrace.methods.top.survey import Survey


def frame_share(survey: Survey, shape: tuple[int, int]) -> np.ndarray:
    """The share of the image's frame that each candidate runs along."""
    return survey.on_frame / (2 * sum(shape))


def scores(survey: Survey, shape: tuple[int, int]) -> np.ndarray:
    """A strong edge round a large, compact area that differs from its surroundings."""
    clear_of_frame = np.clip(1 - frame_share(survey, shape) / 0.4, 0.01, 1)
    strength = np.sqrt(survey.edge * survey.contrast)
    return strength * survey.area**0.25 * np.sqrt(survey.roundness) * clear_of_frame
