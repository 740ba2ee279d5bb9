"""Model files."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import ValidationError

from topotrace.io.archive import read_archive, write_archive
from topotrace.io.files import PathLike, reading
from topotrace.io.formats import Format
from topotrace.io.model_format_1 import to_format_2
from topotrace.io.model_schema import ArrayNames, ModelRecord
from topotrace.models.model import Model


def _to_format_3(old: dict[str, Any]) -> dict[str, Any]:
    """Format 3 names the channels, and has no ranker. Channels without names go by their order."""
    return {name: part for name, part in old.items() if name != "ranker"} | {"channel_names": []}


FORMAT = Format("model", [to_format_2, _to_format_3])
SUFFIX = ".topomodel"
_DIGEST_LENGTH = 16
# A migrated model no longer hashes to the name that its results record.
_saved_digests: WeakKeyDictionary[Model, str] = WeakKeyDictionary()


def save_model(path: PathLike, model: Model) -> None:
    """Write a model to one file, replacing it whole or not at all.

    Parameters
    ----------
    path : str or Path
        The file to write. By custom its name ends in ".topomodel".
    model : Model
        What `train` returned.

    Examples
    --------
    >>> import tempfile
    >>> import topotrace as tt
    >>> from topotrace import samples
    >>> model = tt.train([samples.blurred_donut()], [samples.donut_mask()], learner="densities")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     tt.save_model(f"{folder}/donut.topomodel", model)
    """
    arrays: dict[str, np.ndarray] = {}
    write_archive(path, pack_model(model, arrays, "model"), arrays)


def load_model(path: PathLike) -> Model:
    """Read a model that any version of TopoTrace up to this one saved.

    Parameters
    ----------
    path : str or Path
        A file from `save_model`, the Train dock or `topotrace train`.

    Returns
    -------
    model : Model

    Examples
    --------
    >>> import tempfile
    >>> import topotrace as tt
    >>> from topotrace import samples
    >>> model = tt.train([samples.blurred_donut()], [samples.donut_mask()], learner="densities")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     tt.save_model(f"{folder}/donut.topomodel", model)
    ...     print(tt.load_model(f"{folder}/donut.topomodel"))
    1 object in 1 grey image
    """
    with reading(path) as source:
        return unpack_model(*read_archive(source))


def pack_model(model: Model, arrays: dict[str, np.ndarray], prefix: str) -> dict[str, Any]:
    """Return a model as JSON under its format's header, and add its arrays to `arrays`."""
    content, own = _stored_form(model, prefix)
    arrays.update(own)
    return FORMAT.wrap(content) | {"digest": _saved_digests.get(model) or _hash(content, own)}


def unpack_model(wrapped: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Model:
    """Return the model that `pack_model` stored, in this format or an earlier one."""
    try:
        model = ModelRecord.model_validate(FORMAT.unwrap(wrapped), context=arrays).build()
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        reason = fault["msg"].removeprefix("Value error, ")
        raise ValueError(f"the model's {place} cannot be used: {reason}") from error
    _saved_digests[model] = str(wrapped.get("digest") or _hash(wrapped[FORMAT.kind], arrays))
    return model


def digest(model: Model) -> str:
    """Name a model by its contents, for the records of what it made.

    A saved model keeps its first name through migrations, so that a batch that it began can resume.
    """
    return _saved_digests.get(model) or _hash(*_stored_form(model, "model"))


def _stored_form(model: Model, prefix: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    names = ArrayNames(prefix)
    return ModelRecord.model_validate(model).model_dump(mode="json", context=names), names.arrays


def _hash(content: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> str:
    """Hash a stored model, whatever its arrays are called in the file."""
    in_order: list[np.ndarray] = []

    def name_by_place(value: Any, place: str) -> Any:
        if isinstance(value, dict):
            return {key: name_by_place(part, f"{place}.{key}") for key, part in value.items()}
        if isinstance(value, list):
            return [name_by_place(part, f"{place}.{index}") for index, part in enumerate(value)]
        if isinstance(value, str) and value in arrays:
            in_order.append(arrays[value])
            return place
        return value

    described = name_by_place(content, "model")
    hashed = hashlib.sha256(json.dumps(described).encode())
    for array in in_order:
        hashed.update(array.tobytes())
    return hashed.hexdigest()[:_DIGEST_LENGTH]
