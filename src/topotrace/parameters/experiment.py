"""The settings that say how a batch's images make up an experiment."""

from topotrace.parameters.base import Settings, setting


class ExperimentSettings(Settings):
    """These settings say what the names of a batch's files mean. They change no outline."""

    pattern: str | None = setting(
        None,
        "Names",
        "How files are named, as in {condition}/{well}_w{channel}.tif. Each name in braces becomes "
        "a column, but {channel}, {z} and {t} join files into one image. * is any text.",
        unset="none",
    )
