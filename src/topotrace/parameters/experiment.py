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
    compare: str | None = setting(
        None,
        "Compare by",
        "The column that names the conditions, or several with commas. Automatic is condition, "
        "or else the first column in which the images differ.",
    )
    replicate: str | None = setting(
        None,
        "Replicate",
        "The column that names a replicate, whose objects are averaged first. Automatic is well, "
        "or else image.",
    )
    plot: str | None = setting(
        None,
        "Plot",
        "The columns and classes to plot by condition, with commas. Automatic is the formulas, "
        "the classes' shares, the count, the size and the means.",
    )
