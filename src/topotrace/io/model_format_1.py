"""Model files of format 1, which had no tags and did not name their features."""

from typing import Any

Content = dict[str, Any]

_FACTS = ("channels", "images", "objects", "thickness", "frame")
_LAYERS = ("first", "second", "last")
_SCALES = (0.7, 1.5, 3.0, 6.0, 12.0)
_RANKING_FEATURES = (
    "probability_inside",
    "core_probability_inside",
    "probability_outside",
    "core_probability_outside",
    "spread",
    "edge_strength",
    "evenness",
    "solidity",
    "ellipticity",
    "roundness",
    "log_elongation",
    "share_on_frame",
    "share_filled",
    "log_size",
    "size_mismatch",
    "off_centre",
    "log_persistence",
)


def to_format_2(old: Content) -> Content:
    """Migrate a model's JSON. Its arrays stay as they are."""
    densities = {"kind": "densities", "axis": old["axis"], "densities": old["densities"]}
    new = {name: old[name] for name in _FACTS}
    new["rgb"] = old["channels"] == 3
    new |= {"value_densities": densities, "appearance": densities, "ranker": None, "shape": None}
    new["strength"] = None
    new["topology"] = None
    new |= {"report": None, "familiarity": None}
    if old["classifier"]:
        new["appearance"] = {
            "kind": "classifier",
            "features": _name_pixel_features(old["channels"]),
            "layers": [old["classifier"][name] for name in _LAYERS],
            "direction": None,
        }
    if old["ranking"]:
        features = list(_RANKING_FEATURES)
        new["ranker"] = {"kind": "logistic", "features": features, "weights": old["ranking"]}
    if old["outline_prior"]:
        new["shape"] = {
            "kind": "elastic",
            "outline": old["outline_prior"],
            "hole": old["hole_prior"],
        }
    return new


def _name_pixel_features(channels: int) -> list[str]:
    kinds = [f"channel_{channel}" for channel in range(channels)]
    kinds += ["curvature_0", "curvature_1", "gradient", "texture"]
    names = [f"{kind}@{scale}" for scale in _SCALES for kind in kinds]
    names.remove(f"texture@{_SCALES[0]}")
    return names
