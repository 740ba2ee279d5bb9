"""Train on what was accepted, or on a folder; and evaluate against a truth layer."""

from collections.abc import Callable, Generator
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
from topotrace.imaging.picture import Picture
from topotrace.io.pairs import paired, read_example
from topotrace.learning.examples import Example
from topotrace.learning.model import Model
from topotrace.metrics.evaluation import evaluate
from topotrace.parameters import ChoiceSettings
from topotrace.pipeline.training import training
from topotrace.workspace.work import on_plane


class Training:
    evaluated = Signal(dict)

    def __init__(self, session: Session) -> None:
        self.session, self.lane = session, session.lane()
        self.examples: dict[str, Callable[[], Example]] = {}  # by name, read in the worker
        self._added: set[str] = set()  # by Train itself, and so renewed at each press
        self.complete = False  # whether every object of the accepted planes is outlined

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

    def add_accepted(self) -> None:
        for view in self.outlined():
            accepted = view.document.work.accepted
            for plane in set(map(Plane.of, accepted)):
                name = " ".join([view.image.name, *map(str, plane.index)])
                regions = on_plane(accepted, plane.key)
                patch, done = view.patch_round(plane, regions, 2), self._is_done(view, plane)
                self.examples[name] = partial(self._example, view.image, patch, regions, name, done)

    def add_folder(self, folder: Path) -> None:
        for image, mask in paired(folder):
            self.examples[str(image)] = partial(read_example, image, mask)

    def train(self) -> None:
        if set(self.examples) <= self._added and self._views_with_regions():
            self.add_accepted()
            self._added = set(self.examples)
        loaders, settings = list(self.examples.values()), self.session.recipe.train

        def work() -> Generator[float, None, Model]:
            examples = []
            for load in loaders:
                examples.append(load())
                yield 0.1 * len(examples) / len(loaders)
            return (yield from training(examples, settings))

        self.lane.start(work, self.session.set_model, self.session.progressed.emit)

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
        self.lane.start(lambda: evaluate(*labels()), self.evaluated.emit)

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
        picture, complete = Picture(patch.read(image)), self.complete or done
        return Example(picture, to_labels(patch.within(regions), picture.shape), not complete, name)
