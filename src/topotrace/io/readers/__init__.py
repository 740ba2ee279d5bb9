"""One module for each family of image files. Each has `open_series`, which lists what one holds.

One whose images can span files also has `companions`, which lists the files that one opens with it.
One whose series or planes were others in files of format 2 lists those in `open_format_2_series`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from topotrace.errors import FileError
from topotrace.io.readers.stored import Series

_BUILT_IN = {
    "pictures": (".png", ".jpg", ".jpeg", ".bmp", ".pbm"),
    "netpbm": (".ppm", ".pgm"),
    "tiff": (".tif", ".tiff", ".btf", ".tf8", ".lsm", ".svs", ".ndpi", ".scn", ".bif", ".qptiff"),
    "zarr_stores": (".zarr",),
}
_IN_THE_EXTRA = {
    "nikon": (".nd2",),
    "zeiss": (".czi",),
    "leica": (".lif",),
    "dicom": (".dcm", ".dicom"),
    "nifti": (".nii", ".nii.gz"),
}
_READERS = {end: name for name, ends in (_BUILT_IN | _IN_THE_EXTRA).items() for end in ends}
SUFFIXES = tuple(_READERS)


def is_image(path: Path) -> bool:
    """Tell whether a file or folder is one that a reader opens."""
    if path.is_dir():
        return is_zarr(path)
    return path.name.lower().endswith(SUFFIXES) or is_dicom(path)


def is_zarr(path: Path) -> bool:
    """Tell a zarr store, a zipped one, or a part of one, such as a field of a plate."""
    return path.name.lower().endswith((".zarr", ".zarr.zip")) or any(
        (path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray")
    )


def is_dicom(path: Path) -> bool:
    """Tell a DICOM image by its contents, since scanners often give it no suffix."""
    if not (path.is_file() and find_spec("pydicom")):
        return False
    from topotrace.io.readers.dicom_folders import image_header

    return image_header(path) is not None


def companions(path: Path) -> list[Path]:
    """List the files that are read when this one is opened. Some may be missing."""
    reader = _reader(path)
    return reader.companions(path) if hasattr(reader, "companions") else []


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    """Open a file by its suffix. Its series can be loaded until the block ends."""
    with _reader(path).open_series(path) as series:
        if not series:
            raise FileError(f"{path} holds no image.")
        yield series


@contextmanager
def open_format_2_series(path: Path) -> Iterator[list[Series]]:
    """List the series that projects and results of format 2 mean, or none if they are today's."""
    reader = _reader(path)
    if hasattr(reader, "open_format_2_series"):
        with reader.open_format_2_series(path) as series:
            yield series
    else:
        yield []


def refuse_pickle(path: Path) -> None:
    """Raise if a file is one of Cellpose's pickles, and say what to give in its place."""
    if path.name.lower().endswith("_seg.npy"):
        raise FileError(
            f"{path.name} is a pickle, which could run code when it is opened, so it is never "
            "read. Have Cellpose save its masks as PNG or TIFF (--save_tif), and use those."
        )


def _reader(path: Path) -> ModuleType:
    refuse_pickle(path)
    name = next((_READERS[end] for end in SUFFIXES if path.name.lower().endswith(end)), None)
    if is_zarr(path):
        name = "zarr_stores"
    elif name is None:
        name = "dicom" if path.is_dir() or is_dicom(path) else "pictures"
    try:
        return import_module(f"{__name__}.{name}")
    except ModuleNotFoundError as error:
        if name not in _IN_THE_EXTRA:
            raise
        raise FileError(
            f"Reading {path} needs {error.name}. Install it, in the folder of TopoTrace's source, "
            'with: pip install ".[formats]"'
        ) from error
