"""This module refuses the options of a topology that would have no effect."""

from collections.abc import Mapping
from typing import Any

from topotrace.parameters import TopologySettings, refuse_options


def check_topology_options(given: Mapping[str, Any], settings: TopologySettings, ndim: int) -> None:
    """Raise an error if an option would be ignored.

    `given` holds what the caller asked for by name, and `settings` all that is in force.
    """
    if ndim == 2:
        refuse_options(given, ["tunnels"], "in 2D; use holes")
    if settings.components is None and settings.holes is None:
        refuse_options(given, ["exact", "strategy"], "without a count of components or holes")
    if settings.components is None:
        refuse_options(given, ["eagerness"], "without a count of components")
    if not settings.exact and settings.strategy == "robustness":
        refuse_options(given, ["eagerness"], "with the robustness strategy")
    if not settings.exact and given.get("hole_seeds") is None:
        refuse_options(given, ["min_size"], "without exact counts or hole seeds")
