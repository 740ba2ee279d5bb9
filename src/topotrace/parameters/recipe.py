"""A recipe, which holds the settings of every step."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from pydantic import Field

from topotrace.errors import TopoTraceError
from topotrace.parameters.base import Settings
from topotrace.parameters.classes import ClassSettings
from topotrace.parameters.cutting import CutSettings, TopologySettings
from topotrace.parameters.experiment import ExperimentSettings
from topotrace.parameters.figure import FigureSettings
from topotrace.parameters.job import ExpandSettings, ExportSettings, ImageSettings, StackSettings
from topotrace.parameters.masks import MaskSettings
from topotrace.parameters.outlining import (
    ChoiceSettings,
    ProposeSettings,
    RefineSettings,
    TrainSettings,
)
from topotrace.parameters.regions import RegionSettings


class Recipe(Settings):
    """A recipe holds all the settings of one group of objects, step by step.

    Parameters
    ----------
    image, propose, choose, refine, topology, cut, train, stack, expand, classes, export : dict
        The settings of each step. Those that are left out take their defaults.
    region : dict
        The regions in which the objects are sought.
    experiment : dict
        What the names of a batch's files mean.
    masks, figure : dict
        Whether the objects come from another tool's masks, and how the overlay is drawn.

    Examples
    --------
    >>> import topotrace as tt
    >>> recipe = tt.Recipe(refine={"lambda_smooth": 1.0}).with_options(min_area=50)
    >>> recipe.refine.lambda_smooth, recipe.choose.min_area
    (1.0, 50.0)
    """

    image: ImageSettings = Field(default_factory=ImageSettings)
    propose: ProposeSettings = Field(default_factory=ProposeSettings)
    choose: ChoiceSettings = Field(default_factory=ChoiceSettings)
    refine: RefineSettings = Field(default_factory=RefineSettings)
    topology: TopologySettings = Field(default_factory=TopologySettings)
    cut: CutSettings = Field(default_factory=CutSettings)
    train: TrainSettings = Field(default_factory=TrainSettings)
    stack: StackSettings = Field(default_factory=StackSettings)
    expand: ExpandSettings = Field(default_factory=ExpandSettings)
    region: RegionSettings = Field(default_factory=RegionSettings)
    classes: ClassSettings = Field(default_factory=ClassSettings)
    export: ExportSettings = Field(default_factory=ExportSettings)
    masks: MaskSettings = Field(default_factory=MaskSettings)
    figure: FigureSettings = Field(default_factory=FigureSettings)
    experiment: ExperimentSettings = Field(default_factory=ExperimentSettings)

    def with_options(self, **options: Any) -> Self:
        """Change settings by their own names, in each step that has the name.

        Parameters
        ----------
        **options
            The new values.

        Returns
        -------
        recipe : Recipe
            A copy with those values.
        """
        return self.with_options_for(list(type(self).model_fields), options)

    def with_options_for(self, steps: Sequence[str], options: Mapping[str, Any]) -> Self:
        """Return a copy with settings of these steps changed. Any other option is refused."""
        names = {step: type(settings).model_fields.keys() for step, settings in self}
        for name in options:
            owners = [step for step in names if name in names[step]]
            if not owners:
                raise TopoTraceError(f"There is no setting called {name}.")
            if not set(owners) & set(steps):
                raise TopoTraceError(
                    f"{name} is a setting of the {owners[0]} step, which this call does not run."
                )
        changed = {
            step: getattr(self, step).replace(
                **{name: options[name] for name in names[step] & options.keys()}
            )
            for step in steps
        }
        return self.model_copy(update=changed)
