"""This module refuses the options that a call would ignore.

`given` is what the caller asked for by name. A recipe is not checked: it holds the settings of
every step, and serves with or without a model.
"""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from topotrace.curves.calibration import METRES
from topotrace.errors import TopoTraceError
from topotrace.methods.topocut.solver import check_topology_options
from topotrace.models.model import Model
from topotrace.parameters import ChoiceSettings, TopologySettings, refuse_options
from topotrace.parameters.job import PIXEL_SIZE

CutSource = Literal["seeds", "regions", "probabilities", "labels"]


def check_propose_options(given: Mapping[str, Any], model: Model | None) -> None:
    """Raise an error if proposing with this model would ignore an option."""
    if model and given.get("look") != "auto":
        refuse_options(given, ["look"], "with a model, which has learnt how the objects look")
    if model:
        refuse_options(given, ["evidence"], "with a model, which gives its own evidence")
    if given.get("paper_units") and given.get("evidence") == "network":
        refuse_options(given, ["evidence"], "in the paper's units, which are those of the pixels")


def check_pixel_size(given: Mapping[str, Any], model: Model | None) -> None:
    """Raise an error if a pixel size is given where nothing would follow it."""
    if not (model and model.pixel_size):
        refuse_options(given, PIXEL_SIZE, "without a model that knows its examples' pixel size")
    check_pixel_unit(given.get("pixel_unit"))


def check_pixel_unit(unit: str | None) -> None:
    """Raise an error unless the unit of a pixel size that a model is to follow is a length."""
    if unit is not None and unit not in METRES:
        raise TopoTraceError(f"pixel_unit is {unit!r}. Give one of: {', '.join(METRES)}.")


def check_choice_options(given: Mapping[str, Any], settings: ChoiceSettings) -> None:
    """Raise an error if choosing with these settings would ignore an option."""
    if settings.components is None and settings.holes is None:
        refuse_options(given, ["exact"], "without a count of components or holes")
    if given.get("interior") == "solid" and given.get("holes"):
        raise TopoTraceError("A solid object has no holes. Leave out either interior or holes.")


def check_refine_options(given: Mapping[str, Any], model: Model | None) -> None:
    """Raise an error if refining would ignore an option, with this model or without one."""
    if model:
        refuse_options(
            given,
            ["bandwidth", "pooled", "per_contour"],
            "with a model, which has its own densities",
        )
    # A weight of 0 asks for no prior, and gets none.
    if not (model and model.outline_prior) and np.any(given.get("lambda_prior")):
        refuse_options(given, ["lambda_prior"], "without a model that has learnt a shape")


def check_train_options(given: Mapping[str, Any]) -> None:
    """Raise an error if training would ignore an option. `given` may hold `model` and `longer`."""
    if given.get("learner") == "densities":
        refuse_options(given, ["model", "longer"], "on densities, which are learnt at once")


def check_cut_options(
    given: Mapping[str, Any], topology: TopologySettings, source: CutSource, ndim: int
) -> None:
    """Raise an error if a cut or a repair from this source would ignore an option.

    `given` may also hold the `model`, `regions`, `hole_seeds` and `spacing`.
    """
    check_topology_options(given, topology, ndim)
    if ndim == 3:
        refuse_options(given, ["model", "pretrained", "regions", "hole_seeds"], "on a volume")
    if given.get("model") or given.get("pretrained"):
        refuse_options(given, ["evidence"], "with a model or SAM, which gives its own evidence")
    if (ndim == 3 or source == "regions") and given.get("evidence") == "network":
        refuse_options(given, ["evidence"], "on a volume, or on a cut that starts from regions")
    if source != "regions":
        refuse_options(given, ["band"], "unless the cut starts from regions")
    if source in ("probabilities", "labels"):
        unused = ["model", "pretrained", "evidence", "nearness", "appearance"]
        refuse_options(given, unused, f"on a repair of {source}")
    elif ndim == 2:
        refuse_options(given, ["spacing"], "on a cut of a 2D image")
    if source == "labels":
        refuse_options(given, ["smoothness", "spacing"], "on a repair of labels or a mask")
