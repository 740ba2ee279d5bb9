"""Which version made a result's outlines, so that no table mixes two versions in silence."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.metadata import version

from topotrace.evidence.generalist import weights
from topotrace.jobs.groups import Group

MIXED = (
    "Different versions outlined these images, so their numbers may differ for that reason alone. "
    "To have all outlined alike, run the batch into a new folder."
)


def current_version(groups: Iterable[Group]) -> str:
    """Name this TopoTrace and, if any of the groups is outlined by it, the shipped network."""
    uses_network = any(map(_uses_shipped_network, groups))
    name = f"TopoTrace {version('topotrace')}"
    return f"{name} with network {weights_digest()}" if uses_network else name


def _uses_shipped_network(group: Group) -> bool:
    if group.recipe.masks.from_masks:
        return False
    if group.recipe.expand.enabled:
        return group.recipe.expand.distance is None and not group.model
    return group.recipe.propose.uses_network and not group.model


def earlier_version(number: str | None) -> str:
    """Name the version of a result from before format 3."""
    return f"an earlier TopoTrace ({number})" if number else "an earlier TopoTrace"


def version_note(versions: Sequence[str]) -> str:
    """Return the sentence that marks one result among those of other versions."""
    return f"Outlined by {' and '.join(versions)}, unlike some of the other images."


@cache
def weights_digest() -> str:
    """Name the shipped weights by their contents."""
    contents = b"".join(path.read_bytes() for path in sorted(weights.FOLDER.glob("*.npz")))
    return hashlib.sha256(contents).hexdigest()[:8]
