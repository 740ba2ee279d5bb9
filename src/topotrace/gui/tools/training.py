"""Train on what was accepted, or on a folder; and evaluate against a truth layer."""

from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from napari.layers import Image, Layer
from psygnal import Signal

from topotrace.curves.raster import to_labels
from topotrace.curves.region import Region
from topotrace.errors import TopoTraceError
from topotrace.gui.image_view import ImageView
from topotrace.gui.patches import Patch
from topotrace.gui.planes import Plane, data_shape, plane_in_view
from topotrace.gui.session import Session
from topotrace.gui.tools.targets import layer_targets
from topotrace.imaging.normalised import NormalisedImage
from topotrace.io.pairs import paired, read_example
from topotrace.learning.examples import Example
from topotrace.learning.model import Model
from topotrace.metrics.evaluation import evaluate
from topotrace.parameters import ChoiceSettings
from topotrace.pipeline.training import iter_train
from topotrace.workspace.project import TrainingState
from topotrace.workspace.work import on_plane


@dataclass(frozen=True)
class FilePair:
    """An example that is an image file and its mask's."""

    image: Path
    mask: Path

    @property
    def name(self) -> str:
        return self.image.name


@dataclass(frozen=True)
class OutlinedPlane:
    """An example that is whatever is accepted on a plane when Train is pressed."""

    view: ImageView
    plane: Plane

    @property
    def name(self) -> str:
        return " ".join([self.view.image.name, *map(str, self.plane.index)])

    @property
    def regions(self) -> list[Region]:
        return on_plane(self.view.document.work.accepted, self.plane.key)


class Training:
    evaluated = Signal(dict)

    def __init__(self, session: Session) -> None:
        self.session, self.lane = session, session.lane()
        self._evaluating = session.lane()
        self._listed: list[FilePair | OutlinedPlane] = []
        self._follows = True  # until the user adds examples, Train takes all that is accepted
        self.complete = False  # whether every object of the accepted planes is outlined

    @property
    def examples(self) -> list[FilePair | OutlinedPlane]:
        return [each for each in self._listed if isinstance(each, FilePair) or each.regions]

    def outlined(self) -> list[ImageView]:
        if views := self._views_with_regions():
            return views
        raise TopoTraceError("Accept some regions first, or add a folder.")

    def ready(self) -> None:
        if self.lane.busy:
            raise TopoTraceError("Wait for the training to end, or press Stop.")
        if not self.examples:
            self.outlined()

    def model(self) -> Model:
        if self.session.model is None:
            raise TopoTraceError("Train or load a model first.")
        return self.session.model

    def add(self, examples: Iterable[FilePair | OutlinedPlane], follows: bool = False) -> None:
        self._listed, self._follows = list(dict.fromkeys([*self._listed, *examples])), follows
        self.session.settings_changed.emit("examples")

    def add_accepted(self) -> None:
        self.add(self._outlined_planes(self.outlined()))

    def add_folder(self, folder: Path) -> None:
        self.add(FilePair(image, mask) for image, mask in paired(folder))

    def clear(self) -> None:
        self._listed = []
        self.add([], follows=True)

    def set_complete(self, complete: bool) -> None:
        if complete != self.complete:
            self.complete = complete
            self.session.settings_changed.emit("examples")

    def state(self, views: list[ImageView]) -> TrainingState:
        """What a project keeps of the Train dock. An image is its place among `views`."""
        return TrainingState(
            pairs=[(e.image, e.mask) for e in self.examples if isinstance(e, FilePair)],
            planes=[
                (views.index(e.view), e.plane.axes, e.plane.index)
                for e in self.examples
                if isinstance(e, OutlinedPlane)
            ],
            follows=self._follows,
            complete=self.complete,
        )

    def restore(self, state: TrainingState, views: list[ImageView]) -> None:
        planes = [OutlinedPlane(views[i], Plane(axes, index)) for i, axes, index in state.planes]
        self.set_complete(state.complete)
        self.add([*(FilePair(*pair) for pair in state.pairs), *planes], state.follows)

    def loaders(self) -> list[Callable[[], Example]]:
        """For each example, a function that reads it in a worker."""
        return [self._loader(example) for example in self.examples]

    def train(self) -> None:
        if self._follows:
            self.add(self._outlined_planes(self._views_with_regions()), follows=True)
        loaders, settings = self.loaders(), self.session.recipe.train

        def work() -> Generator[float, None, Model]:
            examples = []
            for load in loaders:
                examples.append(load())
                yield 0.1 * len(examples) / len(loaders)
            return (yield from iter_train(examples, settings))

        self.lane.start(work, self.session.set_model, self.session.progressed.emit)

    def _outlined_planes(self, views: list[ImageView]) -> list[OutlinedPlane]:
        return [
            OutlinedPlane(view, plane)
            for view in views
            for plane in dict.fromkeys(map(Plane.of, view.document.work.accepted))
        ]

    def _loader(self, example: FilePair | OutlinedPlane) -> Callable[[], Example]:
        if isinstance(example, FilePair):
            return partial(read_example, example.image, example.mask)
        view, plane, regions = example.view, example.plane, example.regions
        patch, done = view.patch_round(plane, regions, 2), self._is_done(view, plane)
        return partial(self._example, view.image, patch, regions, example.name, done)

    def comparable(self, truth: Layer | None) -> Callable[[], tuple[np.ndarray, np.ndarray]]:
        view, plane = self.session.here()
        if truth is None:
            raise TopoTraceError("Open the true outlines as a layer.")
        found = on_plane(view.document.work.accepted, plane.key)
        shape = [data_shape(view.image)[axis] for axis in plane.axes]
        if isinstance(truth, Image):
            own = plane_in_view(self.session.viewer, truth)
            return lambda: (to_labels(found, shape), np.atleast_3d(own.read(truth))[..., 0])
        load = layer_targets(self.session, truth).load
        return lambda: (to_labels(found, shape), to_labels(load(), shape))

    def evaluate(self, truth: Layer | None) -> None:
        labels = self.comparable(truth)
        self._evaluating.start(lambda: evaluate(*labels()), self.evaluated.emit)

    def _views_with_regions(self) -> list[ImageView]:
        return [view for view in self.session.views.values() if view.document.work.accepted]

    def _is_done(self, view: ImageView, plane: Plane) -> bool:
        """Whether the user accepted all that an unfiltered Propose found, and that was one object.

        The rest is then background. With more objects, some may well have gone unproposed.
        """
        document, recipe = view.document, self.session.recipe
        return (
            len(on_plane(document.proposed, plane.key)) == 1
            and len(on_plane(document.work.accepted, plane.key)) == 1
            and not on_plane(document.candidates, plane.key)
            and recipe.choose == ChoiceSettings()
        )

    def _example(
        self, image: Image, patch: Patch, regions: list[Region], name: str, done: bool
    ) -> Example:
        picture, complete = NormalisedImage(patch.read(image)), self.complete or done
        return Example(picture, to_labels(patch.within(regions), picture.shape), not complete, name)
