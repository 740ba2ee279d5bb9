"""What a model says of how good it is."""

from dataclasses import dataclass
from typing import Literal

from topotrace.words import counted

LearnerName = Literal["densities", "classifier", "network", "pretrained"]
Measure = Literal["f1", "iou", "recall"]

NEARLY_PERFECT = 0.95
_TELLING_GAP = 0.05  # by which the score on seen examples exceeds that on held-out ones
_ENOUGH_OBJECTS = 20  # a score that rests on fewer is rough
_MEANINGS = {
    "f1": "F1, which missed and false objects both lower",
    "iou": "IoU, the overlap with your outlines",
    "recall": "the share of your outlines that it found",
}


@dataclass(frozen=True)
class HeldOutScore:
    """How well a learner did on examples that it had not seen. Scores run from 0 to 1."""

    measure: Measure
    score: float
    objects: int  # that the score rests on
    images: int  # that they lie in, or 0 if they lie in a part of an image
    seen_score: float  # on examples that it had learnt from
    is_earlier: bool = False  # whether the network has been trained further since

    @property
    def more_would_help(self) -> bool:
        """Whether the learner did clearly better on what it had seen."""
        return self.score < NEARLY_PERFECT and self.seen_score - self.score >= _TELLING_GAP

    def __str__(self) -> str:
        place = counted(self.images, "image") if self.images else "a part of an image"
        roughly = "roughly " if self.objects < _ENOUGH_OBJECTS else ""
        score = (
            f"{counted(self.objects, 'object')} in {place} that it had not seen, it scored "
            f"{roughly}{self.score:.2f} of 1 ({_MEANINGS[self.measure]})"
        )
        if self.is_earlier:
            return f"In an earlier training, on {score}. To test it again, add a new image."
        return f"On {score}. {self._advice()}"

    def _advice(self) -> str:
        if self.score >= NEARLY_PERFECT:
            return "More examples like these are not needed."
        seen = f"On examples that it had seen it scored {self.seen_score:.2f}"
        if self.more_would_help:
            return f"{seen}, so more examples would probably help."
        return f"{seen}, so more examples like these would probably help little."


@dataclass(frozen=True)
class TrainingReport:
    """Which learner made a model, and how good it is. `str` puts that in words."""

    learner: LearnerName
    held_out: HeldOutScore | None = None
    stopped: bool = False  # before the training's end

    def __str__(self) -> str:
        learner = "pretrained encoder" if self.learner == "pretrained" else self.learner
        learnt = f"Learnt with the {learner}{', and stopped early' if self.stopped else ''}."
        if self.held_out:
            return f"{learnt} {self.held_out}"
        if self.stopped:
            return f"{learnt} Train to the end to learn how good it is."
        return (
            f"{learnt} No examples were spared to test it; train on more to learn how good it is."
        )
