"""Learning which candidates are objects: from training images, or from the user's decisions."""

from collections.abc import Sequence

import numpy as np

from topotrace.curves.region import Region
from topotrace.learning.examples import Example
from topotrace.learning.model import Model
from topotrace.methods.top.candidates import Candidates
from topotrace.methods.top.proposals import Proposal
from topotrace.parameters import ProposeSettings

_FEWEST = 5  # good and bad candidates; with fewer, nothing is learnt
_LATEST = 100  # decisions of each kind that count


def fit_ranking(examples: Sequence[Example], model: Model) -> np.ndarray | None:
    """Logistic regression of how well a candidate matches an outline, on its traits."""
    from sklearn.linear_model import LogisticRegression

    examples = [example for example in examples if not example.partial]  # need the misses too
    if not examples:
        return None
    rows, matches = [], []
    for example in examples:
        proposal = Proposal(example.picture, ProposeSettings(), model)
        candidates = proposal.at(None)
        best = np.zeros(len(candidates))
        for region in example.regions:
            shared, size = candidates.shared_with(region)
            best = np.maximum(best, shared / (size + candidates.survey.pixels - shared))
        rows.append(proposal.traits(candidates.survey))
        matches.append(best)
    traits, good = np.concatenate(rows), np.clip((np.concatenate(matches) - 0.4) / 0.5, 0, 1)
    if min(good.sum(), (1 - good).sum()) < _FEWEST:
        return None
    middle, spread = traits.mean(axis=0), traits.std(axis=0) + 0.02
    twice = np.tile((traits - middle) / spread, (2, 1))  # once as good and once as bad, weighted
    fitted = LogisticRegression(C=0.3, max_iter=300).fit(
        twice, np.arange(len(twice)) < len(good), sample_weight=np.append(good, 1 - good)
    )
    weights = fitted.coef_[0] / spread
    return np.append(weights, fitted.intercept_[0] - weights @ middle)


def taught(
    candidates: Candidates, accepted: Sequence[Region], rejected: Sequence[Region]
) -> Candidates:
    """The candidates, judged again in the light of the user's decisions."""
    if not (accepted or rejected):
        return candidates
    return candidates.reweighted(liking(candidates, accepted, rejected))


def liking(
    candidates: Candidates, accepted: Sequence[Region], rejected: Sequence[Region]
) -> np.ndarray:
    """A factor on each score: above 1 for a likeness to the accepted, below 1 to the rejected."""
    survey = candidates.survey
    looks = np.column_stack(
        [
            np.log(survey.area) / 0.7,
            survey.inside / 15,
            survey.roundness / 0.2,
            survey.evenness / 0.15,
        ]
    )
    votes, total = np.zeros(len(survey)), np.ones(len(survey))
    for vote, regions in ((1, accepted), (-1, rejected)):
        for region in regions[-_LATEST:]:
            if (twin := candidates.twin_of(region)) is not None:
                likeness = np.exp(-0.5 * ((looks - looks[twin]) ** 2).sum(axis=1))
                votes, total = votes + vote * likeness, total + likeness
    return np.exp(np.where(votes > 0, 1, 3) * votes / total)
