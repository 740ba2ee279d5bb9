"""Train on what was accepted, on a folder, or on the decisions on one plane."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from topotrace.curves.plane import Plane
from topotrace.curves.raster import to_labels
from topotrace.curves.region import Region, on_plane
from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.image_view import ImageView
from topotrace.gui.canvas.read_window import ReadWindow
from topotrace.gui.session.session import Session
from topotrace.gui.tools.proposing import ProposeTool
from topotrace.gui.tools.training_job import Steps, TrainingRunner
from topotrace.io.pairs import paired, read_example
from topotrace.learning.alignment import require_aligned
from topotrace.learning.examples import Example
from topotrace.learning.training import TrainingProgress, iter_train
from topotrace.models.model import Model
from topotrace.parameters import ChoiceSettings
from topotrace.workspace.objects import GroupName
from topotrace.workspace.project import TrainingState

_MARGIN = 2  # times the widest region, read round the regions in a large image


@dataclass(frozen=True)
class FilePair:
    """An example that is an image file and its mask's."""

    image: Path
    mask: Path

    @property
    def name(self) -> str:
        return self.image.name

    def __str__(self) -> str:
        return f"{self.image.name} with {self.mask.parent.name}/{self.mask.name}"


@dataclass(frozen=True)
class OutlinedPlane:
    """An example that is whatever is accepted on a plane when Train is pressed."""

    view: ImageView
    plane: Plane

    @property
    def name(self) -> str:
        return " ".join([self.view.source.name, *map(str, self.plane.position)])

    def __str__(self) -> str:
        return self.name

    def regions(self, group: GroupName) -> list[Region]:
        return self.view.document.work.accepted_in(group, self.plane)

    def rejected(self, group: GroupName) -> list[Region]:
        work = self.view.document.work
        rejected = [r for r in on_plane(work.rejected, self.plane) if r.group == group]
        # An outline that was rejected and then drawn better says nothing against its place.
        return [r for r in rejected if not work.covered_by([r], group)]


class TrainTool:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.training = TrainingRunner(session)
        self.runner = self.training.runner
        self.complete = False  # whether every object of the accepted planes is outlined
        self._listed: list[FilePair | OutlinedPlane] = []
        self._follows = True  # until the user adds examples, Train takes all that is accepted

    @property
    def examples(self) -> list[FilePair | OutlinedPlane]:
        group = self.session.workspace.group
        return [x for x in self._listed if isinstance(x, FilePair) or x.regions(group)]

    @property
    def next_examples(self) -> list[FilePair | OutlinedPlane]:
        """What Train would learn from now."""
        if self._follows or not self.examples:
            return list(dict.fromkeys([*self.examples, *self._outlined_planes()]))
        return self.examples

    @property
    def listed_views(self) -> list[ImageView]:
        """The images of the examples. They may have been closed since."""
        return list(dict.fromkeys(x.view for x in self.examples if isinstance(x, OutlinedPlane)))

    def require_outlined(self) -> list[OutlinedPlane]:
        if planes := self._outlined_planes():
            return planes
        raise TopoTraceError("Accept some objects first, or add a folder.")

    def require_examples(self) -> None:
        if self.training.busy:
            raise TopoTraceError("Wait for the training to end, or press Stop.")
        if not self.examples:
            self.require_outlined()

    def require_model(self) -> Model:
        if self.session.workspace.model is None:
            raise TopoTraceError("Train or load a model first.")
        return self.session.workspace.model

    def add_accepted(self) -> None:
        self._add(self.require_outlined())

    def add_folder(self, folder: Path) -> None:
        self._add(FilePair(image, mask) for image, mask in paired(folder))

    def clear(self) -> None:
        self._listed = []
        self._add([], follows=True)

    def set_complete(self, complete: bool) -> None:
        if complete != self.complete:
            self.complete = complete
            self.session.setup_changed.emit()

    def use_model(self, model: Model | None, group: GroupName) -> None:
        self.session.said.emit(
            "Propose, Refine and Cut now use the model." if model else "No model."
        )
        self.session.workspace.set_model(model, group)

    def require_longer(self) -> None:
        self.require_examples()
        if self.session.workspace.recipe.train.learner == "densities":
            raise TopoTraceError("Densities are learnt at once, so they gain nothing by it.")

    def train(self, longer: bool = False) -> None:
        """Learn from the listed examples, going on from the group's network if it has one."""
        if self._follows or not self.examples:
            self._add(self._outlined_planes(), follows=True)
        from_files = [isinstance(example, FilePair) for example in self.examples]
        use_model = partial(self.use_model, group=self.session.workspace.group)
        self._start(self.loaders(), from_files, use_model, longer=longer)

    def train_on(self, plane: OutlinedPlane, on_model: Callable[[Model], None]) -> None:
        """Learn quickly from the decisions on one plane, where more objects are to be found."""
        window = plane.view.window(plane.plane)
        self._start([self._loader(plane, window, complete=False)], [False], on_model, quick=True)

    def _start(
        self,
        loaders: list[Callable[[], Example]],
        from_files: list[bool],
        on_model: Callable[[Model], None],
        *,
        quick: bool = False,
        longer: bool = False,
    ) -> None:
        settings, previous = self.session.workspace.recipe.train, self.session.workspace.model

        def work() -> Steps:
            examples = []
            for load in loaders:
                examples.append(load())
                yield TrainingProgress(0.0, None)
            require_aligned([x for x, is_file in zip(examples, from_files, strict=True) if is_file])
            return (yield from iter_train(examples, settings, previous, quick=quick, longer=longer))

        self.training.start(work, on_model)

    def loaders(self) -> list[Callable[[], Example]]:
        """Return, for each example, a function that reads it in a worker."""
        return [
            partial(read_example, x.image, x.mask)
            if isinstance(x, FilePair)
            else self._listed_loader(x)
            for x in self.examples
        ]

    def move_examples(self, old: ImageView, new: ImageView) -> None:
        """Take the examples that were on a stand-in from the image that has replaced it."""
        self._listed = [
            OutlinedPlane(new, x.plane) if isinstance(x, OutlinedPlane) and x.view is old else x
            for x in self._listed
        ]

    def state(self, views: list[ImageView]) -> TrainingState:
        """Return what a project keeps of the list. `views` are the project's images."""
        examples = self.examples
        return TrainingState(
            pairs=[(x.image, x.mask) for x in examples if isinstance(x, FilePair)],
            planes=[
                (views.index(x.view), x.plane) for x in examples if isinstance(x, OutlinedPlane)
            ],
            follows=self._follows,
            complete=self.complete,
        )

    def restore(self, state: TrainingState, views: list[ImageView]) -> None:
        pairs = [FilePair(*pair) for pair in state.pairs]
        planes = [OutlinedPlane(views[place], plane) for place, plane in state.planes]
        # An image that was closed and has now been opened again must not count twice.
        names = {plane.name for plane in planes}
        self._listed = [x for x in self._listed if isinstance(x, FilePair) or x.name not in names]
        self.set_complete(state.complete)
        self._add([*pairs, *planes], state.follows)

    def _add(self, examples: Iterable[FilePair | OutlinedPlane], follows: bool = False) -> None:
        self._listed = list(dict.fromkeys([*self._listed, *examples]))
        self._follows = follows
        self.session.setup_changed.emit()

    def _outlined_planes(self) -> list[OutlinedPlane]:
        group = self.session.workspace.group
        return [
            OutlinedPlane(view, plane)
            for view in self.session.images.views
            for plane in dict.fromkeys(r.lies_in for r in view.document.work.accepted_in(group))
        ]

    def _listed_loader(self, example: OutlinedPlane) -> Callable[[], Example]:
        regions = example.regions(self.session.workspace.group)
        window = example.view.window_round(example.plane, regions, _MARGIN)
        complete = self.complete or (len(regions) == 1 and self._is_only_object(example))
        return self._loader(example, window, complete)

    def _loader(
        self, example: OutlinedPlane, window: ReadWindow, complete: bool
    ) -> Callable[[], Example]:
        view, name, group = example.view, example.name, self.session.workspace.group
        regions, rejected = example.regions(group), example.rejected(group)
        channel_names = view.names_of(window)

        def load() -> Example:
            image = window.read_image(view.source)
            labels = to_labels(window.within(regions), image.shape)
            wrong = (to_labels(window.within(rejected), image.shape) > 0) & (labels == 0)
            # The window on a large image moves with the outlines, so its pixels do not identify it.
            identity = "" if window.is_whole else f"{view.source.fingerprint()} {example.plane}"
            return Example(image, labels, not complete, name, wrong, channel_names, identity)

        return load

    def _is_only_object(self, example: OutlinedPlane) -> bool:
        """Say whether an unfiltered Propose found one object, and the user has dealt with it.

        The rest is then background. With more objects, some may well have gone unproposed.
        """
        document, plane = example.view.document, example.plane
        return (
            len(on_plane(document.proposed, plane)) == 1
            and not on_plane(document.candidates, plane)
            and self.session.workspace.recipe.choose == ChoiceSettings()
        )


class FindMoreTool:
    """Find more like these: learn from the decisions on this plane, and propose the rest."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.training = session.tool(TrainTool).training

    def require_accepted(self) -> list[Region]:
        view, plane = self.session.require_plane()
        if self.training.busy:
            raise TopoTraceError("Wait for the training to end, or press Stop.")
        if accepted := view.document.work.accepted_in(view.document.group, plane):
            return accepted
        raise TopoTraceError(
            "Accept or draw about five objects on this plane first: click each, or use Draw."
        )

    def require_reason(self) -> None:
        """After a poor proposal this is the next step, so a press then says how to take it."""
        if self.training.busy or not self.session.tool(ProposeTool).is_poor:
            self.require_accepted()

    def find_more(self) -> None:
        self.require_accepted()
        session, workspace = self.session, self.session.workspace
        (view, plane), group = session.require_plane(), workspace.group

        def propose_with(model: Model) -> None:
            workspace.set_model(model, group)
            if session.view is view and workspace.group == group:
                session.attempt(session.tool(ProposeTool).propose)

        session.tool(TrainTool).train_on(OutlinedPlane(view, plane), propose_with)
