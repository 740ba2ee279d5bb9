"""The images of a batch that are unlike the rest, and why.

References
----------
Iglewicz and Hoaglin (1993), How to Detect and Handle Outliers: the modified z-score and its limit.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from topotrace.batch.findings import DOUBT, Findings, ImageTotals, Quantity
from topotrace.words import group_title, rounded

MIN_IMAGES = 5  # with fewer, nothing is usual
MAX_Z_SCORE = 3.5
_SD_PER_MAD = 1.4826
# Images that are nearly alike have a tiny spread, which must not make a trifle stand out.
_MIN_RELATIVE_SPREAD = 0.05
_MIN_SHARE_SPREAD = 0.02  # of a class's share, and of doubt

Reasons = Iterator[tuple[ImageTotals, str]]


def find_outliers(findings: Findings) -> dict[str, list[str]]:
    """Return the reasons to look at each image that has any, by its stem. The most come first."""
    images = findings.images
    found = [(image, image.note) for image in images if image.note]
    for group, classes in findings.counts.items():
        having = [image for image in images if group in image.counts]
        found += _by_count(having, group)
        names = sorted(filter(None, classes), key=lambda name: classes[name])
        # Of two classes, the one's share says all about the other's.
        for name in names[:1] if len(classes) == 2 else names:
            found += _by_share([image for image in having if image.counts[group]], group, name)
    for quantity in dict.fromkeys(quantity for image in images for quantity in image.spreads):
        found += _by_mean([image for image in images if quantity in image.spreads], quantity)
    reasons = defaultdict(list)
    for image, reason in found:
        reasons[image.stem].append(reason)
    return dict(sorted(reasons.items(), key=lambda item: -len(item[1])))


def _z_scores(values: Sequence[float], min_spread: np.ndarray | float) -> np.ndarray:
    """Return robust z-scores. The least spread is what chance alone would give each value."""
    if len(values) < MIN_IMAGES:
        return np.zeros(len(values))
    offsets = np.subtract(values, np.median(values))
    spread = np.maximum(_SD_PER_MAD * np.median(abs(offsets)), min_spread)
    return np.divide(offsets, spread, out=np.zeros(len(values)), where=spread > 0)


def _by_count(images: Sequence[ImageTotals], group: str | None) -> Reasons:
    counts, noun = [image.counts[group].total() for image in images], group_title(group)
    usual = float(np.median(counts))
    scores = _z_scores(counts, max(math.sqrt(usual), _MIN_RELATIVE_SPREAD * usual, 1))
    for image, count, score in zip(images, counts, scores, strict=True):
        if count == 0 and (usual > 0 or not any(counts)):
            yield image, f"It has no {noun}."
        elif abs(score) > MAX_Z_SCORE:
            amount = "many" if score > 0 else "few"
            yield image, f"It has {amount} {noun}: {count:,}, where {rounded(usual)} is usual."


def _by_share(images: Sequence[ImageTotals], group: str | None, name: str) -> Reasons:
    totals = np.array([image.counts[group].total() for image in images])
    shares = [image.counts[group][name] / image.counts[group].total() for image in images]
    usual = float(np.median(shares))
    # One object more or less is always within chance.
    by_chance = np.maximum(np.sqrt(usual * (1 - usual) / totals), 1 / totals)
    scores = _z_scores(shares, np.maximum(by_chance, _MIN_SHARE_SPREAD))
    for image, share, score in zip(images, shares, scores, strict=True):
        if abs(score) > MAX_Z_SCORE:
            noun = group_title(group)
            yield image, f"{share:.0%} of its {noun} are {name}, where {usual:.0%} is usual."


def _by_mean(images: Sequence[ImageTotals], quantity: Quantity) -> Reasons:
    sizes, means, deviations = np.array([image.spreads[quantity] for image in images]).T
    usual, noun = float(np.median(means)), group_title(quantity.group)
    is_doubt = quantity.column == DOUBT
    least = _MIN_SHARE_SPREAD if is_doubt else _MIN_RELATIVE_SPREAD * abs(usual)
    scores = _z_scores(means, np.maximum(np.median(deviations) / np.sqrt(sizes), least))
    for image, mean, score in zip(images, means, scores, strict=True):
        figures = f"{rounded(mean)} on average, where {rounded(usual)} is usual."
        if is_doubt and score > MAX_Z_SCORE:
            yield image, f"The outlines of its {noun} are doubtful: {figures}"
        elif not is_doubt and abs(score) > MAX_Z_SCORE:
            level = "high" if score > 0 else "low"
            yield image, f"Its {noun} have a {level} {quantity.heading}: {figures}"
