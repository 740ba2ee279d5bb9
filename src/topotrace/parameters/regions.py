"""The settings of regions, which say where in an image the objects are sought."""

from typing import Literal

from topotrace.parameters.base import Settings, setting


class RegionSettings(Settings):
    """These settings confine a group to another group's regions, or make it a group of regions."""

    within: str | None = setting(
        None,
        "Inside",
        "A group of regions. Only objects whose middle lies in one of them are found.",
        unset="everywhere",
    )
    without: str | None = setting(
        None,
        "Outside",
        "A group of regions. Objects whose middle lies in one of them are left out.",
        unset="nothing",
    )
    region_source: Literal["drawn", "threshold"] | None = setting(
        None,
        "Regions are",
        "This group holds regions, which are drawn for each image or found by a threshold.",
        unset="not regions",
    )
    region_files: str | None = setting(
        None,
        "Region files",
        "A folder with a file of drawn regions for each image, or one file for all images.",
        unset="beside each image",
    )
    region_look: Literal["auto", "brighter", "darker"] = setting(
        "auto",
        "Region is",
        "The side of the threshold that is taken. Automatic is darker in a colour picture, and "
        "otherwise brighter.",
    )
    region_level: float | None = setting(
        None,
        "Region's threshold",
        "The mean of the group's channels at the region's edge. Automatic is Otsu's threshold, "
        "for each image.",
        slider=(1, 65535),
    )
    region_blur: float | None = setting(
        None,
        "Region's blur",
        "Blur before the threshold. Higher gives a smoother region with fewer pieces. Automatic "
        "is 1 % of the image's longer side.",
        slider=(0.5, 500),
        unit="px",
        gt=0,
        le=100_000,
    )

    @property
    def confined_by(self) -> list[str]:
        """The groups of regions that say where this one is sought."""
        return [name for name in (self.within, self.without) if name is not None]
