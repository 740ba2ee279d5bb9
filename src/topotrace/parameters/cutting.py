"""The settings of TopoCut."""

from typing import Literal

from topotrace.parameters.base import Settings, setting


class TopologySettings(Settings):
    """These settings say how many pieces and holes an object may have."""

    components: int | None = setting(
        1, "Pieces", "The most pieces that an object may have.", unset="any", slider=(1, 20), ge=1
    )
    holes: int | None = setting(
        None, "Holes", "The most holes that an object may have.", unset="any", slider=(0, 20), ge=0
    )
    tunnels: int | None = setting(
        None, "Tunnels", "In 3D, 0 forbids tunnels.", slider=(0, 1), unset="any", ge=0, le=0
    )
    exact: bool = setting(False, "Exactly so many", "Make the counts exact, not upper bounds.")
    min_size: int = setting(
        9,
        "Smallest size",
        "With exact counts, each piece and hole has at least this many pixels.",
        slider=(2, 5000),
        unit="px²",
        ge=1,
    )
    eagerness: float = setting(
        1.0,
        "Connect or discard",
        "What a stray piece is worth against the bridge to it. Higher connects; lower discards.",
        slider=(0.1, 10),
        gt=0,
    )
    strategy: Literal["energy", "robustness"] = setting(
        "energy",
        "Repair by",
        "Energy makes the cheapest repairs. Robustness is the paper's: it bridges more readily.",
    )


class CutSettings(Settings):
    """These settings govern the graph cut."""

    evidence: Literal["network", "image"] = setting(
        "network",
        "Look at",
        "Without a model, the network that comes with TopoTrace, or the image's pixels alone, as "
        "in the paper.",
    )
    smoothness: float = setting(
        1.0,
        "Smoothness η",
        "The price of outline. Higher gives plainer shapes; lower follows thin parts.",
        slider=(0.05, 20),
        ge=0,
    )
    nearness: float = setting(
        1.0,
        "Trust in distance",
        "How much a pixel's distance from the strokes counts beside its colour. Higher stays "
        "closer to them.",
        slider=(0, 4),
        ge=0,
    )
    appearance: Literal["mixtures", "densities"] = setting(
        "mixtures",
        "Appearance",
        "Mixtures suit objects of several colours. Densities are those that Refine uses.",
    )
    band: float | None = setting(
        None,
        "Band",
        "When cutting from outlines, how many pixels either side of the outline are decided anew.",
        slider=(1, 200),
        unit="px",
        gt=0,
    )
    pretrained: bool = setting(
        False,
        "Use SAM",
        "Let the pretrained network SAM 2.1 advise on clicks, boxes and strokes. It helps most on "
        "photographs, and needs the pretrained extra.",
    )
