"""The pretrained encoders: where their weights are kept, and how they are fetched and loaded."""

import hashlib
import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import platformdirs

from topotrace.errors import FileError, TopoTraceError

logger = logging.getLogger(__name__)

CONFIG_VARIABLE = "TOPOTRACE_CONFIG"  # names a folder that stands in for the user's config folder
_WEIGHTS = "model.safetensors"
_CONFIG = "config.json"
_FILES = (_CONFIG, _WEIGHTS)


@dataclass(frozen=True)
class Encoder:
    """A published network, at one revision of its repository on Hugging Face."""

    key: str
    title: str
    repository: str
    revision: str
    megabytes: int
    licence: str


SAM = Encoder(
    key="sam",
    title="SAM 2.1 (tiny)",
    repository="facebook/sam2.1-hiera-tiny",
    revision="de431c4043854a71d8101e17995dfe596bf101a5",
    megabytes=156,
    licence="Apache 2.0",
)
DINO = Encoder(
    key="dino",
    title="DINOv2 (small)",
    repository="facebook/dinov2-small",
    revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
    megabytes=88,
    licence="Apache 2.0",
)
ENCODERS = {encoder.key: encoder for encoder in (SAM, DINO)}

_CLASS_NAMES = {SAM: "Sam2Model", DINO: "Dinov2Model"}  # in transformers
_SHA256 = {
    (SAM, _CONFIG): "860aff9751b139d83a4ad7df1e5535416fded533e0ead02625edbefcb9953cce",
    (SAM, _WEIGHTS): "48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7",
    (DINO, _CONFIG): "1809f83e3bdb1609a501a610ad4a742f4fd8ae44d72ca4aa0df52d1f2ac8628d",
    (DINO, _WEIGHTS): "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
}

_loaded: dict[Encoder, Any] = {}
_loading = threading.Lock()


def require_extra() -> None:
    """Raise an error with the remedy unless the packages that run an encoder are installed."""
    if not all(find_spec(name) for name in ("torch", "transformers", "huggingface_hub")):
        raise TopoTraceError(
            "Pretrained encoders need torch and transformers, which are not installed. "
            'Install them with: pip install ".[pretrained]"'
        )


def weights_folder(encoder: Encoder) -> Path | None:
    """Find intact weights on this machine: in the user's own folder, or else in the downloads."""
    note = _folder_note(encoder)
    folders = [Path(os.fsdecode(note.read_bytes()))] if note.is_file() else []
    if cached := _cached(encoder, _WEIGHTS):
        folders.append(cached.parent)
    return next((folder for folder in folders if not _bad_files(encoder, folder)), None)


def is_present(encoder: Encoder) -> bool:
    """Tell whether the weights are on this machine, without going online or importing torch."""
    return weights_folder(encoder) is not None


def require(encoder: Encoder) -> Path:
    """Return the folder of an encoder that can be run, or raise an error with the remedy."""
    require_extra()
    folder = weights_folder(encoder)
    if folder is None:
        raise TopoTraceError(
            f"The weights of {encoder.title} are not on this computer, or are damaged. "
            f"Download them ({encoder.megabytes} MB, {encoder.licence} licence) with: "
            f"topotrace weights {encoder.key}. {_folder_remedy(encoder)}"
        )
    return folder


def download(encoder: Encoder) -> None:
    """Fetch the configuration and the weights into Hugging Face's cache, over damaged ones."""
    require_extra()
    from huggingface_hub import hf_hub_download

    try:
        with _quietly():
            for name in _FILES:
                cached = _cached(encoder, name)
                if cached and _is_intact(encoder, cached):
                    continue
                if cached:  # without symbolic links it is a copy, which the hub would keep
                    cached.unlink()
                # Unless it is forced, the hub links to the bytes that it has, however damaged.
                hf_hub_download(
                    encoder.repository, name, revision=encoder.revision, force_download=True
                )
    except Exception as error:  # the hub's HTTP library has errors of its own, by version
        raise TopoTraceError(
            f"{encoder.title} could not be downloaded from Hugging Face. Check that this computer "
            f"is online and has {encoder.megabytes} MB free. {_folder_remedy(encoder)}"
        ) from error
    if not is_present(encoder):
        raise TopoTraceError(
            f"The download of {encoder.title} is damaged. Try again. {_folder_remedy(encoder)}"
        )


def use_folder(encoder: Encoder, folder: Path) -> None:
    """Take the weights from a folder from now on, in later runs too."""
    folder = Path(folder).expanduser().resolve()
    source = f"revision {encoder.revision[:7]} of {encoder.repository} on Hugging Face"
    if not all((folder / name).is_file() for name in _FILES):
        raise FileError(f"{folder} must hold {' and '.join(_FILES)}, from {source}.")
    if bad := _bad_files(encoder, folder):
        raise FileError(
            f"{bad[-1]} is not {encoder.title}, or is incomplete or unreadable. "
            f"Copy it again from {source}."
        )
    note = _folder_note(encoder)
    try:
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_bytes(os.fsencode(folder))
    except OSError as error:
        raise FileError(f"{error.filename} cannot be used: {error.strerror}.") from error


def load(encoder: Encoder, *, may_download: bool = False) -> Any:
    """Return the network, ready to run, on a GPU where there is one. It is loaded only once."""
    with _loading:
        if encoder not in _loaded:
            if may_download and not is_present(encoder):
                download(encoder)
            _loaded[encoder] = _read_network(encoder, require(encoder))
        return _loaded[encoder]


def _read_network(encoder: Encoder, folder: Path) -> Any:
    import torch
    import transformers

    network_class = getattr(transformers, _CLASS_NAMES[encoder])
    try:
        with _quietly():
            network = network_class.from_pretrained(
                folder, use_safetensors=True, local_files_only=True, trust_remote_code=False
            )
    except Exception as error:  # JSON, safetensors and torch each raise their own
        raise FileError(
            f"The files of {encoder.title} in {folder} cannot be read ({error}). "
            'They are intact, so update the libraries with: pip install -U ".[pretrained]"'
        ) from error
    device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    logger.info("%s runs on %s, with the weights in %s.", encoder.title, device, folder)
    return network.to(device).eval().requires_grad_(False)


@contextmanager
def _quietly() -> Iterator[None]:
    """Turn off the libraries' progress bars, notices and telemetry, and then restore them."""
    from huggingface_hub import constants
    from huggingface_hub.utils import logging as hub_logging
    from transformers.utils import logging

    verbosity, hub_verbosity = logging.get_verbosity(), hub_logging.get_verbosity()
    had_bars, was_private = logging.is_progress_bar_enabled(), constants.HF_HUB_DISABLE_TELEMETRY
    logging.set_verbosity_error()
    hub_logging.set_verbosity_error()
    logging.disable_progress_bar()
    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        hub_logging.set_verbosity(hub_verbosity)
        constants.HF_HUB_DISABLE_TELEMETRY = was_private
        if had_bars:
            logging.enable_progress_bar()


def _cached(encoder: Encoder, name: str) -> Path | None:
    if not find_spec("huggingface_hub"):
        return None
    from huggingface_hub import try_to_load_from_cache

    path = try_to_load_from_cache(encoder.repository, name, revision=encoder.revision)
    return Path(path) if isinstance(path, str) else None


def _bad_files(encoder: Encoder, folder: Path) -> list[Path]:
    return [folder / name for name in _FILES if not _is_intact(encoder, folder / name)]


def _is_intact(encoder: Encoder, path: Path) -> bool:
    """Compare a file with the published one. Another would change what a saved model finds."""
    try:
        status = path.stat()
        return _digest(path, status.st_size, status.st_mtime_ns) == _SHA256[encoder, path.name]
    except (OSError, UnicodeError):
        return False


@cache
def _digest(path: Path, *_stamp: int) -> str:
    """Hash a file once for each size and time of change."""
    if path.name == _CONFIG:  # read as text, since git may have changed its line endings
        return hashlib.sha256(path.read_text("utf-8").encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _folder_note(encoder: Encoder) -> Path:
    """Name the file that remembers the user's own folder of weights."""
    config = os.environ.get(CONFIG_VARIABLE) or platformdirs.user_config_path("topotrace")
    return Path(config) / f"{encoder.key}-{encoder.revision}.txt"


def _folder_remedy(encoder: Encoder) -> str:
    return (
        f"To work offline, copy {' and '.join(_FILES)} of {encoder.repository} into a folder, "
        f"and run: topotrace weights {encoder.key} --folder FOLDER"
    )
