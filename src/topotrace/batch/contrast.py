"""One contrast for all the pictures of a batch, so that they can be compared by eye."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from topotrace.batch.ownership import HIDDEN
from topotrace.batch.runner import Runner
from topotrace.imaging.display import Limits, automatic_limits
from topotrace.imaging.source import ImageSource
from topotrace.io.files import replacing
from topotrace.models.familiarity import middle_window

Opener = Callable[[], ImageSource]

_SAMPLED_IMAGES = 8
_SAMPLED_SIDE = 2048  # pixels, from an image's middle


def settle_contrast(folder: Path, openers: Sequence[Opener], runner: Runner) -> None:
    """Find limits that span images from all over a folder's first run. Later runs keep them."""
    if not openers or _stored(folder):
        return
    found: dict[str, list[list[Limits]]] = {}
    places = sorted(set(np.linspace(0, len(openers) - 1, _SAMPLED_IMAGES).astype(int)))
    for _, sample in runner.map(_sample, [openers[place] for place in places]):
        if not isinstance(sample, Exception):  # that is reported when the image's turn comes
            found.setdefault(sample[0], []).append(sample[1])
    spans = {
        kind: np.column_stack([np.min(own, axis=0)[:, 0], np.max(own, axis=0)[:, 1]]).tolist()
        for kind, own in found.items()
    }
    _path(folder).parent.mkdir(parents=True, exist_ok=True)
    with replacing(_path(folder)) as partial:
        partial.write_text(json.dumps(spans), "utf-8")


def contrast_of(folder: Path, image: ImageSource) -> list[Limits]:
    """Return the folder's limits for each layer of such an image, or none if it has none."""
    return [(low, high) for low, high in _stored(folder).get(_kind_of(image), [])]


def _sample(open_image: Opener) -> tuple[str, list[Limits]]:
    image = open_image()
    planes, window = image.planes(), middle_window(image.shape[-2:], _SAMPLED_SIDE)
    pixels = image.read(planes[len(planes) // 2], window)
    return _kind_of(image), automatic_limits(pixels, image.rgb)


def _kind_of(image: ImageSource) -> str:
    """Name what images must have in common to share a contrast."""
    dtype = image.read(image.planes()[0], np.s_[:1, :1]).dtype
    return f"{'RGB' if image.rgb else len(image.channels)} {dtype.name}"


def _stored(folder: Path) -> dict[str, list[list[float]]]:
    try:
        return dict(json.loads(_path(folder).read_bytes()))
    except (OSError, ValueError):
        return {}


def _path(folder: Path) -> Path:
    return folder / HIDDEN / "report" / "contrast.json"
