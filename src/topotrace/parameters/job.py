"""The settings that say what goes into a job and what comes out of it."""

from typing import Any, Literal, Self

from pydantic import field_validator, model_validator

from topotrace.parameters.base import Settings, setting

Padding = Literal["auto", "present", "none"]

PIXEL_SIZE = ("pixel_size", "pixel_unit")
CALIBRATION = (*PIXEL_SIZE, "z_step", "z_unit", "frame_interval", "time_unit")
PREPROCESSING = ("colour", "padding", "range_min", "range_max")

Link = Literal["auto", "apart", "Z", "T", "TZ"]


class ImageSettings(Settings):
    """These settings name and choose the channels, say how to read them, and calibrate the axes."""

    channels: tuple[str, ...] = setting(
        (),
        "Outline on",
        "The channels to outline on, by name or by number from 1. None chosen means all. "
        "All channels are measured.",
    )
    channel_names: tuple[str, ...] = setting(
        (),
        "Channel names",
        "A name for each channel, in place of the file's own.",
    )
    colour: Literal["auto", "RGB", "channels"] = setting(
        "auto",
        "Read as",
        "Whether three channels are outlined as one colour picture, or as separate stains. "
        "Automatic follows the file, and a model reads them as it read its examples.",
    )
    padding: Padding = setting(
        "auto",
        "Padding",
        "Present takes a constant surround for bars or a mask, and outlines only what is inside "
        "the field. None takes it for background, so that the field may be an object.",
    )
    range_min: float | None = setting(
        None,
        "Range from",
        "The stored value that counts as 0 % in every channel. It has no effect on a stain.",
        slider=(0, 65535),
    )
    range_max: float | None = setting(
        None,
        "Range to",
        "The stored value that counts as 100 %. Lower finds faint objects beside bright ones.",
        slider=(1, 65535),
    )
    pixel_size: float | None = setting(
        None,
        "Pixel size",
        "The width and height of a pixel, in place of the file's own.",
        unset="the file's",
        slider=(0.001, 1000),
        gt=0,
    )
    pixel_unit: str = setting(
        "micrometer", "Pixel unit", "The unit of the pixel size that is given.", min_length=1
    )
    z_step: float | None = setting(
        None,
        "Z step",
        "The distance from one slice to the next, in place of the file's own.",
        unset="the file's",
        slider=(0.001, 1000),
        gt=0,
    )
    z_unit: str | None = setting(
        None, "Z unit", "The unit of the z step that is given.", unset="the pixel unit"
    )
    frame_interval: float | None = setting(
        None,
        "Frame interval",
        "The time from one frame to the next, in place of the file's own.",
        unset="the file's",
        slider=(0.001, 10_000),
        gt=0,
    )
    time_unit: str = setting(
        "second", "Time unit", "The unit of the frame interval that is given.", min_length=1
    )
    white: float | None = setting(
        None,
        "White",
        "The value at which a colour picture has no stain, in place of what its bit depth or its "
        "blank glass gives. A higher one raises the densities of haematoxylin and DAB.",
        unset="auto",
        slider=(1, 65535),
        gt=0,
    )

    @property
    def has_range(self) -> bool:
        """Whether either end of the range of values is given."""
        return self.range_min is not None or self.range_max is not None

    def for_preprocessing(self) -> Self:
        """Return only the settings that say how pixels are read, with the rest at defaults."""
        return self.of(**self.model_dump(include=set(PREPROCESSING)))

    @model_validator(mode="before")
    @classmethod
    def _with_z_unit(cls, given: Any) -> Any:
        """Record the z step's unit with it, so that a later pixel unit leaves it as it is."""
        if isinstance(given, dict) and given.get("z_step") and not given.get("z_unit"):
            unit = given.get("pixel_unit", cls.model_fields["pixel_unit"].default)
            return given | {"z_unit": unit}
        return given

    @field_validator("channels", "channel_names", mode="before")
    @classmethod
    def _as_names(cls, given: Any) -> Any:
        """Take one channel for a list of one, and a number for its digits."""
        listed = [given] if isinstance(given, str | int) else given
        if not isinstance(listed, list | tuple):
            return listed
        return tuple(str(each) if isinstance(each, int) else each for each in listed)


class ExpandSettings(Settings):
    """These settings grow a group's objects round those of another, as cells round nuclei."""

    enabled: bool = setting(
        False, "Grow round a group", "Grow these objects round others, instead of outlining them."
    )
    around: str | None = setting(
        None, "Round", "The group that the cells are grown round.", unset="objects"
    )
    distance: float | None = setting(
        None,
        "By",
        "How far a cell reaches beyond its nucleus. Automatic is as far as the channels show.",
        slider=(0.5, 200),
        gt=0,
    )
    distance_unit: str | None = setting(
        None,
        "Distance unit",
        "The unit of that distance, such as pixel or micrometer.",
        unset="the image's",
    )

    @property
    def is_by_distance(self) -> bool:
        """Whether the objects are grown without a look at the image."""
        return self.enabled and self.distance is not None


class ExportSettings(Settings):
    """These settings choose the files that are written for each image."""

    geojson: bool = setting(True, "GeoJSON, for QuPath", "Write <name>.geojson.")
    labels: bool = setting(True, "Label image", "Write <name>.labels.tif.")
    measurements: bool = setting(True, "Measurements", "Write <name>.measurements.csv.")
    rois: bool = setting(True, "ROIs, for ImageJ", "Write <name>.rois.zip.")
    overlay: bool = setting(True, "Picture of the outlines", "Write <name>.overlay.png.")
    coco: bool = setting(False, "COCO (export only)", "Write <name>.coco.json.")
    svg: bool = setting(False, "SVG (export only)", "Write <name>.svg.")
    ome_zarr: bool = setting(False, "OME-Zarr labels", "Write <name>.labels.ome.zarr.zip.")
    ctc: bool = setting(
        False, "Cell Tracking Challenge (export only)", "Of a film, write <name>.ctc.zip."
    )
    geff: bool = setting(False, "GEFF (export only)", "Of a film, write <name>.geff.zip.")


class StackSettings(Settings):
    """These settings say whether the planes of a stack hold solids, tracks or neither."""

    link: Link = setting(
        "auto",
        "Link planes",
        "Automatic gives an object one id through a stack whose file names its axes. Z (depth), "
        "T (time) and TZ say what unnamed axes are. Apart gives each plane its own ids.",
    )
