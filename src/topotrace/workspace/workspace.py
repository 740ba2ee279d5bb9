"""Everything that the user has made in one window, under one undo."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from psygnal import Signal

from topotrace.jobs.groups import Group, Groups
from topotrace.models.model import Model
from topotrace.parameters import Recipe, Settings
from topotrace.workspace.document import Document
from topotrace.workspace.history import History, Undoable
from topotrace.workspace.objects import GroupName


class Workspace:
    """The documents of the open images, and each group's recipe and model."""

    # This carries the name of a step of the recipe, "model", or "groups" for any change at all.
    settings_changed = Signal(str)
    group_changed = Signal()

    def __init__(self) -> None:
        self.history = History()
        self.documents: list[Document] = []
        self.groups: Groups = {None: Group()}
        self.group: GroupName = None  # the one in use
        self._group_in_use = _GroupInUse(self)

    @property
    def recipe(self) -> Recipe:
        return self._in_use.recipe

    @property
    def model(self) -> Model | None:
        return self._in_use.model

    @property
    def group_names(self) -> list[GroupName]:
        """The groups that have settings or objects."""
        with_objects = [name for document in self.documents for name in document.work.groups]
        return list(dict.fromkeys([*self.groups, *with_objects, self.group]))

    def settings_of(self, group: GroupName) -> Group:
        return self.groups.get(group) or Group()

    def add_document(self) -> Document:
        document = Document(self.history, lambda: self.groups)
        document.use_group(self.group)
        self.documents.append(document)
        return document

    def remove_document(self, document: Document) -> None:
        self.documents.remove(document)
        self.history.forget(document)

    def use_group(self, name: GroupName) -> None:
        if name == self.group:
            return
        before = self._in_use
        self.group = name
        self.group_changed.emit()
        for document in self.documents:
            document.use_group(name)
        self._announce(before)

    @contextmanager
    def one_step(self) -> Iterator[None]:
        """Make one undo step of all changes meanwhile, and of any change of the group in use."""
        before = self.group
        with self.history.one_step():
            yield
            if self.group != before:
                self.history.record(self._group_in_use, before, self.group)

    def set_settings(self, step: str, settings: Settings) -> None:
        """Change one step of the recipe. Changes in a row to one setting are one undo step."""
        old = getattr(self.recipe, step)
        if names := [name for name, value in settings if value != getattr(old, name)]:
            recipe = self.recipe.model_copy(update={step: settings})
            changed = {self.group: replace(self._in_use, recipe=recipe)}
            self.set_groups(changed, gesture=(self.group, step, names))

    def set_skip_refine(self, group: GroupName, skip: bool) -> None:
        """Record in a group's recipe whether its objects were left as they were proposed."""
        settings = self.settings_of(group)
        if settings.recipe.refine.skip_refine != skip:
            recipe = settings.recipe.with_options(skip_refine=skip)
            self.set_groups({group: replace(settings, recipe=recipe)})

    def set_model(self, model: Model | None, group: GroupName) -> None:
        self.set_groups({group: replace(self.settings_of(group), model=model)})

    def set_groups(self, groups: Groups, gesture: object = None) -> None:
        """Give these groups their recipes and models, as one undo step."""
        self.replace_groups({**self.groups, **groups}, gesture)

    def replace_groups(self, groups: Groups, gesture: object = None) -> None:
        """Make these the only groups that have settings, as one undo step."""
        if groups != self.groups:
            self.history.record(self, self.groups, groups, gesture)
            self.restore(groups)

    def amend_groups(self, change: Callable[[Groups], Groups]) -> None:
        """Change the groups in a way that no undo takes back."""
        self.history.amend(self, change)
        if (groups := change(self.groups)) != self.groups:
            self.restore(groups)

    def restore(self, value: Groups) -> None:
        before = self._in_use
        self.groups = value
        self._announce(before)
        self.settings_changed.emit("groups")

    def in_sight(self, document: Document | None) -> list[Undoable]:
        """Return the parts that undo and redo may change while this document is in use."""
        return [self, self._group_in_use, *([document] if document else [])]

    @property
    def _in_use(self) -> Group:
        return self.settings_of(self.group)

    def _announce(self, before: Group) -> None:
        for step, settings in self.recipe:
            if settings != getattr(before.recipe, step):
                self.settings_changed.emit(step)
        if self.model is not before.model:
            self.settings_changed.emit("model")


class _GroupInUse:
    """The choice of the group in use, as a part that an undo step can restore."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def restore(self, value: GroupName) -> None:
        self._workspace.use_group(value)
