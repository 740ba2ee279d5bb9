"""Every setting, declared once. The forms, the command's options and recipes derive from these."""

from topotrace.parameters.base import Settings, refuse_options, setting
from topotrace.parameters.classes import ClassSettings, Filter, LearntRule, Threshold, Thresholds
from topotrace.parameters.cutting import CutSettings, TopologySettings
from topotrace.parameters.experiment import ExperimentSettings
from topotrace.parameters.job import (
    ExpandSettings,
    ExportSettings,
    ImageSettings,
    Link,
    Padding,
    StackSettings,
)
from topotrace.parameters.outlining import (
    ChoiceSettings,
    Look,
    ProposeSettings,
    RefineSettings,
    TrainSettings,
)
from topotrace.parameters.recipe import Recipe

__all__ = [
    "ChoiceSettings",
    "ClassSettings",
    "CutSettings",
    "ExpandSettings",
    "ExperimentSettings",
    "ExportSettings",
    "Filter",
    "ImageSettings",
    "LearntRule",
    "Link",
    "Look",
    "Padding",
    "ProposeSettings",
    "Recipe",
    "RefineSettings",
    "Settings",
    "StackSettings",
    "Threshold",
    "Thresholds",
    "TopologySettings",
    "TrainSettings",
    "refuse_options",
    "setting",
]
