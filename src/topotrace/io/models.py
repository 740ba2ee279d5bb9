"""Model files."""

import hashlib
import json
from dataclasses import fields, is_dataclass
from typing import Any, get_args, get_type_hints

import numpy as np

from topotrace.io.archive import Arrays, read_archive, write_archive
from topotrace.io.files import PathLike, reading
from topotrace.io.formats import Format
from topotrace.learning.model import Model

FORMAT = Format("model")
SUFFIX = ".topomodel"


def save_model(path: PathLike, model: Model) -> None:
    """Write a model to one file, replacing it whole or not at all."""
    arrays: dict[str, np.ndarray] = {}
    write_archive(path, FORMAT.wrap(packed(model, arrays, "model")), arrays)


def load_model(path: PathLike) -> Model:
    """Read a file that `save_model`, the Train dock or `topotrace train` wrote."""
    with reading(path) as source:
        wrapped, arrays = read_archive(source)
        return unpacked(Model, FORMAT.unwrap(wrapped), arrays)


def digest(model: Model) -> str:
    """Names a model by its contents, in the records of what it made."""
    arrays: dict[str, np.ndarray] = {}
    content = hashlib.sha256(json.dumps(packed(model, arrays, "model")).encode())
    for array in arrays.values():
        content.update(array.tobytes())
    return content.hexdigest()[:16]


def packed(value: Any, arrays: dict[str, np.ndarray], name: str) -> Any:
    """A dataclass as JSON, in which each array is the name that it was given in `arrays`."""
    if isinstance(value, np.ndarray):
        arrays[name] = value
        return name
    if is_dataclass(value):
        names = [field.name for field in fields(value) if field.init]
        return {part: packed(getattr(value, part), arrays, f"{name}.{part}") for part in names}
    return value


def unpacked(kind: Any, facts: Any, arrays: Arrays) -> Any:
    """The types come from our own declarations, never from the file."""
    if facts is None and get_args(kind):
        return None
    kind = (get_args(kind) or [kind])[0]
    if kind is np.ndarray:
        if not np.isfinite(arrays[facts]).all():
            raise ValueError(f"{facts} is damaged")
        return arrays[facts]
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{name: unpacked(hints[name], fact, arrays) for name, fact in facts.items()})
    return kind(facts)
