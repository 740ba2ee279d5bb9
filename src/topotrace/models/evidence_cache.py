"""The evidence that models have worked out, kept while both the image and the model live."""

from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Lock
from weakref import WeakKeyDictionary

from topotrace.evidence.evidence import Evidence
from topotrace.imaging.normalised import NormalisedImage


@dataclass
class _Entry:
    lock: Lock = field(default_factory=Lock)
    evidence: Evidence | None = None


_entries: WeakKeyDictionary[NormalisedImage, WeakKeyDictionary[object, _Entry]] = (
    WeakKeyDictionary()
)
_entries_lock = Lock()


def cached_evidence(
    image: NormalisedImage, model: object, compute: Callable[[], Evidence]
) -> Evidence:
    """Compute a model's evidence for an image once, however many threads ask for it."""
    with _entries_lock:
        entry = _entries.setdefault(image, WeakKeyDictionary()).setdefault(model, _Entry())
    with entry.lock:
        if entry.evidence is None:
            entry.evidence = compute()
        return entry.evidence
