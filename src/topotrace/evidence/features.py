"""Named features. A model stores the names that it reads, so others can be added or reordered."""

from collections.abc import Mapping, Sequence

import numpy as np

from topotrace.errors import TopoTraceError
from topotrace.imaging.background import flattened, leading_channel
from topotrace.imaging.filters import blur, curvatures

_SCALES = (0.7, 1.5, 3.0, 6.0, 12.0)


def pixel_features(values: np.ndarray) -> dict[str, np.ndarray]:
    """Return (H, W) features at several scales, relative to the image's background and range.

    Saved models refer to these by name, so one whose meaning changes needs a new name.
    """
    smooth = flattened(values)
    features = {}
    previous_scale = 0.0
    for scale in _SCALES:
        smooth = blur(smooth, np.sqrt(scale**2 - previous_scale**2))
        previous_scale = scale
        channels = smooth.shape[2]
        grey = leading_channel(smooth) if channels == 1 else np.linalg.norm(smooth, axis=2)
        grey = np.ascontiguousarray(grey)
        for channel in range(channels):
            features[f"channel_{channel}@{scale}"] = smooth[..., channel]
        for index, curvature in enumerate(curvatures(grey)):
            features[f"curvature_{index}@{scale}"] = curvature * scale**2
        gradient = np.hypot(*np.gradient(np.pad(grey, 1, "edge")))[1:-1, 1:-1]
        features[f"gradient@{scale}"] = scale * gradient
        if scale == _SCALES[0]:
            finest = grey
        else:
            features[f"texture@{scale}"] = np.sqrt(blur((finest - grey) ** 2, scale))
    return features


def select_features(features: Mapping[str, np.ndarray], names: Sequence[str]) -> list[np.ndarray]:
    """Return the features that a model names, in its order."""
    unknown = [name for name in names if name not in features]
    if unknown:
        raise TopoTraceError(
            f"The model needs features that this TopoTrace lacks: {', '.join(unknown)}. "
            "Upgrade, or train it again."
        )
    return [features[name] for name in names]
