"""Blank images with named axes, and their exports."""

from types import SimpleNamespace

from topotrace import Recipe, measure
from topotrace.io.exports import export


def stack(axes, shape, scale=None, units=None, channels=1):
    return SimpleNamespace(
        transforms={},
        patient_space=None,
        frame_times=(),
        name="a.tif",
        axes=axes,
        shape=shape,
        scale=scale or (1,) * len(axes),
        units=units or ("pixel",) * len(axes),
        channels=("",) * channels,
        rgb=False,
    )


def exported(folder, source, regions, **switches):
    recipe = Recipe(export={"overlay": False} | switches)
    export(folder / "a", source, regions, measure(regions), recipe)
