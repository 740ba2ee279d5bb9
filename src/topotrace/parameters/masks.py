"""The settings for objects that another tool has outlined."""

from topotrace.parameters.base import Settings, setting


class MaskSettings(Settings):
    """These settings take the first group's objects from another tool's label images."""

    from_masks: bool = setting(
        False, "From masks", "Take the objects from label images, instead of outlining them."
    )
    repair_masks: bool = setting(
        False,
        "Repair the masks' topology",
        "Give each object of a mask the pieces and holes that are set; by default, one piece.",
    )
