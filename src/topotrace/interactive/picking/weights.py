"""These are the weights of the features, in nats. `fit_picking.py` fits `fitted.json`."""

import json
from importlib.resources import files

import numpy as np

from topotrace.methods.topocut.interactive.neighbourhood import Features, weighted_sum

# The tables are for the shapes at a "first" click, at a "later" one and in a "box", and for the
# pixels that a click may "add" or "remove". Each has a twin, such as "sam_first", for use with SAM.
FITTED: dict[str, dict[str, float]] = json.loads(
    files(__package__).joinpath("fitted.json").read_text(encoding="utf-8")
)
# These features need a model or accepted objects, which the fitting does without.
SET_BY_HAND = {"chosen_by_model": 8.0, "odd_size": -1.5}


def linear_score(features: Features, table: str) -> np.ndarray:
    """Return the weighted sum of some features, by one of the tables."""
    return weighted_sum(features, FITTED[table] | SET_BY_HAND)
